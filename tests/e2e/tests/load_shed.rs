//! The load-shed module in real Envoy, with four workers.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use seawall_harness::{Config, Envoy, Example, Gate, Pending, Reply, Request, Upstream, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// One rule, `api`, whose `fields` are in flow style.
fn rule(fields: &str) -> String {
    format!("load_shed: {{ rules: [{{ name: api, {fields} }}] }}")
}

async fn start(fields: &str, upstream: &Upstream) -> Envoy {
    Config::modules(&rule(fields)).upstream(upstream).live().start().await
}

async fn wait_for(envoy: &Envoy, metric: &str, value: u64) {
    envoy.wait_for_stat(&format!("seawall.load_shed.api.{metric}"), value).await;
}

/// Sends a request, and waits until it has made the queue this long.
async fn enqueue(envoy: &Envoy, request: Request, length: u64) -> Pending {
    let pending = envoy.spawn(request);
    wait_for(envoy, "queue_length", length).await;
    pending
}

/// Sends a request, and waits until the upstream has it.
async fn occupy(envoy: &Envoy, upstream: &Upstream, request: Request) -> Pending {
    let before = upstream.count();
    let pending = envoy.spawn(request);
    upstream.wait_for_count(before + 1).await;
    pending
}

fn paths(upstream: &Upstream) -> Vec<String> {
    upstream.requests().into_iter().map(|request| request.path).collect()
}

#[tokio::test]
async fn the_limit_is_exact_across_workers_and_a_burst_is_absorbed() {
    let gate = Gate::new();
    let upstream = Upstream::start(Reply::ok().after(&gate)).await;
    let envoy = start("concurrency: 5, max_queue_age: 2m", &upstream).await;

    let (tally, ()) = tokio::join!(envoy.load(600, 40, |_| Request::get("/")), async {
        wait_for(&envoy, "queue_length", 35).await;
        upstream.wait_for_in_flight(5).await;
        gate.open();
    });

    assert_eq!((tally.status(200), upstream.peak_concurrency()), (600, 5));
    wait_for(&envoy, "in_flight", 0).await;
}

#[tokio::test]
async fn requests_that_grow_too_old_never_reach_the_upstream() {
    let upstream = Upstream::start(Reply::hang()).await;
    let envoy = start("concurrency: 1, max_queue_age: 200ms, slot_timeout: 10m", &upstream).await;
    let _busy = occupy(&envoy, &upstream, Request::get("/")).await;

    let tally = envoy.load(400, 400, |_| Request::get("/")).await;
    let grpc = envoy.send(Request::grpc("/shop.Cart/Add", "x")).await;

    assert_eq!((tally.status(503), tally.reason("queue_timeout")), (400, 400));
    assert_eq!(tally.responses[0].header("retry-after"), Some("1"));
    assert_eq!((grpc.grpc_status(), grpc.reason()), (Some(14), Some("queue_timeout")));
    assert_eq!(upstream.count(), 1);
}

#[tokio::test]
async fn an_earlier_hop_s_stamp_counts_toward_the_age() {
    let upstream = Upstream::start(Reply::ok()).await;
    let envoy = start("max_queue_age: 2m, queued_since: header.x-request-start", &upstream).await;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let stamped = async |stamp: &[u8]| envoy.send(Request::get("/").header("x-request-start", stamp)).await;

    let old = now - 300;
    for stamp in [format!("t={old}.000"), format!("{old}000"), format!("t={old}000000")] {
        assert_eq!(stamped(stamp.as_bytes()).await.reason(), Some("queue_timeout"), "{stamp}");
    }
    assert_eq!(upstream.count(), 0);
    for stamp in [format!("t={now}.000").as_bytes(), format!("{}000", now + 300).as_bytes(), b"soon", b"\xC0\xA7"] {
        assert_eq!(stamped(stamp).await.status, 200);
    }
    wait_for(&envoy, "bad_stamps", 2).await;
}

