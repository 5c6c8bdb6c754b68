//! An Envoy whose rules all take every request, and refuse none of a healthy service's.

use seawall_harness::{Config, Envoy, Gate, Reply, Request, Upstream};

pub const SLOTS: usize = 2;

/// The queue's age is past the harness's patience, so a leaked slot fails a test before it expires.
pub const DOCUMENT: &str = "
canary:
  rules:
    - { name: staff, lane: canary, match: { cookie.team: staff, query.beta: { present: true } } }
    - { name: half, lane: canary, percent: 50, key: { first_of: [header.x-user-id, cookie.id, ip] } }
rate_limit:
  rules:
    - { name: user, key: [host, header.x-user-id], limit: 100000, per: 1s }
    - { name: bots, match: { header.user-agent: { regex: '.*bot.*' } }, limit: 100000, per: 1s }
deadline:
  rules:
    - { name: all, timeout: 5m }
idempotency:
  rules:
    - name: all
      match: { method: [GET, HEAD, POST] }
      audience: everyone
      store: local
      compare_body: length
      # Envoy gives each request an id of its own, so each is recorded and none is a duplicate.
      id: { first_of: [[header.idempotency-key, header.x-request-id], header.x-request-id] }
degrade:
  rules:
    - { name: all, audience: everyone, max_stale: 1h }
circuit_breaker:
  rules:
    - { name: fragile, match: { path: /fragile }, consecutive_failures: 1, open_for: 200ms, probes: 1 }
    - { name: all, consecutive_failures: 10000 }
load_shed:
  rules:
    - { name: all, concurrency: 2, max_queue_age: 60s, queued_since: header.x-request-start }
";

/// Answers 418, ahead of or behind Seawall, a request that has the header.
fn teapot(header: &str) -> String {
    format!(
        "name: {header}
typed_config:
  '@type': type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
  headers: [{{ name: {header}, present_match: true }}]
  abort: {{ http_status: 418, percentage: {{ numerator: 100 }} }}"
    )
}

pub struct Rig {
    pub envoy: Envoy,
    pub upstream: Upstream,
}

impl Rig {
    pub async fn start(packaging: fn(&str) -> Config) -> Self {
        let upstream = Upstream::start(Reply::ok()).await;
        let config = packaging(DOCUMENT)
            .filter_before(&teapot("x-stop-before"))
            .filter_after(&teapot("x-stop-after"))
            .use_remote_address()
            .route_timeout("300s")
            .live();
        Self { envoy: config.upstream(&upstream).start().await, upstream }
    }

    /// Every slot can be filled at once.
    pub async fn assert_no_slot_is_held(&self) {
        let gate = Gate::new();
        self.upstream.set(Reply::ok().after(&gate));
        let before = self.upstream.count();
        let calls = [(); SLOTS].map(|()| self.envoy.spawn(Request::post("/slot")));
        self.upstream.wait_for_count(before + SLOTS).await;
        gate.open();
        for call in calls {
            assert_eq!(call.response().await.status, 200);
        }
    }
}
