//! One story through every filter. It reads the same in each packaging and configuration form.

use std::time::Duration;

use seawall_harness::{Config, Envoy, Gate, Plugin, Reply, Request, Response, Upstream};

const DOCUMENT: &str = r#"
    canary:
      rules:
        - { name: staff, lane: canary, match: { header.x-user-id: [alice, 42] } }
    rate_limit:
      rules:
        - { name: login, match: { path: /login }, limit: 2, per: 1h }
        - { name: canary-only, match: { path: /beta, lane: canary }, limit: 1, per: 1h }
    deadline:
      rules:
        - { name: hurried, match: { path: /hurried }, timeout: 0.25s }
    degrade:
      rules:
        - name: catalog
          match: { path: { prefix: /catalog } }
          audience: everyone
          max_stale: 1h
          fallback: { status: 200, body: '{"items":[]}' }
    circuit_breaker:
      rules:
        - { name: impatient, match: { path: /hurried }, consecutive_failures: 100 }
        - { name: shop, consecutive_failures: 3, open_for: 1h }
    load_shed:
      rules:
        - { name: reports, match: { path: { glob: '/*/report' } }, concurrency: 1, max_queue_age: 2s }"#;

struct Story {
    envoy: Envoy,
    stable: Upstream,
}

#[tokio::test]
async fn the_bundle_configured_by_a_struct() {
    tell(Plugin::bundle(DOCUMENT)).await;
}

#[tokio::test]
async fn chained_modules_configured_by_structs() {
    tell(Plugin::modules(DOCUMENT)).await;
}

/// Istio gives no plugin a `vm_id`, so all of them share one store.
#[tokio::test]
async fn chained_modules_configured_as_istio_does() {
    tell(Plugin::modules(DOCUMENT).json().vm_id("")).await;
}

async fn tell(plugin: Plugin) {
    let stable = Upstream::start(Reply::ok().body("v1")).await;
    let canary = Upstream::start(Reply::ok().body("v2")).await;
    let config = Config::plain().plugin(plugin).upstream(&stable).cluster("canary", &canary).route(
        "match: { prefix: /, headers: [{ name: x-lane, string_match: { exact: canary } }] }\n\
         route: { cluster: canary }",
    );
    let config =
        config.log_field("reason", "%FILTER_STATE(wasm.seawall_reason:PLAIN)%").log_field("lane", "%REQ(x-lane)%");
    let story = Story { envoy: config.route_timeout("300s").start().await, stable };

    story.the_lane_routes_and_later_filters_see_it().await;
    story.a_limit_refuses_http_and_grpc().await;
    story.a_deadline_ends_a_hung_call().await;
    story.shedding_is_degraded_and_is_not_a_failure().await;
    story.an_outage_opens_the_breaker_and_is_degraded().await;
}

fn gist(response: &Response) -> (u16, &str) {
    (response.status, response.reason().unwrap_or(""))
}

impl Story {
    async fn get_as(&self, user: &str, path: &str) -> Response {
        self.envoy.send(Request::get(path).header("x-user-id", user)).await
    }

    /// Asserts the refusal, as the caller and the access log have it. The path must be new.
    async fn assert_refused(&self, path: &str, status: u16, reason: &str) {
        assert_eq!(gist(&self.envoy.get(path).await), (status, reason), "{path}");
        let logged = self.envoy.wait_for_access(path).await;
        assert_eq!(logged["status"], status.to_string());
        assert!(logged["details"].contains(reason), "{logged:?}");
        assert_eq!((&*logged["reason"], &*logged["lane"]), (reason, "stable"));
    }

    async fn the_lane_routes_and_later_filters_see_it(&self) {
        for (user, version) in [("alice", "v2"), ("42", "v2"), ("bob", "v1")] {
            assert_eq!(self.get_as(user, "/").await.text(), version, "{user}");
        }
        for (user, status) in [("alice", 200), ("alice", 429), ("bob", 200), ("bob", 200)] {
            assert_eq!(self.get_as(user, "/beta").await.status, status, "{user}");
        }
        let forged = self.envoy.send(Request::get("/beta").header("x-lane", "canary")).await;
        assert_eq!((forged.status, forged.text()), (200, "v1".into()));
    }

    async fn a_limit_refuses_http_and_grpc(&self) {
        assert_eq!(self.envoy.load(10, 4, |_| Request::get("/login")).await.status(200), 2);
        self.assert_refused("/login?again", 429, "rate_limited").await;
        let call = self.envoy.send(Request::grpc("/login", "")).await;
        assert_eq!((gist(&call), call.grpc_status()), ((200, "rate_limited"), Some(8)));
    }

    async fn a_deadline_ends_a_hung_call(&self) {
        self.stable.set(Reply::ok().delay(Duration::from_secs(120)));
        assert_eq!(self.envoy.get("/hurried").await.status, 504);
        self.stable.wait_for_in_flight(0).await;
    }

    async fn shedding_is_degraded_and_is_not_a_failure(&self) {
        let gate = Gate::new();
        self.stable.set(Reply::ok().body("v1").after(&gate));
        let holder = self.envoy.spawn(Request::get("/sales/report"));
        self.stable.wait_for_in_flight(1).await;

        // More refusals than would open the breaker.
        let (_, degraded) = tokio::join!(
            self.assert_refused("/stock/report", 503, "queue_timeout"),
            self.envoy.load(4, 4, |_| Request::get("/catalog/report")),
        );
        assert_eq!(degraded.reason("fallback"), 4, "{degraded:?}");
        assert_eq!(gist(&self.get_as("bob", "/login").await), (429, "rate_limited"));

        let bystander = self.envoy.spawn(Request::get("/"));
        self.stable.wait_for_in_flight(2).await;
        gate.open();
        assert_eq!(gist(&bystander.response().await), (200, ""));
        assert_eq!(gist(&holder.response().await), (200, ""));
    }

    async fn an_outage_opens_the_breaker_and_is_degraded(&self) {
        self.stable.set(Reply::ok().body("rope, lamp"));
        self.envoy.get("/catalog").await;
        self.envoy.wait_for_access("/catalog").await;

        // The breaker counts the failures that degrade hides from the caller.
        self.stable.set(Reply::status(500).body("down"));
        let before = self.stable.count();
        let mut connection = self.envoy.connect().await;
        for _ in 0..6 {
            let stale = connection.send(Request::get("/catalog")).await;
            assert_eq!((gist(&stale), stale.text()), ((200, "stale"), "rope, lamp".into()));
        }
        assert_eq!(self.stable.count() - before, 3);

        let fallback = self.envoy.get("/catalog/new").await;
        assert_eq!((gist(&fallback), fallback.text()), ((200, "fallback"), r#"{"items":[]}"#.into()));
        self.assert_refused("/orders", 503, "circuit_open").await;
        assert_eq!(self.get_as("alice", "/catalog").await.text(), "v2");
    }
}
