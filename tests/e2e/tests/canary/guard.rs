//! The guard and each lane's metrics.

use std::time::Duration;

use seawall_harness::{Config, Envoy, Reply, Request, eventually};

use crate::{Versions, user};

/// A rule for each path. A loaded machine must not make a lane look slow, except on `/slow`.
fn rules(errors_percent: u32) -> String {
    let rule = |name: &str, percent: u32, guard: &str| {
        format!(
            "{{ name: {name}, match: {{ path: /{name} }}, lane: canary, percent: {percent}, key: header.x-user-id, \
             guard: {{ {guard} }} }}"
        )
    };
    let rules = [
        rule("errors", errors_percent, "latency_margin: 1h"),
        rule("grpc", 20, "latency_margin: 1h"),
        rule("slow", 20, "latency_ratio: 1.25"),
        rule("retried", 20, "latency_margin: 1h, withdraw_for: 1s"),
    ];
    format!("canary: {{ rules: [{}] }}", rules.join(", "))
}

async fn is_withdrawn(envoy: &Envoy, rule: &str) -> bool {
    envoy.stat(&format!("seawall.canary.{rule}.withdrawn.lane.canary")).await == 1
}

async fn reaching_canary(envoy: &Envoy, path: &str) -> usize {
    envoy.load(300, 8, |id| user(path, id)).await.count(|response| response.text() == "canary")
}

#[tokio::test]
async fn a_worse_lane_is_withdrawn_on_every_worker_until_its_rule_changes_or_its_time_passes() {
    let versions = Versions::start().await;
    let envoy = versions.behind(Config::modules(&rules(20))).live().start().await;

    versions.canary.set(Reply::status(500).body("canary"));
    let failed = reaching_canary(&envoy, "/errors").await;
    assert!((20..50).contains(&failed), "{failed}");
    assert_eq!(reaching_canary(&envoy, "/errors").await, 0);
    assert!(is_withdrawn(&envoy, "errors").await);
    envoy.wait_for_log("canary.errors: lane canary is withdrawn until the rule changes: it has more errors").await;
    let lanes = envoy.stats("seawall.canary._.lane_").await;
    let stat = |name: &str| lanes[&format!("seawall.canary._.lane_{name}")] as usize;
    assert_eq!(["requests.lane.canary", "errors.lane.canary"].map(stat), [failed, failed]);
    assert_eq!(["requests.lane.stable", "errors.lane.stable"].map(stat), [600 - failed, 0]);

    assert!(reaching_canary(&envoy, "/retried").await >= 20);
    envoy.wait_for_log("canary.retried: lane canary is withdrawn for 1s").await;

    versions.stable.set(Reply::grpc(5, "stable"));
    versions.canary.set(Reply::grpc(14, "canary"));
    envoy.load(300, 8, |id| Request::grpc("/grpc", "").header("x-user-id", id.to_string())).await;
    assert!(is_withdrawn(&envoy, "grpc").await);

    versions.stable.set(Reply::ok().body("stable"));
    versions.canary.set(Reply::ok().body("canary").delay(Duration::from_millis(500)));
    eventually("the slow lane is withdrawn", async || {
        reaching_canary(&envoy, "/slow").await;
        is_withdrawn(&envoy, "slow").await
    })
    .await;
    envoy.wait_for_log("it is slower than the default lane").await;
    let histogram = "/stats/prometheus?filter=lane_latency_ms.lane.canary";
    eventually("latency is published", async || {
        let text = envoy.admin().get(histogram).await.text();
        let sum = text.lines().find(|line| line.contains("_sum")).and_then(|line| line.rsplit(' ').next());
        sum.is_some_and(|sum| sum.parse::<f64>().unwrap() >= 20.0 * 450.0)
    })
    .await;

    versions.canary.set(Reply::ok().body("canary"));
    eventually("the lane is tried again", async || reaching_canary(&envoy, "/retried").await > 0).await;
    envoy.push(&rules(21)).await;
    assert!(reaching_canary(&envoy, "/errors").await > 40);
    assert!(!is_withdrawn(&envoy, "errors").await);
    assert_eq!(reaching_canary(&envoy, "/slow").await, 0, "an edit to another rule changes nothing");
    assert_eq!(envoy.stat("seawall.host_errors").await, 0);
}
