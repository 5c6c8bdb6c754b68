use seawall_core::UnixTime;
use seawall_core::host::Property;
use seawall_sim::Response;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn begun(request: Request, at: UnixTime) -> Request {
    request.property(Property::RequestTime, at.as_nanos().to_le_bytes())
}

#[test]
fn the_shortest_valid_header_wins() {
    let proxy = start(json!({ "timeout": "2s" }));
    let cases: [(&[(&str, &str)], u64); 16] = [
        (&[], 2000),
        (&[("x-request-timeout-ms", "250")], 250),
        (&[("x-request-timeout-ms", "9000")], 2000),
        (&[("x-request-timeout-ms", "99999999999999999999999999")], 2000),
        (&[("x-request-timeout-ms", "9000"), ("x-request-timeout-ms", "300")], 300),
        (&[("x-request-timeout-ms", "9000, soon,400")], 400),
        (&[("x-request-timeout-ms", "700"), ("grpc-timeout", "500m")], 500),
        (&[("grpc-timeout", "1S")], 1000),
        (&[("grpc-timeout", "1500u")], 1),
        (&[("grpc-timeout", "99999999n")], 99),
        (&[("grpc-timeout", "1M")], 2000),
        (&[("grpc-timeout", "99999999H")], 2000),
        (&[("x-envoy-upstream-rq-timeout-ms", "0")], 2000),
        (&[("x-envoy-upstream-rq-timeout-ms", "600")], 600),
        (&[("x-envoy-expected-rq-timeout-ms", "800")], 800),
        (&[("x-envoy-upstream-stream-duration-ms", "900")], 900),
    ];
    for (headers, expected) in cases {
        let request = headers.iter().fold(Request::get("/"), |request, (name, value)| request.header(name, value));
        let call = proxy.send(request);
        assert_eq!(told(&call), expected, "{headers:?}");
        assert_eq!(call.request().headers.get_all("x-request-timeout-ms").count(), 1);
        assert_eq!(call.sent("x-envoy-expected-rq-timeout-ms"), None);
    }
}

#[test]
fn a_negative_or_malformed_budget_is_ignored() {
    let proxy = start(json!({ "timeout": "2s" }));
    for value in [&b"-5"[..], b"-5m", b"", b"m", b"+5", b"1.5", b"1.5S", b"5ms", b"5s", b"1e2", b"5 m", b"\xC0\xA7"] {
        let call = proxy.send(Request::get("/").header("x-request-timeout-ms", value).header("grpc-timeout", value));
        assert_eq!((told(&call), call.sent("grpc-timeout").as_deref()), (2000, Some("2000m")), "{value:?}");
    }
}

#[test]
fn time_spent_and_the_reserve_come_off() {
    for (reserve, expected) in [("0s", 150), ("20ms", 130)] {
        let proxy = start(json!({ "timeout": "2s", "reserve": reserve }));
        assert_eq!(told(&proxy.send(begun(asking(250), proxy.unix_time() - ms(100)))), expected);
    }
}

#[test]
fn a_start_in_the_future_adds_no_time() {
    let proxy = start(json!({ "timeout": "2s" }));
    assert_eq!(told(&proxy.send(begun(Request::get("/"), proxy.unix_time() + ms(5000)))), 2000);
}

#[test]
fn a_spent_request_never_reaches_the_upstream() {
    let proxy = start(json!({ "timeout": "2s" }));
    let ago = |micros: u64| proxy.unix_time() - Duration::from_nanos(micros * 1000);
    let spent = [
        asking(0),
        Request::grpc("/a.B/C").header("grpc-timeout", "400u"),
        begun(asking(250), ago(249_600)),
        begun(Request::get("/"), ago(3_000_000)),
    ];
    for request in spent {
        let call = proxy.send(request);
        assert_eq!((call.left_at(), call.response().unwrap().reason()), (None, Some("deadline_exceeded")));
    }
    assert_eq!((outcome(&proxy, "deadline_exceeded"), outcome(&proxy, "passed")), (4, 0));
}

#[test]
fn the_routers_timeout_becomes_our_reply() {
    let proxy = start(json!({ "timeout": "2s" }));
    let response = proxy.call(Request::get("/"), Response::timeout().header("content-length", "24"));
    assert_eq!((response.status(), response.reason()), (504, Some("deadline_exceeded")));
    assert_eq!(serde_json::from_slice::<Value>(&response.body).unwrap()["status"], 504);
    assert_eq!(response.text("content-length"), Some(&*response.body.len().to_string()));
    assert_eq!((outcome(&proxy, "deadline_exceeded"), outcome(&proxy, "passed")), (1, 0));
}

