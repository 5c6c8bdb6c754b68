//! The circuit-breaker module in real Envoy, with four workers.

use std::time::Duration;

use seawall_harness::{Config, Envoy, Example, Gate, Reply, Request, Upstream, eventually};

const CLOSED: u64 = 0;
const HALF_OPEN: u64 = 1;
const OPEN: u64 = 2;
const THROTTLING: u64 = 3;

/// Each rule takes the paths under its name. `fields` are in flow style.
fn document(rules: &[(&str, &str)]) -> String {
    let rule = |(name, fields): &(&str, &str)| {
        format!("{{ name: {name}, match: {{ path: {{ prefix: /{name} }} }}, {fields} }}")
    };
    format!("circuit_breaker: {{ rules: [{}] }}", rules.iter().map(rule).collect::<Vec<_>>().join(", "))
}

/// Does as the path's last segment says.
async fn obedient_upstream() -> Upstream {
    let upstream = Upstream::with(|request| match request.path.rsplit('/').next().unwrap() {
        "hang" => Reply::hang(),
        "reset" => Reply::reset(),
        "cut" => Reply::ok().chunk("part").pause(Duration::from_millis(100)).cut_off(),
        "slow" => Reply::ok().delay(Duration::from_millis(150)),
        "events" => Reply::event_stream().chunk("data: 1\n\n").wait(&Gate::new()),
        "socket" => Reply::websocket(),
        "shed" => Reply::status(503).header("x-seawall-reason", "overloaded"),
        "grpc5" => Reply::grpc(5, "message"),
        "grpc14" => Reply::grpc(14, "message"),
        "only14" => Reply::grpc_trailers_only(14),
        // Without a body, a call is counted before its caller sees the answer.
        status => Reply::status(status.parse().unwrap()),
    });
    upstream.await
}

async fn stat(envoy: &Envoy, rule: &str, metric: &str) -> u64 {
    envoy.stat(&format!("seawall.circuit_breaker.{rule}.{metric}")).await
}

async fn wait_for_state(envoy: &Envoy, rule: &str, state: u64) {
    envoy.wait_for_stat(&format!("seawall.circuit_breaker.{rule}.state"), state).await;
}

/// Every call must reach the upstream.
async fn play(envoy: &Envoy, rule: &str, statuses: &[u16]) {
    for status in statuses {
        let response = envoy.get(&format!("/{rule}/{status}")).await;
        assert_eq!((response.status, response.reason()), (*status, None), "{rule}");
    }
}

async fn is_refused(envoy: &Envoy, rule: &str) -> bool {
    envoy.get(&format!("/{rule}/200")).await.reason() == Some("circuit_open")
}

/// Leaves once the upstream has had the request for `patience`.
async fn abandon(envoy: &Envoy, upstream: &Upstream, request: Request, patience: Duration) {
    let before = upstream.count();
    let pending = envoy.spawn(request);
    upstream.wait_for_count(before + 1).await;
    tokio::time::sleep(patience).await;
    pending.cancel();
    upstream.wait_for_in_flight(0).await;
}

