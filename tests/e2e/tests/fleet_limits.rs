//! Limits that Envoys share through Limitador on Redis. Run `make limitador` first.

use seawall_e2e::{passes, user};
use seawall_harness::{Config, Envoy, Example, Limitador, Reply, Request, Upstream, eventually, repository};

/// Windows of 30 days end too seldom to end during a test.
const SECONDS: u32 = 30 * 86_400;

const RULES: [(&str, u32, &str); 4] = [
    ("busy", 2000, ""),
    ("small", 5, "key: header.x-user-id"),
    ("lenient", 100, "fallback_percent: 10"),
    ("strict", 100, "fallback_percent: 0"),
];

fn document(timeout: &str) -> String {
    let rules = RULES.map(|(name, limit, more)| {
        format!("{{ name: {name}, match: {{ path: /{name} }}, scope: fleet, limit: {limit}, per: 30d, {more} }}")
    });
    let service = format!("cluster: {}, domain: shop, timeout: {timeout}", Limitador::CLUSTER);
    format!("fleet: {{ rate_limit_service: {{ {service} }} }}\nrate_limit: {{ rules: [{}] }}", rules.join(", "))
}

fn limits() -> String {
    let limit = |(name, limit, _)| {
        format!(
            "- {{ namespace: shop, max_value: {limit}, seconds: {SECONDS}, \
             conditions: [\"descriptors[0].rule == '{name}'\"], variables: [\"descriptors[0].client\"] }}\n"
        )
    };
    RULES.map(limit).concat()
}

async fn calls(envoy: &Envoy) -> u64 {
    envoy.stat("cluster.ratelimit.upstream_rq_total").await
}

#[tokio::test]
async fn two_envoys_share_limits_and_ride_out_an_outage() {
    let upstream = Upstream::start(Reply::ok()).await;
    let mut service = Limitador::start(&limits(), true).await;
    let start = || Config::modules(&document("30s")).upstream(&upstream).limitador(&service).live().start();
    let (first, second) = tokio::join!(start(), start());

    let busy = || Request::get("/busy");
    let (here, there) = tokio::join!(passes(&first, 2200, busy()), passes(&second, 800, busy()));
    let passed = here + there + passes(&first, 200, busy()).await + passes(&second, 200, busy()).await;
    assert!((1900..=2000).contains(&passed), "{passed}");
    let before = calls(&first).await;
    assert!(before < 300, "{before}");
    assert_eq!((passes(&first, 100, busy()).await, calls(&first).await), (0, before));

    assert_eq!(first.load(50, 4, |id| user("/small", id)).await.status(200), 50);
    assert_eq!(calls(&first).await, before + 50);
    assert_eq!(passes(&first, 2, user("/small", "ada")).await, 2);
    assert_eq!(passes(&second, 9, user("/small", "ada")).await, 3);
    let refused = first.send(user("/small", "ada")).await;
    assert_eq!((refused.status, refused.reason()), (429, Some("rate_limited")));

    first.push(&document("31s")).await;
    assert_eq!(passes(&first, 9, user("/small", "ada")).await, 0);

    service.kill();
    assert_eq!(passes(&first, 40, Request::get("/lenient")).await, 10);
    let refused = first.get("/strict").await;
    assert_eq!((refused.status, refused.reason()), (503, Some("store_unavailable")));
    first.wait_for_stat("seawall.rate_limit._.service_down", 1).await;

    service.restart().await;
    eventually("the service is used again", async || first.get("/strict").await.status == 200).await;
    first.wait_for_stat("seawall.rate_limit._.service_down", 0).await;
    assert_eq!(first.stat("seawall.host_errors").await, 0);
}

#[tokio::test]
async fn a_service_that_hangs_only_delays_requests() {
    let (upstream, hanging) = (Upstream::start(Reply::ok()).await, Upstream::start(Reply::hang()).await);
    let config = Config::modules(&document("100ms")).grpc_cluster(Limitador::CLUSTER, &[hanging.address()], "{}");
    let envoy = config.upstream(&upstream).start().await;

    assert_eq!(passes(&envoy, 40, Request::get("/lenient")).await, 10);
    envoy.wait_for_log("failed with gRPC status").await;
}

#[tokio::test]
async fn the_example_and_envoys_own_filter_work_against_the_rendered_limits() {
    let upstream = Upstream::start(Reply::ok()).await;
    let rendered = std::fs::read_to_string(repository().join("envoy-configs/rate-limit-fleet/limitador.yaml")).unwrap();
    let shrunk = rendered.replace("1000", "20").replace("3600", &SECONDS.to_string());
    let service = Limitador::start(&shrunk, false).await;

    let example = Example::new("rate-limit-fleet.yaml").replace("per: 1h", "per: 30d");
    let example = example.replace("domain: shop", "domain: shop, timeout: 30s");
    let seawall = example.upstream(8080, &upstream).upstream(8081, service.address()).start();
    let native = Config::plain().envoy_ratelimit("shop", "per-user").upstream(&upstream).limitador(&service).start();
    let (seawall, native) = tokio::join!(seawall, native);

    let tally = native.load(30, 1, |_| user("/", "ada")).await;
    assert_eq!((tally.status(200), tally.status(429)), (20, 10));
    // The server's limit is the lower, so only the server can have refused these.
    let passed = seawall.load(40, 1, |_| user("/", "ada")).await.status(200);
    assert!((12..=20).contains(&passed), "{passed}");
}
