//! The filter on a simulated proxy with several workers and a fake clock.

#![allow(clippy::arithmetic_side_effects, clippy::disallowed_methods, clippy::expect_used, clippy::indexing_slicing)]

mod auto;
mod config;
mod priorities;
mod queueing;
mod shedding;
mod slots;

use seawall_core::{Duration, Kind};
use seawall_load_shed::LoadShed;
use seawall_sim::{Call, Proxy, Request, Response};
use serde_json::{Value, json};

const FILTERS: &[Kind] = &[Kind::of::<LoadShed>()];
const WORKERS: usize = 4;

/// One rule named `api`, where a path such as `/low` names the priority.
fn document(mut rule: Value) -> Value {
    rule["name"] = "api".into();
    rule["priorities"] = json!({"critical": {"path": "/critical"}, "high": {"path": "/high"}, "low": {"path": "/low"}});
    json!({"load_shed": {"rules": [rule]}})
}

fn start(rule: Value) -> Proxy {
    Proxy::start(FILTERS, document(rule), WORKERS)
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn ok() -> Response {
    Response::new(200)
}

/// Sends the requests a millisecond apart, to the workers in turn.
fn send_all<const N: usize>(proxy: &Proxy, paths: [&str; N]) -> [Call; N] {
    paths.map(|path| {
        proxy.advance(ms(1));
        proxy.send(Request::get(path))
    })
}

fn reason(call: &Call) -> Option<String> {
    call.response()?.reason().map(Into::into)
}

/// Answers whichever call is at the upstream until none is, and gives their places in that order.
fn order_of_service(calls: &[Call]) -> Vec<usize> {
    let next = || calls.iter().position(Call::is_upstream).inspect(|&place| calls[place].respond(ok()));
    std::iter::from_fn(next).collect()
}

fn metric(proxy: &Proxy, name: &str) -> i64 {
    proxy.metric(&format!("load_shed.api.{name}"))
}