#[tokio::test]
async fn priorities_hold_across_workers_and_a_full_queue_drops_the_least() {
    let document = "
        load_shed:
          trust_priority_from: { ip: [127.0.0.2/32] }
          rules:
            - name: api
              concurrency: 1
              max_queue: 4
              max_queue_age: 2m
              slot_timeout: 10m
              priorities:
                critical: { path: /pay }
                low: { header.x-prefetch: { present: true } }";
    let gate = Gate::new();
    let upstream = Upstream::start(Reply::ok().after(&gate)).await;
    let envoy = Config::modules(document).use_remote_address().upstream(&upstream).start().await;
    let prefetch = |path| Request::get(path).header("x-prefetch", "1");

    let busy = occupy(&envoy, &upstream, Request::get("/busy")).await;
    let evicted = enqueue(&envoy, prefetch("/older"), 1).await;
    let low = enqueue(&envoy, prefetch("/newer"), 2).await;
    let forged = enqueue(&envoy, Request::get("/forged").header("x-seawall-priority", "critical"), 3).await;
    let critical = enqueue(&envoy, Request::get("/pay"), 4).await;
    let trusted = envoy.source([127, 0, 0, 2]).spawn(Request::get("/trusted").header("x-seawall-priority", "high"));
    assert_eq!(evicted.response().await.reason(), Some("overloaded"));
    gate.open();
    for pending in [busy, low, forged, critical, trusted] {
        assert_eq!(pending.response().await.status, 200);
    }

    assert_eq!(paths(&upstream), ["/busy", "/pay", "/trusted", "/forged", "/newer"]);
    let requests = upstream.requests();
    let passed_on: Vec<_> = requests.iter().map(|request| request.header("x-seawall-priority")).collect();
    assert_eq!(passed_on, [None, Some("critical"), Some("high"), None, Some("low")]);
}

#[tokio::test]
async fn one_tenant_leaves_room_for_another() {
    let upstream = Upstream::with(|request| if request.path == "/hog" { Reply::hang() } else { Reply::ok() }).await;
    let envoy = start("concurrency: 4, max_queue_age: 2m, slot_timeout: 10m, key: header.x-tenant", &upstream).await;

    let _hog: Vec<_> = (0..10).map(|_| envoy.spawn(Request::get("/hog").header("x-tenant", "a"))).collect();
    wait_for(&envoy, "queue_length", 7).await;

    assert_eq!(envoy.send(Request::get("/").header("x-tenant", "b")).await.status, 200);
}

#[tokio::test]
async fn slots_survive_cancels_failures_streams_and_reloads() {
    const ONE_SLOT: &str = "concurrency: 1, max_queue_age: 2m, slot_timeout: 10m";
    let gate = Gate::new();
    let upstream = Upstream::start(Reply::hang()).await;
    let envoy = start(ONE_SLOT, &upstream).await;

    let busy = occupy(&envoy, &upstream, Request::get("/busy")).await;
    enqueue(&envoy, Request::get("/left"), 1).await.cancel();
    wait_for(&envoy, "requests.outcome.abandoned", 1).await;
    let upload = enqueue(&envoy, Request::post("/upload").body(vec![7; 5 << 20]), 1).await;
    envoy.push(&rule(&format!("{ONE_SLOT}, max_queue: 10"))).await;
    let after_reload = enqueue(&envoy, Request::get("/new"), 2).await;
    upstream.set(Reply::ok());
    busy.cancel();
    assert_eq!((upload.response().await.status, after_reload.response().await.status), (200, 200));
    assert_eq!(paths(&upstream), ["/busy", "/upload", "/new"]);
    assert_eq!(upstream.requests()[1].body.len(), 5 << 20);

    upstream.set(Reply::reset());
    assert_eq!(envoy.get("/").await.status, 503);
    upstream.set(Reply::event_stream().chunk("data: 1\n\n").wait(&gate));
    let mut events = envoy.open(Request::get("/")).await;
    assert_eq!(events.chunk().await.unwrap(), "data: 1\n\n");
    upstream.set(Reply::echo());
    let _call = envoy.open(Request::grpc("/shop.Cart/Watch", "x").wait(&gate)).await;
    upstream.set(Reply::websocket());
    let mut socket = envoy.websocket("/").await;
    socket.write_u8(7).await.unwrap();
    assert_eq!(socket.read_u8().await.unwrap(), 7);

    upstream.set(Reply::ok());
    assert_eq!(envoy.get("/").await.status, 200);
    wait_for(&envoy, "in_flight", 0).await;
}

#[tokio::test]
async fn a_request_that_is_never_answered_stops_counting() {
    let upstream = Upstream::with(|request| if request.path == "/poll" { Reply::hang() } else { Reply::ok() }).await;
    let envoy = start("concurrency: 1, max_queue_age: 2m, slot_timeout: 300ms", &upstream).await;
    let _poll = occupy(&envoy, &upstream, Request::get("/poll")).await;

    assert_eq!(envoy.get("/").await.status, 200);
}

