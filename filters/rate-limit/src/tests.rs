//! The whole filter, in the simulated proxy.

mod algorithms;
mod clients;
mod concurrency;
mod config;
mod cost;
mod fleet;
mod headers;
mod hold_off;
mod several_rules;
mod table;

use seawall_core::{Duration, Kind};
use seawall_sim::{Call, Proxy, Request, Response};
use serde_json::{Value, json};

use crate::RateLimit;

const FILTERS: &[Kind] = &[Kind::of::<RateLimit>()];

/// A list of rules, or one rule, which is then named `api` and loses its null fields.
fn document(mut rules: Value) -> Value {
    if let Some(rule) = rules.as_object_mut() {
        rule.retain(|_, value| !value.is_null());
        rule.insert("name".into(), "api".into());
        rules = json!([rules]);
    }
    json!({ "rate_limit": { "rules": rules } })
}

fn start(rules: Value) -> Proxy {
    Proxy::start(FILTERS, document(rules), 4)
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn anyone() -> Request {
    Request::get("/")
}

fn user(id: impl ToString) -> Request {
    anyone().header("x-user", id.to_string())
}

fn call(proxy: &Proxy, request: Request) -> Response {
    proxy.call(request, Response::new(200))
}

/// How many of `count` such requests pass, one after another.
fn passes(proxy: &Proxy, count: usize, request: &Request) -> usize {
    (0..count).filter(|_| call(proxy, request.clone()).status() == 200).count()
}

fn upstream(calls: &[Call]) -> usize {
    calls.iter().filter(|call| call.is_upstream()).count()
}

fn outcome(proxy: &Proxy, rule: &str, name: &str) -> i64 {
    proxy.metric(&format!("rate_limit.{rule}.requests.outcome.{name}"))
}

/// Lets time pass, and gives the millisecond at which each call went upstream.
fn departures(proxy: &Proxy, calls: &[Call]) -> Vec<Option<u64>> {
    let began = proxy.now();
    proxy.advance(Duration::from_secs(600));
    calls.iter().map(|call| Some((call.left_at()? - began).as_millis())).collect()
}
