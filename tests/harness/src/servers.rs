//! Real etcd, Redis and nginx on loopback, from PATH or downloaded.

use std::net::SocketAddr;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::process::{Folder, Process, output_of};
use crate::{Client, Port, Request, eventually, repository};

pub(crate) fn path_of(program: &str) -> String {
    output_of(Command::new("python3").arg(repository().join("scripts/fetch_server.py")).arg(program))
}

pub(crate) fn spawn(program: &str, folder: &Folder, arguments: &str) -> Process {
    let mut command = Command::new(path_of(program));
    Process::run(folder, command.args(arguments.split_whitespace()).current_dir(folder.file("")), None)
}

/// Keeps nothing on disk. Dropping it kills it.
#[derive(Debug)]
pub struct Redis {
    _process: Process,
    _folder: Folder,
    port: Port,
}

impl Redis {
    pub async fn start() -> Self {
        let (folder, port) = (Folder::new(), Port::reserve());
        let settings = format!("port {}\nbind 127.0.0.1\nsave \"\"\n", port.address().port());
        folder.write("redis.conf", &settings);
        let process = spawn("redis-server", &folder, "./redis.conf");
        eventually("Redis listens", async || TcpStream::connect(port.address()).await.is_ok()).await;
        Self { _process: process, _folder: folder, port }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }
}

/// nginx in one process, as a proxy to compare with. Dropping it kills it.
#[derive(Debug)]
pub struct Nginx {
    _process: Process,
    _folder: Folder,
    port: Port,
}

impl Nginx {
    /// `directives` go in the one location, and may use the cache zone `copies`.
    pub async fn start(upstream: SocketAddr, directives: &str) -> Self {
        let (folder, port) = (Folder::new(), Port::reserve());
        // The built-in paths need root.
        let paths =
            ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"].map(|kind| format!("{kind}_temp_path {kind};"));
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr crit;
             events {{ worker_connections 1000; }}
             http {{
                 access_log off; {paths}
                 proxy_cache_path copies keys_zone=copies:10m inactive=1h;
                 upstream service {{ server {upstream}; keepalive 32; }}
                 server {{
                     listen {address};
                     location / {{
                         proxy_pass http://service; proxy_http_version 1.1; proxy_set_header Connection '';
                         {directives}
                     }}
                 }}
             }}",
            paths = paths.join(" "),
            address = port.address(),
        );
        folder.write("nginx.conf", &settings);
        let process = spawn("nginx", &folder, "-p . -c nginx.conf");
        eventually("nginx listens", async || TcpStream::connect(port.address()).await.is_ok()).await;
        Self { _process: process, _folder: folder, port }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }
}

#[derive(Debug)]
struct Member {
    process: Option<Process>,
    folder: Folder,
    client_port: Port,
    peer_port: Port,
}

/// A cluster. Dropping it kills every member.
#[derive(Debug)]
pub struct Etcd {
    members: Vec<Member>,
}

impl Etcd {
    /// Returns once the cluster has a leader.
    pub async fn start(members: usize) -> Self {
        let member = |_| Member {
            process: None,
            folder: Folder::new(),
            client_port: Port::reserve(),
            peer_port: Port::reserve(),
        };
        let mut etcd = Self { members: (0..members).map(member).collect() };
        (0..members).for_each(|index| etcd.restart(index));
        etcd.leader().await;
        etcd
    }

    /// For [`Config::grpc_cluster`](crate::Config::grpc_cluster).
    pub fn addresses(&self) -> Vec<SocketAddr> {
        self.members.iter().map(|member| member.client_port.address()).collect()
    }

    /// With SIGKILL. The member keeps its data.
    pub fn kill(&mut self, index: usize) {
        self.members[index].process = None;
    }

    pub fn restart(&mut self, index: usize) {
        self.kill(index);
        let peers =
            self.members.iter().enumerate().map(|(n, member)| format!("m{n}=http://{}", member.peer_port.address()));
        let cluster = peers.collect::<Vec<_>>().join(",");
        let member = &mut self.members[index];
        let (client, peer) = (member.client_port.address(), member.peer_port.address());
        let arguments = format!(
            "--name m{index} --data-dir data --initial-cluster {cluster} \
             --listen-client-urls http://{client} --advertise-client-urls http://{client} \
             --listen-peer-urls http://{peer} --initial-advertise-peer-urls http://{peer}"
        );
        member.process = Some(spawn("etcd", &member.folder, &arguments));
    }

    /// Waits until a running member leads, and gives its index.
    pub async fn leader(&self) -> usize {
        let mut leader = None;
        eventually("etcd has a leader", async || {
            for index in (0..self.members.len()).filter(|&index| self.members[index].process.is_some()) {
                let status = self.try_call(index, "maintenance/status", &json!({})).await;
                let leads = status.is_some_and(|status| status["leader"] == status["header"]["member_id"]);
                leader = leader.or(leads.then_some(index));
            }
            leader.is_some()
        })
        .await;
        leader.expect("the wait ended with one")
    }

    /// Calls etcd's JSON gateway on the leader: `call("kv/range", &json!({ "key": base64 }))`.
    pub async fn call(&self, method: &str, body: &Value) -> Value {
        let answer = self.try_call(self.leader().await, method, body).await;
        answer.unwrap_or_else(|| panic!("etcd refused {method} with {body}"))
    }

    pub async fn put(&self, key: &str, value: &str) {
        self.call("kv/put", &json!({ "key": STANDARD.encode(key), "value": STANDARD.encode(value) })).await;
    }

    pub async fn delete(&self, key: &str) {
        self.call("kv/deleterange", &json!({ "key": STANDARD.encode(key) })).await;
    }

    async fn try_call(&self, index: usize, method: &str, body: &Value) -> Option<Value> {
        let request = Request::post(&format!("/v3/{method}")).body(body.to_string());
        let response = Client::new(&self.members[index].client_port).try_send(request).await.ok()?;
        (response.status == 200).then(|| response.json())
    }
}
