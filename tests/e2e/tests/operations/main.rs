//! What an operator uses beside the filters: `monitoring/`, and changing rules in a running Envoy.

mod labels;
mod monitoring;
mod pushes;

use seawall_harness::{Request, repository};

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

fn user(path: &str, id: impl ToString) -> Request {
    Request::get(path).header("x-user-id", id.to_string())
}
