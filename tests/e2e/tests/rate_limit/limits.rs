//! One Envoy, with a rule for each path.

use std::time::{Duration, Instant};

use seawall_e2e::{passes, user};
use seawall_harness::{Config, Envoy, Gate, Reply, Request, Upstream, eventually};

/// Windows of ten years end too seldom to end during a test.
const RULES: &str = "
    rate_limit:
      rules:
        - { name: bucket, match: { path: /bucket }, key: header.x-user-id, limit: 100, per: 30d }
        - { name: fixed, match: { path: /fixed }, algorithm: fixed_window, limit: 100, per: 3650d }
        - { name: sliding, match: { path: /sliding }, algorithm: sliding_window, limit: 100, per: 3650d }
        - { name: small, match: { path: /small }, key: header.x-user-id, limit: 5, per: 1d, max_keys: 100 }
        - { name: each, match: { path: /both }, key: header.x-user-id, limit: 10, per: 30d }
        - { name: all, match: { path: /both }, limit: 25, per: 30d }
        - { name: paced, match: { path: /paced }, algorithm: leaky_bucket, limit: 50, per: 1s, max_wait: 1m }
        - { name: slow, match: { path: /slow }, algorithm: leaky_bucket, limit: 1, per: 4m, burst: 2, max_wait: 4m }
        - { name: slots, match: { path: { prefix: /slots } }, algorithm: concurrency, limit: 3 }
        - { name: address, match: { path: /address }, key: ip, limit: 2, per: 1d, deny: { ip: [127.0.0.3] } }
        - { name: cold, match: { path: /cold }, limit: 90, per: 30d, warm_up: 30d }
        - { name: open, match: { path: /open }, limit: 1, per: 30d, allow: { header.x-user-id: [ada] } }
        - name: told
          match: { path: /told }
          limit: 10
          per: 10d
          cost_from: query.rows
          ratelimit_headers: always
          x_ratelimit_headers: always";

#[tokio::test]
async fn every_kind_of_limit_holds() {
    let gate = Gate::new();
    let held = Reply::ok().after(&gate);
    let upstream = Upstream::with(move |request| match request.path.as_str() {
        "/slots/held" => held.clone(),
        "/slots/socket" => Reply::websocket(),
        _ => Reply::ok(),
    })
    .await;
    let envoy = Config::modules(RULES).upstream(&upstream).start().await;

    bursts_are_exact(&envoy, &upstream).await;
    a_full_table_does_not_forgive(&envoy).await;
    a_refusal_charges_no_rule(&envoy).await;
    a_cold_bucket_gives_less_and_an_allowed_user_everything(&envoy).await;
    requests_wait_for_their_turn(&envoy).await;
    slots_come_back(&envoy, &upstream, &gate).await;
    addresses_are_limited_and_denied(&envoy).await;
    callers_are_told_where_they_stand(&envoy).await;
    assert_eq!(envoy.stat("seawall.host_errors").await, 0);
}

async fn bursts_are_exact(envoy: &Envoy, upstream: &Upstream) {
    for path in ["/bucket", "/fixed", "/sliding"] {
        let tally = envoy.load(1000, 32, |_| Request::get(path).header("x-user-id", b"\xC0\xA7")).await;
        assert_eq!((tally.status(200), tally.reason("rate_limited")), (100, 900), "{path}");
    }
    assert_eq!(upstream.count(), 300);
}

async fn a_full_table_does_not_forgive(envoy: &Envoy) {
    assert_eq!(passes(envoy, 5, user("/small", "ada")).await, 5);
    assert_eq!(envoy.load(1000, 8, |id| user("/small", id)).await.status(200), 1000);
    assert_eq!(passes(envoy, 9, user("/small", "ada")).await, 0);
    assert_eq!(passes(envoy, 9, user("/small", "bob")).await, 5);
    assert!(envoy.stat("seawall.rate_limit.small.table_full.action.evicted").await > 0);
}

async fn a_refusal_charges_no_rule(envoy: &Envoy) {
    for (id, passed) in [("ada", 10), ("bob", 10), ("cy", 5)] {
        assert_eq!(passes(envoy, 60, user("/both", id)).await, passed);
    }
}

async fn a_cold_bucket_gives_less_and_an_allowed_user_everything(envoy: &Envoy) {
    let cold = passes(envoy, 90, Request::get("/cold")).await;
    assert!((25..=45).contains(&cold), "{cold}");
    assert_eq!(passes(envoy, 9, user("/open", "ada")).await, 9);
    assert_eq!(passes(envoy, 9, user("/open", "bob")).await, 1);
}

async fn requests_wait_for_their_turn(envoy: &Envoy) {
    let began = Instant::now();
    let upload = |_| Request::post("/paced").body(vec![7; 200_000]);
    assert_eq!(envoy.load(21, 21, upload).await.status(200), 21);
    assert!(began.elapsed() >= Duration::from_millis(400));

    assert_eq!(passes(envoy, 2, Request::get("/slow")).await, 2);
    let rivals = [(); 2].map(|()| envoy.spawn(Request::get("/slow")));
    eventually("one waits and one is refused", async || rivals.iter().any(|rival| rival.is_finished())).await;
    assert_eq!(envoy.stat("seawall.rate_limit.slow.requests.outcome.rate_limited").await, 1);
}

async fn slots_come_back(envoy: &Envoy, upstream: &Upstream, gate: &Gate) {
    let _socket = envoy.websocket("/slots/socket").await;
    let before = upstream.count();
    let [leaving, staying @ ..] = [(); 3].map(|()| envoy.spawn(Request::get("/slots/held")));
    upstream.wait_for_count(before + 3).await;
    assert_eq!(passes(envoy, 8, Request::get("/slots")).await, 0);

    leaving.cancel();
    eventually("the slot is free", async || envoy.get("/slots").await.status == 200).await;
    gate.open();
    for pending in staying {
        assert_eq!(pending.response().await.status, 200);
    }
}

async fn addresses_are_limited_and_denied(envoy: &Envoy) {
    for last in [1, 2] {
        assert_eq!(passes(&envoy.source([127, 0, 0, last]), 5, Request::get("/address")).await, 2);
    }
    let denied = envoy.source([127, 0, 0, 3]).get("/address").await;
    assert_eq!((denied.status, denied.reason()), (403, Some("denied")));
    let disguised = Request::get("/address").header("x-forwarded-for", "192.0.2.9");
    assert_eq!(envoy.source([127, 0, 0, 3]).send(disguised).await.status, 403);
}

async fn callers_are_told_where_they_stand(envoy: &Envoy) {
    let served = envoy.get("/told?rows=7").await;
    assert_eq!(served.header("ratelimit"), Some(r#""told";r=3;t=604800"#));
    assert_eq!(served.header("ratelimit-policy"), Some(r#""told";q=10;w=864000"#));
    assert_eq!(served.header("x-ratelimit-remaining"), Some("3"));

    let refused = envoy.get("/told?rows=4").await;
    let wait: u32 = refused.header("retry-after").unwrap().parse().unwrap();
    assert!((86_000..=86_400).contains(&wait), "{wait}");
    assert_eq!(refused.header("ratelimit"), Some(&*format!(r#""told";r=3;t={wait}"#)));
    assert_eq!((refused.status, refused.json()["reason"].as_str()), (429, Some("rate_limited")));
    assert_eq!(envoy.send(Request::grpc("/told?rows=4", "x")).await.grpc_status(), Some(8));
}