#[test]
fn other_errors_pass_untouched() {
    let proxy = start(json!({ "timeout": "2s" }));
    let per_try = Response { details: "upstream_per_try_timeout".into(), ..Response::timeout() };
    for request in [Request::get("/"), asking(100)] {
        for error in [Response::new(504).body("theirs"), Response::connection_refused()] {
            let response = proxy.call(request.clone(), error.clone());
            assert_eq!((response.reason(), &response.body), (None, &error.body));
        }
    }
    assert_eq!(proxy.call(Request::get("/"), per_try).reason(), None);
    assert_eq!(outcome(&proxy, "passed"), 5);
}

#[test]
fn an_upload_that_never_ends_is_answered() {
    let proxy = start(json!({ "timeout": "2s" }));
    let call = proxy.send(Request { has_body: true, ..Request::new("POST", "/") });
    proxy.advance(ms(2000));
    assert!(call.is_upstream(), "the router goes first");
    proxy.advance(ms(25));
    assert_eq!(call.response().unwrap().reason(), Some("deadline_exceeded"));
    assert_eq!(proxy.next_tick(), None);
}

#[test]
fn a_response_that_has_begun_is_left_to_the_router() {
    let proxy = start(json!({ "timeout": "2s" }));
    let call = proxy.send(asking(100));
    call.respond_headers(Response::new(200));
    proxy.advance(ms(110));
    call.end(None);
    assert_eq!((call.response().unwrap().status(), outcome(&proxy, "passed")), (200, 1));
}

#[test]
fn a_stream_ran_out_only_if_a_timer_of_the_router_ended_it() {
    let (route_timeout, stream_duration, protocol_error) = (0x4, 0x8_0000, 0x80_0000);
    for (flags, exceeded) in [(route_timeout, 1), (stream_duration, 1), (protocol_error, 0)] {
        let proxy = start(json!({ "timeout": "100ms" }));
        let call = proxy.send(Request::get("/"));
        call.respond_headers(Response { flags, ..Response::new(200) });
        proxy.advance(ms(100));
        call.cut_off();
        assert_eq!(outcome(&proxy, "deadline_exceeded"), exceeded, "{flags:#x}");
    }
}

#[test]
fn a_shadow_rule_only_counts() {
    let proxy = start(json!({ "timeout": "100ms", "mode": "shadow" }));
    for (request, takes) in [(asking(0), 0), (asking(900), 150), (asking(900), 50)] {
        let call = proxy.send(request.clone());
        assert_eq!(call.request().headers.iter().collect::<Vec<_>>(), request.headers.iter().collect::<Vec<_>>());
        proxy.advance(ms(takes));
        call.respond(Response::new(200));
        assert_eq!(call.response().unwrap().status(), 200);
    }
    let counted = |name| proxy.metric(&format!("deadline.api.shadow_requests.outcome.{name}"));
    assert_eq!((counted("deadline_exceeded"), counted("passed")), (2, 1));
}

#[test]
fn a_rule_without_a_timeout_leaves_the_routes_alone() {
    let call = start(json!({ "retry_budget": {} })).send(asking(60_000));
    assert_eq!((told(&call), call.sent("x-envoy-upstream-rq-timeout-ms")), (60_000, None));
}

#[test]
fn the_healthy_path_makes_few_hostcalls() {
    let proxy = Proxy::start(FILTERS, document(json!({ "timeout": "2s" })), 1);
    proxy.call(Request::get("/"), Response::new(200));
    proxy.take_hostcalls();
    proxy.call(Request::get("/"), Response::new(200).body("ok"));
    let calls = proxy.take_hostcalls();
    assert_eq!(calls.values().sum::<u64>(), 11, "{calls:?}");
}

#[test]
fn the_usual_time_that_a_caller_can_cut_short_is_without_the_reserve() {
    let proxy = start(json!({ "timeout": "2s", "reserve": "1s" }));
    let router_waits_longer = |millis| {
        let call = proxy.send(asking(millis));
        call.sent("x-envoy-upstream-rq-timeout-ms").unwrap().parse::<u64>().unwrap() > told(&call)
    };
    assert_eq!([1_400, 1_600].map(router_waits_longer), [true, false]);
}
