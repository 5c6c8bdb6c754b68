//! The deadline module in real Envoy, and the recipes that need no module.
//!
//! A timeout here either is too long to pass, or meets an upstream that never answers.

mod budget;
mod later_filters;
mod recipes;

use seawall_harness::{Received, Request, Response};

fn asking(path: &str, millis: u64) -> Request {
    Request::get(path).header("x-request-timeout-ms", millis.to_string())
}

/// The milliseconds that the upstream was told it has.
fn told(request: &Received) -> u64 {
    request.header("x-request-timeout-ms").expect("a timeout").parse().expect("a number")
}

#[track_caller]
fn assert_exceeded(response: &Response) {
    assert_eq!((response.status, response.reason()), (504, Some("deadline_exceeded")), "{response:?}");
    assert_eq!(response.header("content-type"), Some("application/problem+json"));
    assert_eq!(response.json()["reason"], "deadline_exceeded");
}

#[track_caller]
fn assert_grpc_exceeded(response: &Response) {
    let outcome = (response.status, response.grpc_status(), response.reason());
    assert_eq!(outcome, (200, Some(4), Some("deadline_exceeded")), "{response:?}");
}
