//! One folder of etcd's keys, through the JSON gateway that every member serves.

use std::cell::Cell;

use base64::prelude::{BASE64_STANDARD, Engine};
use seawall_core::Duration;
use seawall_core::fleet::etcd::end_of;
use serde_json::{Value, json};
use ureq::Agent;

use crate::http::{self, Endpoint};

pub struct Folder {
    agent: Agent,
    members: Vec<Endpoint>,
    /// The member that answered last, which is tried first.
    preferred: Cell<usize>,
    token: Option<String>,
    prefix: String,
}

pub struct Entry {
    /// The key, without the folder's prefix.
    pub name: Vec<u8>,
    pub value: Vec<u8>,
    revision: Value,
}

impl Folder {
    pub fn new(agent: Agent, members: Vec<Endpoint>, prefix: String) -> Self {
        Self { agent, members, preferred: Cell::new(0), token: None, prefix }
    }

    pub fn log_in(&mut self, name: &str, password: &str) -> Result<(), String> {
        let answer = self.call("auth/authenticate", &json!({ "name": name, "password": password }))?;
        self.token = answer["token"].as_str().map(Into::into);
        Ok(())
    }

    /// In the order of their names.
    pub fn entries(&self) -> Result<Vec<Entry>, String> {
        let bytes = |text: &Value| BASE64_STANDARD.decode(text.as_str().unwrap_or_default()).unwrap_or_default();
        let entry = |pair: &Value| Entry {
            name: bytes(&pair["key"]).into_iter().skip(self.prefix.len()).collect(),
            value: bytes(&pair["value"]),
            revision: pair["mod_revision"].clone(),
        };
        Ok(self.call("kv/range", &self.all())?["kvs"].as_array().into_iter().flatten().map(entry).collect())
    }

    /// With a `lifetime`, etcd itself deletes the key after that long.
    pub fn put(&self, name: &[u8], value: &[u8], lifetime: Option<Duration>) -> Result<(), String> {
        let mut request = json!({ "key": self.key(name), "value": BASE64_STANDARD.encode(value) });
        if let Some(lifetime) = lifetime {
            let grant = json!({ "TTL": lifetime.as_millis().div_ceil(1_000) });
            request["lease"] = self.call("lease/grant", &grant)?["ID"].take();
        }
        self.write("kv/put", &request)
    }

    pub fn delete(&self, name: &[u8]) -> Result<(), String> {
        self.write("kv/deleterange", &json!({ "key": self.key(name) }))
    }

    pub fn delete_unless_changed(&self, entry: &Entry) -> Result<(), String> {
        let key = self.key(&entry.name);
        let is_same = json!({ "key": key, "target": "MOD", "result": "EQUAL", "mod_revision": entry.revision });
        self.write("kv/txn", &json!({ "compare": [is_same], "success": [{ "request_delete_range": { "key": key } }] }))
    }

    pub fn delete_all(&self) -> Result<(), String> {
        self.write("kv/deleterange", &self.all())
    }

    fn key(&self, name: &[u8]) -> String {
        BASE64_STANDARD.encode([self.prefix.as_bytes(), name].concat())
    }

    fn all(&self) -> Value {
        json!({ "key": self.key(b""), "range_end": BASE64_STANDARD.encode(end_of(&self.prefix)) })
    }

    fn write(&self, method: &str, request: &Value) -> Result<(), String> {
        self.call(method, request).map(drop).map_err(|problem| format!("{problem}; `list` shows what etcd now holds"))
    }

    /// Every call here does no harm if it lands twice, so any that fails goes on to the next member.
    fn call(&self, method: &str, request: &Value) -> Result<Value, String> {
        let mut problems = Vec::new();
        let members = self.members.iter().enumerate().cycle().skip(self.preferred.get());
        for (index, member) in members.take(self.members.len()) {
            match self.call_member(member, method, request) {
                Ok(answer) => {
                    self.preferred.set(index);
                    return Ok(answer);
                }
                Err(problem) => problems.push(format!("{}: {problem}", member.name)),
            }
        }
        Err(format!("etcd at {}", problems.join("; at ")))
    }

    fn call_member(&self, member: &Endpoint, method: &str, request: &Value) -> Result<Value, String> {
        let mut call = self.agent.post(format!("{}/v3/{method}", member.url));
        if let Some(token) = &self.token {
            call = call.header("authorization", token);
        }
        let (status, body) = http::finish(call.send(request.to_string()))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status == 200 && answer["header"].is_object() {
            return Ok(answer);
        }
        let text = String::from_utf8_lossy(&body);
        Err(match answer["message"].as_str() {
            Some(message) if message.contains("user name is empty") => "it wants a user; give --user".into(),
            Some(message) => message.into(),
            None if status == 400 => text.trim().chars().take(200).collect(),
            None => format!("HTTP {status} is not an answer of etcd's JSON gateway; give a client URL"),
        })
    }
}