#[tokio::test]
async fn triggers_are_exact_across_workers_and_state_outlives_a_reload() {
    let upstream = obedient_upstream().await;
    let rules = [
        ("rate", "min_requests: 5, window: 1h, open_for: 1h"),
        ("run", "consecutive_failures: 3, open_for: 1h"),
        ("count", "failure_count: 2, window_calls: 3, open_for: 1h"),
        ("slow", "slow_percent: 100, slow_after: 100ms, min_requests: 1, open_for: 1h"),
        ("throttled", "throttle: {}, window: 1h"),
    ];
    let envoy = Config::modules(&document(&rules)).upstream(&upstream).live().start().await;

    play(&envoy, "rate", &[500, 500, 500, 200, 200]).await;
    play(&envoy, "run", &[200, 500, 200, 500, 500, 500]).await;
    play(&envoy, "count", &[500, 200, 200, 500, 200, 500]).await;
    envoy.get("/slow/slow").await;
    for rule in ["rate", "run", "count", "slow"] {
        assert!(is_refused(&envoy, rule).await, "{rule}");
    }
    let refusal = envoy.send(Request::get("/run/200").header("x-odd", b"\xC0\xA7")).await;
    assert_eq!((refusal.status, refusal.header("retry-after").is_some()), (503, true));
    assert_eq!(envoy.send(Request::grpc("/run/200", "")).await.grpc_status(), Some(14));
    envoy.wait_for_log("is open for 1h: 3 of 5 calls failed").await;

    let throttled = envoy.load(300, 4, |_| Request::get("/throttled/shed")).await;
    assert!((20..100).contains(&throttled.reason("overloaded")), "{}", throttled.reason("overloaded"));
    wait_for_state(&envoy, "throttled", THROTTLING).await;

    envoy.push(&document(&[rules[0], ("run", "force: closed"), ("forced", "force: open")])).await;
    for (rule, state) in [("rate", OPEN), ("run", CLOSED), ("forced", OPEN), ("count", CLOSED)] {
        wait_for_state(&envoy, rule, state).await;
        assert_eq!(is_refused(&envoy, rule).await, state == OPEN, "{rule}");
    }
    assert_eq!(envoy.log().matches("circuit_breaker.rate ").count(), 1);
}

#[tokio::test]
async fn each_kind_of_failure_opens_it() {
    let upstream = obedient_upstream().await;
    let down = obedient_upstream().await;
    down.stop().await;
    let once = "consecutive_failures: 1, open_for: 1h, hang_after: 1h";
    let mut rules =
        ["reset", "cut", "timeout", "down", "trailers", "only", "grpcdown"].map(|name| (name, once)).to_vec();
    rules.push(("hang", "consecutive_failures: 1, open_for: 1h, hang_after: 50ms"));
    rules.push(("posted", "consecutive_failures: 1, open_for: 1h, hang_after: 50ms"));
    let envoy = Config::modules(&document(&rules))
        .upstream(&upstream)
        .cluster("down", &down)
        .route("{ match: { prefix: /down }, route: { cluster: down } }")
        .route("{ match: { prefix: /grpcdown }, route: { cluster: down } }")
        .cluster("hurried", &upstream)
        .route("{ match: { prefix: /timeout }, route: { cluster: hurried, timeout: 0.05s } }")
        .start()
        .await;

    let patience = Duration::from_millis(200);
    abandon(&envoy, &upstream, Request::get("/hang/hang"), patience).await;
    abandon(&envoy, &upstream, Request::post("/posted/hang").body("whole"), patience).await;
    for path in ["/reset/reset", "/cut/cut", "/timeout/hang", "/down/200"] {
        let _ = envoy.try_send(Request::get(path)).await;
    }
    assert_eq!(envoy.send(Request::grpc("/trailers/grpc5", "")).await.grpc_status(), Some(5));
    assert_eq!(stat(&envoy, "trailers", "state").await, CLOSED);
    for path in ["/trailers/grpc14", "/only/only14", "/grpcdown/200"] {
        assert_eq!(envoy.send(Request::grpc(path, "")).await.grpc_status(), Some(14));
    }
    for (rule, _) in rules {
        wait_for_state(&envoy, rule, OPEN).await;
    }
}

