//! The whole filter, in the simulated proxy.

mod bodies;
mod bounds;
mod config;
mod etcd;
mod fleet;
mod outcomes;
mod server;

use seawall_core::{Duration, Kind};
use seawall_sim::{Call, Proxy, Request, Response};
use serde_json::{Value, json};

use self::server::Server;
use crate::Idempotency;

const FILTERS: &[Kind] = &[Kind::of::<Idempotency>()];

/// One rule, named `pay`, with `fields` over a local one that compares lengths.
fn document(fields: Value) -> Value {
    let mut rule = json!({ "name": "pay", "audience": "header.x-user", "store": "local", "compare_body": "length" });
    rule.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let mut document = json!({ "idempotency": { "rules": [rule] } });
    if fields["store"] == "etcd" {
        document["fleet"] = json!({ "etcd": { "cluster": "etcd", "prefix": "/shop" } });
    }
    document
}

/// A proxy with an etcd that answers at once.
struct Shop {
    proxy: Proxy,
    etcd: Server,
}

impl Shop {
    fn open(fields: Value) -> Self {
        Self { proxy: Proxy::start(FILTERS, document(fields), 4), etcd: Server::default() }
    }

    fn with_each_store(fields: Value, test: impl Fn(&Shop)) {
        for store in ["local", "etcd"] {
            let mut fields = fields.clone();
            fields["store"] = store.into();
            test(&Self::open(fields));
        }
    }

    /// Returns once the request has been answered or let go.
    fn send(&self, request: Request) -> Call {
        self.etcd.serve(&self.proxy);
        let call = self.proxy.send(request);
        self.wait_for(&call);
        call
    }

    fn wait_for(&self, call: &Call) {
        self.etcd.serve(&self.proxy);
        for _ in 0..100 {
            if call.is_held() {
                self.wait(Duration::from_millis(50));
            }
        }
        assert!(!call.is_held());
    }

    fn wait(&self, span: Duration) {
        self.etcd.serve(&self.proxy);
        self.proxy.advance(span);
        self.etcd.serve(&self.proxy);
    }

    /// The reason that the caller is given, or `ran` if the upstream got the request and answered `response`.
    fn answered(&self, request: Request, response: Response) -> String {
        let call = self.send(request);
        if call.is_upstream() {
            call.respond(response);
            return "ran".into();
        }
        assert_eq!(call.left_at(), None);
        call.response().unwrap().reason().unwrap().into()
    }

    fn told(&self, request: Request) -> String {
        self.answered(request, receipt())
    }

    fn count(&self, metric: &str) -> i64 {
        self.proxy.metric(&format!("idempotency.pay.{metric}"))
    }
}

fn pay_as(user: &str, key: impl ToString) -> Request {
    Request::new("POST", "/pay").header("x-user", user).header("idempotency-key", key.to_string())
}

fn pay(key: impl ToString) -> Request {
    pay_as("ada", key)
}

fn receipt() -> Response {
    Response::new(201).header("location", "/receipts/1").body("paid")
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
