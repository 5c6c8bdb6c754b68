//! The module alone.

use std::time::Duration;

use seawall_harness::{Config, Envoy, Gate, PATIENCE, Reply, Request, Upstream, eventually};
use tokio::time::timeout;

use crate::{asking, assert_exceeded, assert_grpc_exceeded, told};

const DOCUMENT: &str = "
    deadline:
      rules:
        - { name: long, match: { path: { prefix: /long } }, timeout: 1h, reserve: 100ms }
        - { name: short, match: { path: { prefix: /short } }, timeout: 300ms }
        - name: custom
          match: { path: { prefix: /custom } }
          timeout: 300ms
          reply: { status: 503, headers: { x-why: slow }, body: Try later. }
        - { name: adaptive, match: { path: { prefix: /adaptive } }, timeout: 1h, adaptive: { floor: 10m } }
        - { name: retries, retry_budget: { percent: 20, min_retries: 3, window: 1h } }";

const HOUR: u64 = 3_600_000;

const CORS: &str =
    "{ name: cors, typed_config: { '@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors } }";
const CORS_POLICY: &str = "
    typed_per_filter_config:
      cors:
        '@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy
        allow_origin_string_match: [{ exact: 'https://shop.test' }]";

/// Makes every caller internal, so that Envoy leaves its `x-envoy-*` headers in place.
const TRUST_LOOPBACK: &str = "
    use_remote_address: true
    internal_address_config: { cidr_ranges: [{ address_prefix: 127.0.0.0, prefix_len: 8 }] }";

/// The last segment of the path says what it does.
async fn upstream() -> Upstream {
    Upstream::with(|request| match request.path.rsplit('/').next().unwrap_or_default() {
        "hang" => Reply::hang(),
        "fail" => Reply::status(503),
        "slow" => Reply::ok().delay(Duration::from_millis(200)),
        "events" => Reply::event_stream().chunk("data: 1\n\n").pause(PATIENCE * 2),
        "echo" => Reply::echo(),
        "socket" => Reply::websocket(),
        _ => Reply::ok().body("ok"),
    })
    .await
}

async fn outcomes(envoy: &Envoy, rule: &str, outcome: &str, count: u64) {
    envoy.wait_for_stat(&format!("seawall.deadline.{rule}.requests.outcome.{outcome}"), count).await;
}

#[tokio::test]
async fn the_upstream_is_told_what_is_left() {
    let upstream = upstream().await;
    let config = Config::modules(DOCUMENT).upstream(&upstream).connection_manager(TRUST_LOOPBACK);
    let tight_route = "{ match: { path: /long/slow }, route: { cluster: upstream, timeout: 0.05s } }";
    let envoy = config.route(tight_route).route_timeout("0s").start().await;

    type Header = (&'static str, &'static [u8]);
    let cases: [(&[Header], u64); 8] = [
        (&[], HOUR),
        (&[("x-request-timeout-ms", b"600000")], 600_000),
        (&[("x-request-timeout-ms", b"900000"), ("x-request-timeout-ms", b"600000")], 600_000),
        (&[("x-request-timeout-ms", b"-5"), ("grpc-timeout", b"\xC0\xA7")], HOUR),
        (&[("x-request-timeout-ms", b"99999999999"), ("grpc-timeout", b"99999999H")], HOUR),
        (&[("grpc-timeout", b"20M"), ("grpc-timeout", b"10M")], 600_000),
        (&[("x-envoy-upstream-rq-timeout-ms", b"0"), ("x-envoy-upstream-rq-timeout-ms", b"600000")], 600_000),
        (&[("x-envoy-expected-rq-timeout-ms", b"99999999")], HOUR),
    ];
    for (headers, budget) in cases {
        let request = headers.iter().fold(Request::get("/long"), |request, (name, value)| request.header(name, value));
        assert_eq!(envoy.send(request).await.status, 200);
        let received = upstream.last();
        assert!((budget - 60_000..=budget - 100).contains(&told(&received)), "{headers:?}: {received:?}");
        assert_eq!(received.headers.get_all("x-request-timeout-ms").iter().count(), 1);
        assert_eq!(received.header("x-envoy-upstream-rq-timeout-ms"), None);
    }

    envoy.send(Request::grpc("/long/Call", "hi")).await;
    assert_eq!(upstream.last().header("grpc-timeout"), Some(&*format!("{}m", told(&upstream.last()))));

    // The reserve alone uses these up.
    let before = upstream.count();
    assert_exceeded(&envoy.send(asking("/long", 100)).await);
    assert_grpc_exceeded(&envoy.send(Request::grpc("/long/Call", "hi").header("grpc-timeout", "400u")).await);
    assert_eq!(upstream.count(), before);
    outcomes(&envoy, "long", "deadline_exceeded", 2).await;

    assert_eq!(envoy.get("/long/slow").await.status, 200, "the rule's timeout replaces the route's");
    let large = vec![7; 5 << 20];
    assert_eq!(envoy.send(Request::post("/long/echo").body(large.clone())).await.body, large);

    envoy.get("/adaptive").await;
    assert!(told(&upstream.last()) > HOUR - 60_000);
    eventually("the timeout falls to its floor", async || {
        envoy.load(40, 4, |_| Request::get("/adaptive")).await;
        (540_000..=600_000).contains(&told(&upstream.last()))
    })
    .await;

    let before = upstream.count();
    let mut connection = envoy.connect().await;
    for attempt in (1..=4).cycle().take(400) {
        let response =
            connection.send(Request::get("/fail").header("x-envoy-attempt-count", attempt.to_string())).await;
        assert!(response.reason().is_none_or(|reason| reason == "retry_budget" && attempt > 1), "{response:?}");
    }
    assert_eq!(upstream.count() - before, 123);
    let retry = envoy.send(Request::grpc("/a.B/C", "hi").header("grpc-previous-rpc-attempts", "1")).await;
    assert_eq!((retry.grpc_status(), retry.reason()), (Some(14), Some("retry_budget")));
}

