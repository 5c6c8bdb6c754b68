//! The whole filter, in the simulated proxy.

mod adaptive;
mod budget;
mod config;
mod later_filters;
mod retries;

use seawall_core::{Duration, Kind};
use seawall_sim::{Call, Proxy, Request};
use serde_json::{Value, json};

use crate::Deadlines;

const FILTERS: &[Kind] = &[Kind::of::<Deadlines>()];

/// One rule, named `api`.
fn document(mut rule: Value) -> Value {
    rule["name"] = "api".into();
    json!({ "deadline": { "rules": [rule] } })
}

fn start(rule: Value) -> Proxy {
    Proxy::start(FILTERS, document(rule), 4)
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn asking(millis: u64) -> Request {
    Request::get("/").header("x-request-timeout-ms", millis.to_string())
}

/// The milliseconds that the upstream was told it has.
fn told(call: &Call) -> u64 {
    call.sent("x-request-timeout-ms").unwrap().parse().unwrap()
}

fn outcome(proxy: &Proxy, name: &str) -> i64 {
    proxy.metric(&format!("deadline.api.requests.outcome.{name}"))
}
