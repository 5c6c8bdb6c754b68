//! Lanes as the other filters see them, in the bundle and as chained modules.

use seawall_harness::{Config, Reply, Request, Upstream};

use crate::{answerer, user};

const DOCUMENT: &str = "
    canary:
      rules:
        - { name: staff, lane: canary, match: { header.x-staff: { present: true } } }
        - name: v2
          lane: canary
          match: { path: { prefix: /covered } }
          percent: 20
          key: header.x-user-id
          guard: { latency_margin: 1h }
    rate_limit:
      rules:
        - { name: apart, match: { path: /apart }, key: [lane, header.x-user-id], limit: 1, per: 24h }
        - { name: together, match: { path: /together }, key: header.x-user-id, limit: 1, per: 24h }
    degrade:
      rules:
        - { name: copies, match: { path: { prefix: /copies } }, audience: everyone }
        - { name: covered, match: { path: { prefix: /covered } }, audience: everyone, fallback: { body: fallback } }
    circuit_breaker:
      rules:
        - { name: api, match: { path: /breaker }, consecutive_failures: 2, open_for: 1h }";

fn staff(path: &str) -> Request {
    user(path, "ada").header("x-staff", "yes")
}

/// Both lanes go to one cluster, as with subsets, so that only the lane can keep them apart.
async fn nothing_crosses_lanes(config: Config) {
    let upstream = Upstream::with(|request| Reply::ok().body(request.header("x-lane").unwrap().to_owned())).await;
    let envoy = config.upstream(&upstream).start().await;
    let statuses = async |path| [envoy.send(staff(path)).await.status, envoy.send(user(path, "ada")).await.status];

    assert_eq!([statuses("/apart").await, statuses("/apart").await], [[200, 200], [429, 429]]);
    assert_eq!(statuses("/together").await, [200, 429], "changing lanes must not renew an allowance");
    assert_eq!(envoy.stat("seawall.canary._.lane_errors.lane.stable").await, 0);

    assert_eq!(statuses("/copies/both").await, [200, 200]);
    assert_eq!(answerer(&envoy, staff("/copies/canary")).await, "canary");
    assert_eq!(answerer(&envoy, Request::get("/copies/stable")).await, "stable");
    for path in ["/copies/both", "/copies/canary", "/copies/stable"] {
        envoy.wait_for_access(path).await;
    }
    upstream.set(Reply::status(503).body("down"));
    assert_eq!(answerer(&envoy, staff("/copies/both")).await, "canary");
    assert_eq!(answerer(&envoy, Request::get("/copies/both")).await, "stable");
    assert_eq!([statuses("/copies/canary").await, statuses("/copies/stable").await], [[200, 503], [503, 200]]);

    upstream.set_with(|request| match request.header("x-lane") {
        // Degrade can edit a response that has a body, and must replace one that has none.
        Some("canary") if request.index % 2 == 0 => Reply::status(500).body("broken"),
        Some("canary") => Reply::status(500),
        _ => Reply::ok().body("stable"),
    });
    assert_eq!([statuses("/breaker").await, statuses("/breaker").await], [[500, 200], [500, 200]]);
    assert_eq!(envoy.send(staff("/breaker")).await.reason(), Some("circuit_open"));
    assert_eq!(answerer(&envoy, Request::get("/breaker").header("x-lane", "canary")).await, "stable");

    let tally = envoy.load(400, 1, |id| user("/covered", id)).await;
    assert_eq!(tally.status(200), 400);
    assert!((20..=22).contains(&tally.reason("fallback")), "the guard sees every failure that degrade covers");
    assert_eq!(envoy.stat("seawall.canary.v2.withdrawn.lane.canary").await, 1);
    // Those, three for the copies and two for the breaker; its refusal is not the lane's error.
    let errors = tally.reason("fallback") as u64 + 3 + 2;
    envoy.wait_for_stat("seawall.canary._.lane_errors.lane.canary", errors).await;
    assert_eq!(envoy.stat("seawall.host_errors").await, 0);
}

#[tokio::test]
async fn nothing_crosses_lanes_in_the_bundle() {
    nothing_crosses_lanes(Config::bundle(DOCUMENT)).await;
}

#[tokio::test]
async fn nothing_crosses_lanes_in_chained_modules() {
    nothing_crosses_lanes(Config::modules(DOCUMENT)).await;
}
