//! The whole filter in the simulated proxy, on four workers and a fake clock.

mod blame;
mod config;
mod gauges;
mod open;
mod probes;
mod simulation;
mod throttle;
mod triggers;

use seawall_core::{Duration, Kind};
use seawall_sim::{Proxy, Request, Response};
use serde_json::{Value, json};

use crate::CircuitBreaker;

const KINDS: &[Kind] = &[Kind::of::<CircuitBreaker>()];

/// A document with one rule, named `r`.
fn document(mut rule: Value) -> Value {
    rule["name"] = "r".into();
    json!({"circuit_breaker": {"rules": [rule]}})
}

fn start(rule: Value) -> Proxy {
    let proxy = Proxy::start(KINDS, document(rule), 4);
    wait(&proxy, 1);
    proxy
}

/// A breaker that opened just now, and which one failure opens.
fn tripped(mut rule: Value) -> Proxy {
    rule["consecutive_failures"] = 1.into();
    let proxy = start(rule);
    play(&proxy, "x");
    proxy
}

/// Whether a request is refused. If not, it succeeds.
fn refuses(proxy: &Proxy, request: Request) -> bool {
    proxy.call(request, Response::new(200)).reason() == Some("circuit_open")
}

fn wait(proxy: &Proxy, millis: u64) {
    proxy.advance(Duration::from_millis(millis));
}

fn get() -> Request {
    Request::get("/")
}

/// Plays calls that must all reach the upstream: `.` succeeds and `x` fails.
#[track_caller]
fn play(proxy: &Proxy, calls: &str) {
    for (index, letter) in calls.chars().enumerate() {
        let response = proxy.call(get(), Response::new(if letter == 'x' { 500 } else { 200 }).body("text"));
        assert_eq!(response.reason(), None, "call {index}");
    }
}

#[track_caller]
fn metric(proxy: &Proxy, name: &str) -> i64 {
    proxy.metric(&format!("circuit_breaker.r.{name}"))
}

#[track_caller]
fn state(proxy: &Proxy) -> &'static str {
    ["closed", "half_open", "open", "throttling"][metric(proxy, "state") as usize]
}
