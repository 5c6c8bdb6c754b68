//! The idempotency filter in Envoy: both stores and both ways of comparing bodies, with and without
//! `allow_on_headers_stop_iteration`.

mod bodies;
mod etcd;
mod outcomes;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use seawall_harness::{
    Config, Envoy, Etcd, Example, Gate, Plugin, Port, Received, Reply, Request, Response, Upstream, eventually,
};

const STORES: [&str; 2] = ["local", "etcd"];

/// Stands for a later filter that refuses or holds a request.
const FAULTS: &str = "
    name: fault
    typed_config:
      '@type': type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
      abort: { header_abort: {}, percentage: { numerator: 100 } }
      delay: { header_delay: {}, percentage: { numerator: 100 } }";

/// A rule for each store and comparison, under `/STORE/COMPARISON`.
fn document(extra: &str) -> String {
    let mut document =
        "fleet: { etcd: { cluster: etcd, prefix: /shop, timeout: 10s } }\nidempotency:\n  rules:\n".to_owned();
    for (store, compare) in STORES.into_iter().flat_map(|store| [(store, "length"), (store, "content")]) {
        document += &format!(
            "    - {{ name: {store}-{compare}, match: {{ path: {{ prefix: /{store}/{compare} }} }}, \
             audience: header.x-user, store: {store}, compare_body: {compare}, required: true{extra} }}\n"
        );
    }
    document
}

struct Shop {
    envoy: Envoy,
    upstream: Upstream,
    /// Holds the replies to paths that end in `/slow`.
    gate: Gate,
    etcd: Etcd,
    _closed: Port,
}

impl Shop {
    async fn open(shows_bodies: bool) -> Self {
        let (etcd, gate, closed) = (Etcd::start(1).await, Gate::new(), Port::reserve());
        let (slow, receipts) = (gate.clone(), Arc::new(AtomicUsize::new(0)));
        let upstream = Upstream::with(move |request| {
            let receipt = format!("receipt {}", receipts.fetch_add(1, Ordering::Relaxed));
            let paid = Reply::status(201).header("content-type", "text/x-receipt").header("location", "/receipts");
            match request.path.rsplit('/').next() {
                Some("slow") => paid.body(receipt).after(&slow),
                Some("hang") => Reply::hang(),
                Some("reset") => Reply::reset(),
                Some("huge") => paid.body(vec![b'x'; 100_000]),
                Some("empty") => Reply::status(204),
                Some("error") => Reply::status(500).body(receipt),
                Some("Grpc") => Reply::grpc(0, "paid"),
                _ => paid.body(receipt),
            }
        })
        .await;
        let plugin =
            Plugin::modules(&document("")).settings(&format!("allow_on_headers_stop_iteration: {shows_bodies}"));
        let by_header = |name: &str, action: &str| {
            format!("{{ match: {{ prefix: /, headers: [{{ name: {name}, present_match: true }}] }}, route: {action} }}")
        };
        let config = Config::plain()
            .plugin(plugin)
            .live()
            .filter_after(FAULTS)
            .virtual_host("response_headers_to_add: [{ header: { key: access-control-allow-origin, value: '*' } }]")
            .upstream(&upstream)
            .cluster("closed", closed.address())
            .grpc_cluster("etcd", &etcd.addresses(), "{}")
            .route(&by_header("x-closed", "{ cluster: closed }"))
            .route(&by_header("x-hurry", "{ cluster: upstream, timeout: 1s }"))
            .route_action("{ timeout: 60s, retry_policy: { retry_on: '5xx,reset', num_retries: 2 } }");
        Self { envoy: config.start().await, upstream, gate, etcd, _closed: closed }
    }

    /// What reached the upstream with this key.
    fn runs(&self, key: &str) -> Vec<Received> {
        self.upstream.requests().into_iter().filter(|request| request.header("idempotency-key") == Some(key)).collect()
    }

    /// Retries as a client should: until the first request is no longer in progress.
    async fn retry(&self, request: Request) -> Response {
        let mut last = None;
        eventually("the first request ends", async || {
            last.insert(self.envoy.send(request.clone()).await).reason() != Some("in_progress")
        })
        .await;
        last.unwrap()
    }
}

/// A request whose key is its path.
fn pay(path: &str) -> Request {
    pay_with(path, path)
}

fn pay_with(path: &str, key: &str) -> Request {
    Request::post(path).header("x-user", "ada").header("idempotency-key", key)
}

fn told(response: &Response) -> (u16, &str) {
    (response.status, response.reason().unwrap_or("upstream"))
}

#[tokio::test]
async fn under_envoys_default_settings() {
    let mut shop = Shop::open(false).await;
    for store in STORES {
        let rule = format!("/{store}/length");
        outcomes::all(&shop, &rule).await;
        bodies::uploads_pass_intact(&shop, &rule, 5 << 20).await;
    }
    bodies::content_is_refused_when_unseen(&shop).await;
    etcd::a_reload_loses_no_response(&shop).await;
    etcd::records_expire_by_shared_leases(&shop).await;
    etcd::an_outage_refuses_and_passes(&mut shop).await;
}

#[tokio::test]
async fn when_envoy_shows_held_bodies() {
    let shop = Shop::open(true).await;
    for store in STORES {
        bodies::uploads_pass_intact(&shop, &format!("/{store}/length"), 5 << 20).await;
        let rule = format!("/{store}/content");
        bodies::content_is_compared(&shop, &rule).await;
        bodies::uploads_pass_intact(&shop, &rule, 900 << 10).await;
        outcomes::concurrent_duplicates_run_once(&shop, &rule).await;
    }
    the_example_works(&shop).await;
}

async fn the_example_works(shop: &Shop) {
    let example = Example::new("idempotency.yaml").replace("ttl: 5s", "ttl: 1h").workers(1);
    let envoy = example.upstream(8080, &shop.upstream).upstream(2379, shop.etcd.addresses()[0]).start().await;
    let payment = Request::post("/pay").header("x-api-key", "secret").header("idempotency-key", "\"7\"").body("ten");
    let form = Request::post("/checkout").header("cookie", "session=ada").body("item=7");
    let before = shop.upstream.count();
    for request in [payment, form] {
        eventually("it is replayed", async || envoy.send(request.clone()).await.reason() == Some("replayed")).await;
    }
    assert_eq!(shop.upstream.count(), before + 2);
}