#[tokio::test]
async fn nothing_that_a_caller_sends_opens_it() {
    let upstream = obedient_upstream().await;
    let rules =
        [("api", "consecutive_failures: 1, hang_after: 1h"), ("upload", "consecutive_failures: 1, hang_after: 50ms")];
    let envoy = Config::modules(&document(&rules))
        .upstream(&upstream)
        .use_remote_address()
        .connection_manager("internal_address_config: { cidr_ranges: [{ address_prefix: 127.0.0.0, prefix_len: 8 }] }")
        .route_action("{ timeout: 600s, max_stream_duration: { grpc_timeout_header_max: 0s } }")
        .start()
        .await;

    for header in [
        "x-envoy-upstream-rq-timeout-ms",
        "x-envoy-upstream-rq-per-try-timeout-ms",
        "x-envoy-upstream-stream-duration-ms",
    ] {
        let status = envoy.send(Request::get("/api/hang").header(header, "50")).await.status;
        assert!(matches!(status, 408 | 504), "{header}: {status}");
    }
    let expired = envoy.send(Request::grpc("/api/hang", "").header("grpc-timeout", "50m")).await;
    assert_eq!((expired.grpc_status(), expired.reason()), (Some(4), None));
    play(&envoy, "api", &[404, 501]).await;
    assert_eq!(envoy.get("/api/shed").await.reason(), Some("overloaded"));
    upstream.wait_for_in_flight(0).await;

    abandon(&envoy, &upstream, Request::get("/api/left/hang"), Duration::ZERO).await;
    let unfinished = Request::post("/upload/200").chunk("part").wait(&Gate::new());
    abandon(&envoy, &upstream, unfinished, Duration::from_millis(200)).await;
    envoy.wait_for_access("/api/left/hang").await;
    envoy.wait_for_access("/upload/200").await;
    for (rule, _) in rules {
        assert_eq!((stat(&envoy, rule, "failures").await, is_refused(&envoy, rule).await), (0, false), "{rule}");
    }
}

#[tokio::test]
async fn probes_are_exact_and_give_their_places_back() {
    let gate = Gate::new();
    let upstream = obedient_upstream().await;
    let held = Upstream::start(Reply::status(500)).await;
    let quick = "consecutive_failures: 1, open_for: 1ms, probes: 1, hang_after: 100ms";
    let rules = [
        ("exact", "consecutive_failures: 1, open_for: 1ms, probes: 2, hang_after: 1h"),
        ("back", "consecutive_failures: 1, open_for: 1ms, probes: 1, hang_after: 1h"),
        ("hung", quick),
        ("events", quick),
        ("socket", quick),
    ];
    let deny = r#"
        name: rbac
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
          rules:
            action: DENY
            policies: { deny: { permissions: [{ header: { name: x-deny, present_match: true } }], principals: [{ any: true }] } }"#;
    let envoy = Config::modules(&document(&rules))
        .filter_after(deny)
        .upstream(&upstream)
        .route_timeout("0s")
        .cluster("held", &held)
        .route("{ match: { prefix: /exact }, route: { cluster: held, timeout: 0s } }")
        .start()
        .await;
    for (rule, _) in rules {
        play(&envoy, rule, &[500]).await;
    }
    // Outlasts `open_for`.
    tokio::time::sleep(Duration::from_millis(5)).await;

    held.set(Reply::ok().after(&gate));
    let (crowd, ()) = tokio::join!(envoy.load(50, 50, |_| Request::get("/exact")), async {
        envoy.wait_for_stat("seawall.circuit_breaker.exact.requests.outcome.circuit_open", 48).await;
        gate.open();
    });
    assert_eq!((crowd.status(200), held.count()), (2, 1 + 2));
    wait_for_state(&envoy, "exact", CLOSED).await;

    assert_eq!(envoy.send(Request::get("/back/200").header("x-deny", "1")).await.status, 403);
    abandon(&envoy, &upstream, Request::get("/back/hang"), Duration::ZERO).await;
    assert_eq!(stat(&envoy, "back", "state").await, HALF_OPEN);
    let before = upstream.count();
    let _hung = envoy.spawn(Request::get("/hung/hang"));
    upstream.wait_for_count(before + 1).await;
    for rule in ["back", "hung"] {
        eventually("a new probe passes", async || !is_refused(&envoy, rule).await).await;
    }

    let mut events = envoy.open(Request::get("/events/events")).await;
    assert!(events.chunk().await.is_some());
    let _socket = envoy.websocket("/socket/socket").await;
    for (rule, _) in rules {
        wait_for_state(&envoy, rule, CLOSED).await;
    }
}

