//! What each lane's metrics count, and what they cost.

#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn counts(proxy: &Proxy, lane: &str) -> [i64; 3] {
    ["requests", "latency_ms", "errors"].map(|metric| proxy.metric(&format!("canary._.lane_{metric}.lane.{lane}")))
}

#[test]
fn an_error_is_a_fault_of_the_server() {
    let trailers_only = Response::new(200).header("content-type", "application/grpc").header("grpc-status", "14");
    for (response, expected) in [
        (Response::new(200).body("ok"), [1, 1, 0]),
        (Response::new(404), [1, 1, 0]),
        (Response::new(500), [1, 1, 1]),
        (Response::timeout(), [1, 1, 1]),
        (Response::grpc(5), [1, 1, 0]),
        (Response::grpc(14), [1, 1, 1]),
        (trailers_only, [1, 1, 1]),
        (Response::new(503).header("x-seawall-reason", "overloaded"), [1, 0, 0]),
    ] {
        let proxy = with_rules(json!([rule(json!({}))]));
        proxy.call(user("ada"), response.clone());
        assert_eq!([counts(&proxy, "canary"), counts(&proxy, "stable")], [expected, [0; 3]], "{response:?}");
    }
}

#[test]
fn a_stream_that_breaks_off_is_an_error_unless_the_caller_left() {
    let proxy = start(json!({}));
    proxy.send(Request::get("/")).cancel();
    assert_eq!(counts(&proxy, "stable"), [1, 1, 0]);
    let call = proxy.send(Request::grpc("/shop.Cart/Watch"));
    call.respond_headers(Response::new(200).header("content-type", "application/grpc"));
    call.cut_off();
    assert_eq!(counts(&proxy, "stable"), [2, 2, 1]);
}

#[test]
fn a_request_pays_only_for_what_is_switched_on() {
    let hostcalls = |section: Value| {
        let proxy = start(section);
        (0..8).for_each(|_| _ = lane(&proxy, user("ada")));
        proxy.take_hostcalls();
        lane(&proxy, user("ada"));
        proxy.take_hostcalls().into_iter().map(|(name, count)| format!("{count} {name}")).collect::<Vec<_>>().join(", ")
    };
    let rules = json!([rule(json!({ "percent": 0.01 }))]);
    assert_eq!(
        hostcalls(json!({ "rules": rules, "baggage": false, "response_metrics": false })),
        "1 header, 1 metric, 1 set_header, 1 set_note"
    );
    assert_eq!(hostcalls(json!({ "rules": rules })), "2 header, 1 headers, 2 metric, 2 now, 2 set_header, 1 set_note");
}
