//! The state of the test host, which its imports and its driver both change.

use std::collections::{BTreeMap, VecDeque};

use crate::Host;

/// 2030-01-01T00:00:00Z.
pub const START_NANOS: u64 = 1_893_456_000_000_000_000;

/// A request or a response, with Envoy's pseudo-headers and with names as they were sent.
#[derive(Clone, Debug, Default)]
pub struct Message {
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// A request's client, without a port.
    pub address: String,
}

impl Message {
    /// To shop.example, from 192.0.2.1.
    pub fn request(method: &str, target: &str) -> Self {
        let start = Self::default().from("192.0.2.1").with(":scheme", "http").with(":authority", "shop.example");
        start.with(":method", method).with(":path", target)
    }

    pub fn get(target: &str) -> Self {
        Self::request("GET", target)
    }

    pub fn response(status: u16, body: &str) -> Self {
        Self { body: body.into(), ..Self::default() }.with(":status", &status.to_string())
    }

    /// Replaces every value of a header.
    #[must_use]
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.remove(name);
        self.headers.push((name.into(), value.into()));
        self
    }

    #[must_use]
    pub fn from(self, address: &str) -> Self {
        Self { address: address.into(), ..self }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub fn status(&self) -> u16 {
        self.header(":status").and_then(|status| status.parse().ok()).expect("a response has a status")
    }

    pub fn reason(&self) -> Option<&str> {
        self.header("x-seawall-reason")
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.headers.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
    }
}

#[derive(Default)]
pub struct Stream {
    pub worker: usize,
    pub request: Message,
    pub has_left: bool,
    pub response: Option<Message>,
    /// Envoy's response code details and flags.
    pub ending: (&'static str, u64),
    /// A local reply that has yet to be delivered.
    pub reply: Option<Message>,
    pub is_done: bool,
    pub filter_state: BTreeMap<String, Vec<u8>>,
}

pub struct World {
    pub host: Host,
    pub configuration: Vec<u8>,
    pub millis: u64,
    pub random: u64,
    pub log: Vec<String>,
    pub shared: BTreeMap<Vec<u8>, (Vec<u8>, u32)>,
    /// Name, whether it is a counter, and value.
    pub metrics: Vec<(String, bool, i64)>,
    /// Each with the worker that registered it.
    pub queues: Vec<(usize, VecDeque<Vec<u8>>)>,
    pub ready_queues: VecDeque<usize>,
    /// By worker: when the tick is next due, and its period.
    pub ticks: BTreeMap<usize, (u64, u64)>,
    pub streams: BTreeMap<u32, Stream>,
    pub grpc_calls: Vec<String>,
}

impl World {
    pub fn new(host: Host, configuration: &str) -> Self {
        Self {
            host,
            configuration: configuration.into(),
            millis: 0,
            random: 1,
            log: Vec::new(),
            shared: BTreeMap::new(),
            metrics: Vec::new(),
            queues: Vec::new(),
            ready_queues: VecDeque::new(),
            ticks: BTreeMap::new(),
            streams: BTreeMap::new(),
            grpc_calls: Vec::new(),
        }
    }

    pub fn wall_nanos(&self) -> u64 {
        START_NANOS + self.millis * 1_000_000
    }

    /// Says whether the value was written.
    pub fn swap_shared(&mut self, key: Vec<u8>, value: Vec<u8>, cas: u32) -> bool {
        let stored = self.shared.get(&key).map(|(_, cas)| *cas);
        let is_allowed = match self.host {
            Host::Nginx => cas == stored.unwrap_or(0),
            _ => cas == 0 || stored.is_none_or(|stored| stored == cas),
        };
        if is_allowed {
            self.shared.insert(key, (value, stored.unwrap_or(0) + 1));
        }
        is_allowed
    }

    /// The same bytes in every run, and different ones for every call.
    pub fn random_bytes(&mut self, count: usize) -> Vec<u8> {
        let mut next = || {
            self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (self.random >> 56) as u8
        };
        (0..count).map(|_| next()).collect()
    }
}
