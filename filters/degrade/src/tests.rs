//! The whole filter in the simulated proxy, on four workers and a fake clock.

mod config;
mod directives;
mod oracles;
mod others;
mod privacy;
mod resort;
mod sharing;
mod simulation;
mod storage;

use seawall_core::{Duration, Kind};
use seawall_sim::{Proxy, Request, Response};
use serde_json::{Value, json};

use crate::Degrade;

const KINDS: &[Kind] = &[Kind::of::<Degrade>()];

/// A document with one rule, named `r`. Its audience is everyone unless it says otherwise.
fn document(mut rule: Value) -> Value {
    rule["name"] = "r".into();
    if rule["audience"].is_null() {
        rule["audience"] = "everyone".into();
    }
    json!({"degrade": {"rules": [rule]}})
}

fn start(rule: Value) -> Proxy {
    Proxy::start(KINDS, document(rule), 4)
}

/// A proxy that has stored "good" for `/`.
fn warmed(rule: Value) -> Proxy {
    let proxy = start(rule);
    warm(&proxy, get(), page("good"));
    proxy
}

fn wait(proxy: &Proxy, millis: u64) {
    proxy.advance(Duration::from_millis(millis));
}

fn get() -> Request {
    Request::get("/")
}

fn page(body: &str) -> Response {
    Response::new(200).body(body)
}

fn with_directives(directives: &str) -> Response {
    page("good").header("cache-control", directives)
}

fn text(response: &Response) -> &str {
    str::from_utf8(&response.body).unwrap()
}

/// The upstream must get the request, and the caller its very response.
#[track_caller]
fn warm(proxy: &Proxy, request: Request, response: Response) {
    let got = proxy.call(request, response.clone());
    assert!(got.headers.iter().eq(response.headers.iter()) && got.body == response.body, "{got:?}");
}

/// The body of the copy that this request gets while the upstream is down.
fn copy_for(proxy: &Proxy, request: Request) -> Option<String> {
    let response = proxy.call(request, Response::connection_refused());
    (response.reason() == Some("stale")).then(|| text(&response).into())
}

fn has_copy(proxy: &Proxy) -> bool {
    copy_for(proxy, get()).is_some()
}

#[track_caller]
fn metric(proxy: &Proxy, name: &str) -> i64 {
    proxy.metric(&format!("degrade.r.{name}"))
}