#[tokio::test]
async fn sheds_by_order_and_by_the_upstream_s_reports() {
    let report = "TEXT cpu_utilization=0.99, mem_utilization=0.1";
    let upstream = Upstream::start(Reply::ok().header("endpoint-load-metrics", report)).await;
    let critical = "priorities: { critical: { path: /pay } }";
    let envoy = start(&format!("refuse_percent: 100, {critical}"), &upstream).await;
    let is_shed = async |request| envoy.send(request).await.reason() == Some("overloaded");
    assert!(is_shed(Request::get("/")).await && !is_shed(Request::get("/pay")).await);

    envoy.push(&rule(&format!("max_cpu_percent: 50, {critical}"))).await;
    eventually("the CPU report sheds", async || is_shed(Request::get("/")).await).await;
    assert!(!is_shed(Request::get("/pay")).await);

    upstream.set(Reply::ok().header("endpoint-load-metrics", "TEXT cpu_utilization=0.1, mem_utilization=0.99"));
    envoy.push("load_shed: { rules: [{ name: memory, max_memory_percent: 50 }] }").await;
    eventually("the memory report sheds", async || is_shed(Request::get("/")).await).await;

    // cpu_utilization: 0.5, as gRPC servers send it.
    upstream.set(Reply::grpc(0, "x").trailer("endpoint-load-metrics-bin", "CQAAAAAAAOA/"));
    envoy.push("load_shed: { rules: [{ name: grpc, max_cpu_percent: 20 }] }").await;
    eventually("the trailer sheds", async || is_shed(Request::grpc("/shop.Cart/Add", "x")).await).await;
}

#[tokio::test]
async fn auto_lets_a_burst_through_to_a_healthy_service() {
    let gate = Gate::new();
    let upstream = Upstream::start(Reply::ok()).await;
    let envoy = start("max_queue_age: 8s", &upstream).await;
    assert_eq!(envoy.load(40, 1, |_| Request::get("/")).await.status(200), 40);

    upstream.set(Reply::ok().after(&gate));
    let (tally, ()) = tokio::join!(envoy.load(60, 60, |_| Request::get("/")), async {
        upstream.wait_for_in_flight(60).await;
        gate.open();
    });

    assert_eq!(tally.status(200), 60);
}

#[tokio::test]
async fn auto_finds_a_limit_for_an_overloaded_service() {
    let slots = std::sync::Arc::new(tokio::sync::Semaphore::new(2));
    let upstream = Upstream::with_async(move |_| {
        let slots = slots.clone();
        async move {
            let _slot = slots.acquire().await;
            tokio::time::sleep(Duration::from_millis(50)).await;
            Reply::ok()
        }
    })
    .await;
    let envoy = start("max_queue_age: 200ms", &upstream).await;
    assert_eq!(envoy.load(20, 1, |_| Request::get("/")).await.status(200), 20);

    eventually("the excess is refused", async || {
        envoy.load(120, 60, |_| Request::post("/").body("x")).await.reason("queue_timeout") > 0
            && (1..30).contains(&envoy.stat("seawall.load_shed.api.concurrency_limit").await)
    })
    .await;
    eventually("the limit is lifted", async || {
        envoy.get("/").await.status == 200 && envoy.stat("seawall.load_shed.api.concurrency_limit").await == 0
    })
    .await;
}

#[tokio::test]
async fn the_overflow_example_sends_the_excess_to_the_spare_cluster() {
    let (main, spare) = (Upstream::start(Reply::hang()).await, Upstream::start(Reply::ok().body("spare")).await);
    let example = Example::new("load-shed-overflow.yaml").replace("concurrency: 64", "concurrency: 1");
    let envoy = example.upstream(8080, &main).upstream(8081, &spare).start().await;

    let _forged = occupy(&envoy, &main, Request::get("/").header("x-overflow", "spare")).await;

    assert_eq!(envoy.get("/").await.text(), "spare");
    assert_eq!((main.count(), spare.count()), (1, 1));
}

#[tokio::test]
async fn the_example_serves_and_passes_priorities_on() {
    let upstream = Upstream::start(Reply::ok()).await;
    let envoy = Example::new("load-shed.yaml").upstream(8080, &upstream).start().await;

    assert_eq!(envoy.get("/pay/now").await.status, 200);
    assert_eq!(upstream.last().header("x-seawall-priority"), Some("critical"));
    assert_eq!(envoy.get("/reports/1").await.status, 200);
    envoy.wait_for_stat("seawall.load_shed.reports.requests.outcome.admitted", 1).await;
}
