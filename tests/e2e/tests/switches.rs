//! Live switches, from a real etcd to real Envoys.

use std::time::{SystemTime, UNIX_EPOCH};

use seawall_harness::{Config, Envoy, Etcd, Reply, Request, Upstream, eventually};

const FLEET: &str = "fleet: { etcd: { cluster: etcd, prefix: /seawall/shop } }";

const SHOP: &str = "
plans:
  sale-day:
    degrade.extras: { always: true }
    deadline.all: { timeout: 300s }
canary:
  rules: [{ name: v2, lane: canary, percent: 0, key: header.x-user-id }]
rate_limit:
  rules: [{ name: search, match: { path: /search }, limit: 1000, per: 24h }]
deadline:
  rules: [{ name: all, timeout: 900s }]
degrade:
  rules: [{ name: extras, match: { path: /extras }, audience: everyone, max_stale: 0s, fallback: { body: none } }]
circuit_breaker:
  rules: [{ name: pay, match: { path: /pay } }]";

const BREAKERS: &str = "
circuit_breaker:
  rules: [{ name: a, match: { path: /a } }, { name: b, match: { path: /b } }, { name: c, match: { path: /c } }]";

/// Two for each worker.
const CONNECTIONS: usize = 8;

async fn set(etcd: &Etcd, name: &str, value: &str) {
    etcd.put(&key(name), &format!(r#"{{"version":1,"value":"{value}"}}"#)).await;
}

fn key(name: &str) -> String {
    format!("/seawall/shop/switches/{name}")
}

/// Waits until every worker answers `path` with this reason, or with none.
async fn wait_for_reason(envoy: &Envoy, path: &str, reason: Option<&str>) {
    eventually(&format!("{path} gets {reason:?}"), async || all_get(envoy, path, reason).await).await;
}

async fn all_get(envoy: &Envoy, path: &str, reason: Option<&str>) -> bool {
    let tally = envoy.load(CONNECTIONS, CONNECTIONS, |_| Request::get(path)).await;
    tally.count(|response| response.reason() == reason) == CONNECTIONS
}

async fn wait_for_upstream_header(envoy: &Envoy, upstream: &Upstream, name: &str, holds: impl Fn(&str) -> bool) {
    eventually(&format!("the upstream gets the new {name}"), async || {
        envoy.send(Request::get("/").header("x-user-id", "7")).await;
        upstream.last().header(name).is_some_and(&holds)
    })
    .await;
}

#[tokio::test]
async fn each_kind_of_switch_reaches_a_running_proxy() {
    let (etcd, upstream) = (Etcd::start(1).await, Upstream::start(Reply::ok()).await);
    let config = Config::bundle(&format!("{FLEET}{SHOP}")).grpc_cluster("etcd", &etcd.addresses(), "{}");
    let envoy = config.upstream(&upstream).start().await;
    let budget_is_within = |seconds: std::ops::Range<u64>| {
        move |millis: &str| millis.parse::<u64>().is_ok_and(|millis| seconds.contains(&(millis / 1000)))
    };

    set(&etcd, "circuit_breaker.pay.force", "open").await;
    wait_for_reason(&envoy, "/pay", Some("circuit_open")).await;
    envoy.wait_for_stat("seawall.circuit_breaker.pay.switched.field.force", 1).await;
    etcd.delete(&key("circuit_breaker.pay.force")).await;
    wait_for_reason(&envoy, "/pay", None).await;
    envoy.wait_for_stat("seawall.circuit_breaker.pay.switched.field.force", 0).await;

    set(&etcd, "rate_limit.search.limit", "1").await;
    wait_for_reason(&envoy, "/search", Some("rate_limited")).await;
    set(&etcd, "rate_limit.search.mode", "shadow").await;
    wait_for_reason(&envoy, "/search", None).await;

    set(&etcd, "canary.v2.percent", "100").await;
    wait_for_upstream_header(&envoy, &upstream, "x-lane", |lane| lane == "canary").await;

    etcd.put(&key("plans.sale-day"), r#"{"version":1}"#).await;
    wait_for_reason(&envoy, "/extras", Some("fallback")).await;
    wait_for_upstream_header(&envoy, &upstream, "x-request-timeout-ms", budget_is_within(200..301)).await;
    set(&etcd, "deadline.all.timeout", "100s").await;
    wait_for_upstream_header(&envoy, &upstream, "x-request-timeout-ms", budget_is_within(0..101)).await;

    set(&etcd, "degrade.extras.always", "perhaps").await;
    envoy.wait_for_stat("seawall.switches_invalid", 1).await;
    envoy.wait_for_log("switch degrade.extras.always is ignored").await;
    assert!(all_get(&envoy, "/extras", Some("fallback")).await, "the plan still holds");
}

#[tokio::test]
async fn proxies_follow_a_new_leader_and_keep_their_switches_while_etcd_is_away() {
    let (mut etcd, upstream) = (Etcd::start(3).await, Upstream::start(Reply::ok()).await);
    set(&etcd, "circuit_breaker.a.force", "open").await;
    let document = format!("{FLEET}{BREAKERS}");
    let config = || Config::modules(&document).grpc_cluster("etcd", &etcd.addresses(), "{}").upstream(&upstream).live();
    let envoys = [config().start().await, config().start().await];
    let all_reach = async |path, reason| {
        for envoy in &envoys {
            wait_for_reason(envoy, path, reason).await;
        }
    };
    all_reach("/a", Some("circuit_open")).await;

    etcd.kill(etcd.leader().await);
    let in_ten_seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() + 10_000;
    let expiring = format!(r#"{{"version":1,"value":"open","expires_at":{in_ten_seconds}}}"#);
    etcd.put(&key("circuit_breaker.b.force"), &expiring).await;
    set(&etcd, "circuit_breaker.c.force", "open").await;
    all_reach("/c", Some("circuit_open")).await;

    (0..3).for_each(|member| etcd.kill(member));
    for envoy in &envoys {
        envoy.wait_for_stat("seawall.switches_connected", 0).await;
    }
    envoys[0].push(&format!("{document}\nmax_memory: 32MiB")).await;
    for envoy in &envoys {
        assert!(all_get(envoy, "/a", Some("circuit_open")).await, "through an outage and a reload");
    }
    all_reach("/b", None).await;

    (0..3).for_each(|member| etcd.restart(member));
    etcd.delete(&key("circuit_breaker.a.force")).await;
    all_reach("/a", None).await;
    assert!(all_get(&envoys[0], "/c", Some("circuit_open")).await);
}

#[tokio::test]
async fn a_proxy_serves_by_its_configuration_when_the_cluster_is_missing() {
    let upstream = Upstream::start(Reply::ok()).await;
    let envoy = Config::modules(&format!("{FLEET}{BREAKERS}")).upstream(&upstream).start().await;
    envoy.wait_for_log("etcd at cluster etcd does not answer").await;
    assert!(all_get(&envoy, "/a", None).await);
}
