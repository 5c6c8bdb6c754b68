//! The rate-limit module in real Envoy, with four workers.

mod examples;
mod limits;
mod state;

use seawall_harness::{Client, Request};

fn user(path: &str, id: impl ToString) -> Request {
    Request::get(path).header("x-user-id", id.to_string())
}

/// How many of `count` such requests pass.
async fn passes(client: &Client, count: usize, request: Request) -> usize {
    client.load(count, 4, |_| request.clone()).await.status(200)
}
