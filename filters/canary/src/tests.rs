mod chain;
mod config;
mod guard;
mod metrics;
mod picking;
mod trial;

use seawall_core::Kind;
use seawall_sim::{Proxy, Request, Response};
use serde_json::{Value, json};

use crate::Canary;

const FILTERS: &[Kind] = &[Kind::of::<Canary>()];

fn start(section: Value) -> Proxy {
    Proxy::start(FILTERS, json!({ "canary": section }), 4)
}

fn with_rules(rules: Value) -> Proxy {
    start(json!({ "rules": rules }))
}

/// A rule named `v2` that puts users in the lane `canary`, with `fields` added.
fn rule(fields: Value) -> Value {
    let mut rule = json!({ "name": "v2", "lane": "canary", "key": "header.x-user-id" });
    rule.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    rule.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    rule
}

fn user(id: impl ToString) -> Request {
    Request::get("/").header("x-user-id", id.to_string())
}

fn lane(proxy: &Proxy, request: Request) -> String {
    let call = proxy.send(request);
    call.respond(Response::new(200));
    call.sent("x-lane").unwrap()
}
