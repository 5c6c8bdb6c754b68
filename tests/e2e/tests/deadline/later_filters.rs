//! Deadlines with the other filters, in the bundle and as chained modules.

use std::time::Duration;

use seawall_harness::{Config, Envoy, Gate, Reply, Request, Upstream, eventually};

use crate::{asking, assert_exceeded, assert_grpc_exceeded, told};

const DOCUMENT: &str = r#"
    deadline:
      rules:
        - { name: queued, match: { path: { prefix: /queued } }, timeout: 1h, reply: { status: 503, body: late } }
        - { name: impatient, match: { path: { prefix: /impatient } }, timeout: 1h }
        - { name: others, timeout: 300ms }
    degrade:
      rules:
        - name: covered
          match: { path: { glob: "/*/covered" } }
          audience: everyone
          max_stale: 1h
          fallback: { status: 200, body: spare }
    circuit_breaker:
      rules:
        - { name: impatient, match: { path: { prefix: /impatient } }, consecutive_failures: 1, open_for: 1h }
        - { name: hanging, match: { path: { prefix: /hanging } }, consecutive_failures: 2, open_for: 1h }
    load_shed:
      rules:
        - { name: one, match: { path: { prefix: /queued } }, concurrency: 1, max_queue_age: 10m, slot_timeout: 1h }"#;

#[tokio::test]
async fn in_the_bundle() {
    check(Config::bundle(DOCUMENT)).await;
}

#[tokio::test]
async fn as_chained_modules() {
    check(Config::modules(DOCUMENT)).await;
}

async fn check(config: Config) {
    let upstream = Upstream::start(Reply::ok()).await;
    let envoy = config.upstream(&upstream).workers(2).start().await;
    held_requests_expire_or_are_told_what_is_left(&envoy, &upstream).await;
    degrade_answers_in_place_of_a_timeout(&envoy, &upstream).await;
    only_a_fair_timeout_opens_the_breaker(&envoy, &upstream).await;
}

async fn held_requests_expire_or_are_told_what_is_left(envoy: &Envoy, upstream: &Upstream) {
    let gate = Gate::new();
    upstream.set(Reply::ok().after(&gate));
    let occupant = envoy.spawn(Request::get("/queued"));
    upstream.wait_for_count(1).await;

    let late = envoy.send(asking("/queued", 300)).await;
    assert_eq!((late.status, late.reason(), &*late.text()), (503, Some("deadline_exceeded"), "late"));
    assert_grpc_exceeded(&envoy.send(Request::grpc("/queued/Call", "hi").header("grpc-timeout", "300m")).await);
    envoy.wait_for_stat("seawall.deadline.queued.requests.outcome.deadline_exceeded", 2).await;
    eventually("the fallback answers", async || envoy.send(asking("/queued/covered", 300)).await.text() == "spare")
        .await;
    assert_eq!(upstream.count(), 1);

    envoy.wait_for_stat("seawall.load_shed.one.queue_length", 0).await;
    let waiting = envoy.spawn(asking("/queued", 600_000));
    envoy.wait_for_stat("seawall.load_shed.one.queue_length", 1).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    gate.open();
    assert_eq!((occupant.response().await.status, waiting.response().await.status), (200, 200));
    assert!((500_000..=599_800).contains(&told(&upstream.last())), "{:?}", upstream.last());
}

async fn degrade_answers_in_place_of_a_timeout(envoy: &Envoy, upstream: &Upstream) {
    upstream.set(Reply::ok().body("fresh"));
    eventually("a copy is stored", async || envoy.get("/warm/covered").await.text() == "fresh").await;
    upstream.set(Reply::hang());
    let cases = [
        (Request::get("/warm/covered"), "stale", "fresh"),
        (asking("/warm/covered", 100), "stale", "fresh"),
        (Request::get("/cold/covered"), "fallback", "spare"),
    ];
    for (request, reason, body) in cases {
        // On a busy machine the time may be spent before degrade sees the request.
        eventually("degrade answers", async || {
            let response = envoy.send(request.clone()).await;
            (response.status, response.reason(), &*response.text()) == (200, Some(reason), body)
        })
        .await;
    }
}

async fn only_a_fair_timeout_opens_the_breaker(envoy: &Envoy, upstream: &Upstream) {
    upstream.set(Reply::hang());
    for _ in 0..3 {
        assert_exceeded(&envoy.send(asking("/impatient", 50)).await);
    }
    upstream.set(Reply::status(504));
    for _ in 0..3 {
        assert_eq!(envoy.send(asking("/impatient", 600_000)).await.reason(), None);
    }

    upstream.set(Reply::hang());
    assert_exceeded(&envoy.get("/hanging").await);
    eventually("the breaker opens", async || envoy.get("/hanging").await.reason() == Some("circuit_open")).await;
}