#[tokio::test]
async fn it_tells_lanes_apart_and_whose_deadline_passed() {
    let upstream = obedient_upstream().await;
    let once = "consecutive_failures: 1, open_for: 1h, hang_after: 1h";
    let document = format!(
        "canary: {{ rules: [{{ name: staff, lane: canary, match: {{ header.x-staff: {{ present: true }} }} }}] }}\n\
         deadline: {{ rules: [{{ name: short, match: {{ path: {{ prefix: /short }} }}, timeout: 200ms }}, {{ name: long, timeout: 10m }}] }}\n\
         {}",
        document(&[("lanes", once), ("short", once), ("long", once)])
    );
    for config in [Config::modules(&document), Config::bundle(&document)] {
        let envoy = config.upstream(&upstream).start().await;
        let staff = |path| Request::get(path).header("x-staff", "1");
        assert_eq!(envoy.send(staff("/lanes/500")).await.status, 500);
        assert_eq!(envoy.send(staff("/lanes/200")).await.reason(), Some("circuit_open"));
        play(&envoy, "lanes", &[200]).await;

        let hurried = envoy.send(Request::get("/long/hang").header("x-request-timeout-ms", "50")).await;
        assert_eq!((hurried.status, is_refused(&envoy, "long").await), (504, false));
        eventually("the rule's own timeout opens it", async || envoy.get("/short/hang").await.status == 503).await;
    }
}

#[tokio::test]
async fn the_fail_over_example_moves_traffic_and_no_caller_can() {
    let service = Upstream::start(Reply::status(500)).await;
    let backup = Upstream::start(Reply::ok().body("backup")).await;
    let example = Example::new("circuit-breaker-fail-over.yaml").replace("open_for: 5s", "open_for: 200ms");
    let envoy =
        example.replace("timeout: 2s", "timeout: 60s").upstream(8080, &service).upstream(8081, &backup).start().await;
    let forged = || Request::get("/").header("x-fail-over", "backup");

    assert_eq!((envoy.send(forged()).await.status, backup.count()), (500, 0));
    play(&envoy, "api", &[500; 5]).await;
    eventually("the backup answers", async || envoy.get("/").await.text() == "backup").await;
    assert_eq!(backup.last().header("x-fail-over"), None);
    assert_eq!(envoy.send(forged()).await.reason(), Some("circuit_open"));

    service.set(Reply::ok());
    let has_closed = async || envoy.get("/").await.status == 200 && stat(&envoy, "api", "state").await == CLOSED;
    eventually("it closes", has_closed).await;
    let diverted = backup.count();
    assert_eq!((envoy.load(20, 4, |_| forged()).await.status(200), backup.count()), (20, diverted));
}

#[tokio::test]
async fn the_example_protects_each_kind_of_path() {
    let service = Upstream::start(Reply::status(500)).await;
    let envoy = Example::new("circuit-breaker.yaml").upstream(8080, &service).start().await;
    for path in ["/suggestions", "/reports", "/"] {
        eventually("it refuses", async || envoy.load(25, 1, |_| Request::get(path)).await.reason("circuit_open") > 0)
            .await;
    }
    eventually("it gives the reply", async || envoy.get("/suggestions").await.text() == "[]").await;
}

#[tokio::test]
async fn the_open_time_backs_off_and_traffic_returns_gradually() {
    let upstream = obedient_upstream().await;
    let rules = [
        ("longer", "consecutive_failures: 1, open_for: 1s, max_open_for: 1h, probes: 1"),
        ("gradual", "consecutive_failures: 1, open_for: 1ms, probes: 1, ramp_up: 1h"),
    ];
    let envoy = Config::modules(&document(&rules)).upstream(&upstream).start().await;
    for _ in 0..3 {
        eventually("a call fails", async || envoy.get("/longer/500").await.status == 500).await;
    }
    // Four seconds, less up to a quarter.
    let wait: u64 = envoy.get("/longer/200").await.header("retry-after").unwrap().parse().unwrap();
    assert!(wait >= 2, "{wait}");

    play(&envoy, "gradual", &[500]).await;
    eventually("a probe passes", async || !is_refused(&envoy, "gradual").await).await;
    let passed = envoy.load(500, 4, |_| Request::get("/gradual/200")).await.status(200);
    assert!((15..=110).contains(&passed), "{passed}");
}
