//! End-to-end tests of the modules in `dist/`, in real Envoy.
//!
//! Each topic is one test binary, `tests/<topic>.rs` or `tests/<topic>/main.rs`, written on
//! `seawall_harness`. Tests assert behaviour, never speed.

use seawall_harness::{Client, Request};

pub fn user(path: &str, id: impl ToString) -> Request {
    Request::get(path).header("x-user-id", id.to_string())
}

/// How many of `count` such requests pass.
pub async fn passes(client: &Client, count: usize, request: Request) -> usize {
    client.load(count, 8, |_| request.clone()).await.status(200)
}
