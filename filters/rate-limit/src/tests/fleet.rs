//! Three simulated proxies and a model server, a millisecond at a time.

mod outage;
mod rules;
mod server;
mod sharing;

use std::collections::BTreeMap;

use seawall_core::UnixTime;
use seawall_core::callout::CallEvent;
use seawall_core::config::{Node, read};
use seawall_sim::Callout;

use self::server::{KINDS, Kind, Server};
use super::*;
use crate::ServerLimit;

/// The start of an hour.
const START: u64 = 1_700_002_800;
const GRPC_DEADLINE_EXCEEDED: u8 = 4;

fn fleet_document(mut rules: Value) -> Value {
    if rules.is_object() {
        rules["scope"] = "fleet".into();
    }
    let mut document = document(rules);
    document["fleet"] = json!({ "rate_limit_service": { "cluster": "limits", "domain": "shop" } });
    document
}

struct Fleet {
    proxies: Vec<Proxy>,
    server: Server,
    /// A call reaches the server at once, and its answer takes this long.
    latency: Duration,
    answers: Vec<(UnixTime, usize, Callout, CallEvent)>,
    held: Vec<Call>,
    /// By the second in which they left.
    passed: BTreeMap<u64, usize>,
    refused: Vec<Response>,
}

impl Fleet {
    fn start(kind: Kind, rules: Value) -> Self {
        let document = fleet_document(rules);
        let section = Node::parse(document["rate_limit"].to_string().as_bytes()).unwrap();
        let proxies: Vec<_> = (0..3).map(|seed| Proxy::try_start(FILTERS, &document, 2, seed).unwrap()).collect();
        proxies.iter().for_each(|proxy| proxy.set_unix_time(UnixTime::ZERO + Duration::from_secs(START)));
        let server = Server::new(kind, ServerLimit::all(&read(&section).unwrap()));
        Self {
            proxies,
            server,
            latency: ms(1),
            answers: Vec::new(),
            held: Vec::new(),
            passed: BTreeMap::new(),
            refused: Vec::new(),
        }
    }

    fn send(&mut self, proxy: usize, request: Request) {
        self.held.push(self.proxies[proxy].send(request));
    }

    fn step(&mut self) {
        let now = self.proxies[0].unix_time();
        let of_proxy =
            |(index, proxy): (usize, &Proxy)| proxy.take_callouts().into_iter().map(move |call| (index, call));
        let calls: Vec<_> = self.proxies.iter().enumerate().flat_map(of_proxy).collect();
        let messages: Vec<_> = calls.iter().map(|(_, call)| call.message.clone().unwrap()).collect();
        for ((proxy, call), answer) in calls.into_iter().zip(self.server.answer(&messages, now)) {
            let timeout = call.timeout_at.unwrap() - self.proxies[proxy].now();
            let event = if self.latency < timeout {
                CallEvent::Message(answer)
            } else {
                CallEvent::Closed(GRPC_DEADLINE_EXCEEDED)
            };
            self.answers.push((now + self.latency.min(timeout), proxy, call, event));
        }
        self.collect();
        self.proxies.iter().for_each(|proxy| proxy.advance(ms(1)));
        for (_, proxy, call, event) in self.answers.extract_if(.., |(due, ..)| *due <= now + ms(1)) {
            self.proxies[proxy].answer(&call, event);
        }
        self.collect();
    }

    fn collect(&mut self) {
        let second = (self.proxies[0].unix_time() - UnixTime::ZERO).as_secs() - START;
        for call in self.held.extract_if(.., |call| !call.is_held()) {
            match call.response() {
                Some(refusal) => self.refused.push(refusal),
                None => *self.passed.entry(second).or_default() += 1,
            }
            call.respond(Response::new(200));
        }
    }

    fn wait(&mut self, millis: u64) {
        (0..millis).for_each(|_| self.step());
    }

    fn total(&self) -> usize {
        self.passed.values().sum()
    }

    /// How many of `count` such requests pass, one after another.
    fn passes(&mut self, proxy: usize, count: usize, request: &Request) -> usize {
        let before = self.total();
        for _ in 0..count {
            self.send(proxy, request.clone());
            self.collect();
            while !self.held.is_empty() {
                self.step();
            }
        }
        self.total() - before
    }

    /// Offers each proxy so many requests a second, at random times.
    fn offer(&mut self, rates: [u32; 3], millis: u64, random: &mut fastrand::Rng) {
        for _ in 0..millis {
            for (proxy, rate) in rates.into_iter().enumerate() {
                let count = (0..10).filter(|_| random.u32(..10_000) < rate).count();
                (0..count).for_each(|_| self.send(proxy, anyone()));
            }
            self.step();
        }
    }

    fn metric(&self, name: &str) -> i64 {
        self.proxies.iter().map(|proxy| proxy.metric(&format!("rate_limit.{name}"))).sum()
    }
}