#[tokio::test]
async fn nothing_outlasts_the_deadline() {
    let upstream = upstream().await;
    let config = Config::modules(DOCUMENT).upstream(&upstream).connection_manager(TRUST_LOOPBACK);
    let envoy = config.filter_before(CORS).virtual_host(CORS_POLICY).route_timeout("0s").start().await;

    let from_page = |request: Request| request.header("origin", "https://shop.test");
    for request in [Request::get("/short/hang"), Request::post("/short/hang").body("x"), asking("/long/hang", 300)] {
        let response = envoy.send(from_page(request)).await;
        assert_exceeded(&response);
        assert_eq!(response.header("access-control-allow-origin"), Some("https://shop.test"));
    }
    assert_grpc_exceeded(&envoy.send(Request::grpc("/short/hang", "hi")).await);
    let head = envoy.send(Request::new("HEAD", "/short/hang")).await;
    assert_eq!((head.status, head.reason()), (504, Some("deadline_exceeded")));
    outcomes(&envoy, "short", "deadline_exceeded", 4).await;

    let custom = envoy.get("/custom/hang").await;
    assert_eq!((custom.status, custom.header("x-why"), &*custom.text()), (503, Some("slow"), "Try later."));

    let ways_to_stall = [
        Request::get("/short/hang").header("x-envoy-upstream-rq-timeout-ms", "0"),
        Request::get("/short/hang").header("x-envoy-upstream-rq-timeout-ms", "99999999"),
        Request::get("/short/hang").header("x-envoy-upstream-rq-per-try-timeout-ms", "99999999"),
        Request::get("/short/hang").header("x-envoy-upstream-rq-timeout-alt-response", "1"),
        Request::post("/short/hang").header("x-envoy-upstream-stream-duration-ms", "0").chunk("x").wait(&Gate::new()),
    ];
    for pending in ways_to_stall.map(|request| envoy.http2().spawn(request)) {
        assert_exceeded(&pending.response().await);
    }
    upstream.wait_for_in_flight(0).await;

    // On a busy machine the deadline may pass before a response begins, so each is tried again.
    let open_ended = || Request::post("/short/echo").chunk("x").pause(PATIENCE * 2);
    let streams: [&dyn Fn() -> Request; 2] = [&|| Request::get("/short/events"), &open_ended];
    for request in streams {
        eventually("a stream is cut off", async || {
            matches!(timeout(PATIENCE / 2, envoy.http2().try_send(request())).await, Ok(Err(_)))
        })
        .await;
    }
    assert_eq!(envoy.stat("seawall.deadline.short.requests.outcome.passed").await, 0, "each ran out of time");
    let socket_until_closed = async |rule: &str| {
        let headers = "host: example.test\r\nconnection: upgrade\r\nupgrade: websocket";
        envoy.raw(format!("GET /{rule}/socket HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).await
    };
    assert!(timeout(Duration::from_millis(500), socket_until_closed("long")).await.is_err(), "it closed by itself");
    eventually("a WebSocket is closed", async || {
        timeout(PATIENCE / 6, socket_until_closed("short")).await.is_ok_and(|got| got.starts_with("HTTP/1.1 101"))
    })
    .await;
}

#[tokio::test]
async fn an_impatient_caller_is_answered_ahead_of_the_router() {
    let upstream = upstream().await;
    let envoy = Config::modules(DOCUMENT).upstream(&upstream).workers(1).start().await;
    let mut calls = 0;
    eventually("a call reaches the upstream and the router counts no timeout", async || {
        let (reached, timeouts) = (upstream.count(), envoy.stat("cluster.upstream.upstream_rq_timeout").await);
        assert_exceeded(&envoy.send(asking("/long/hang", 200)).await);
        calls += 1;
        upstream.count() > reached && envoy.stat("cluster.upstream.upstream_rq_timeout").await == timeouts
    })
    .await;
    outcomes(&envoy, "long", "deadline_exceeded", calls).await;
}
