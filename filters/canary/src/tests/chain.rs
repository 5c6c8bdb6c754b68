//! What is believed from a caller, and what is passed on.

#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn hop() -> Proxy {
    start(
        json!({ "inherit_from": { "ip": "10.0.0.0/8" }, "inherited_lanes": ["loadtest"], "rules": [rule(json!({}))] }),
    )
}

fn trusted(request: Request) -> Request {
    request.from("10.1.2.3:40000")
}

fn sent(proxy: &Proxy, request: Request, name: &str) -> Vec<String> {
    let request = proxy.send(request).request();
    request.headers.get_all(name).map(|value| value.escape_ascii().to_string()).collect()
}

#[test]
fn a_strangers_lane_is_replaced_in_the_header_and_in_baggage() {
    let request = Request::get("/")
        .header("x-lane", "canary")
        .header("x-lane", "loadtest")
        .header("baggage", "cart=7;ttl=1 , x-lane = canary;p,,")
        .header("baggage", b"X%2Dlane=canary,x-lanes=\xC0\xA7,x-lane=canary");
    assert_eq!(sent(&hop(), request.clone(), "x-lane"), ["stable"]);
    assert_eq!(sent(&hop(), request, "baggage"), [r"x-lane=stable,cart=7;ttl=1,x-lanes=\xc0\xa7"]);
}

#[test]
fn a_named_callers_lane_comes_before_the_rules() {
    let proxy = hop();
    let with = |name, value| trusted(user("ada")).header(name, value);
    assert_eq!(lane(&proxy, with("x-lane", "stable")), "stable");
    assert_eq!(lane(&proxy, with("baggage", "a=1").header("baggage", "b=2, x-lane = loadtest ;p=1")), "loadtest");
    assert_eq!(sent(&proxy, with("x-lane", "green").header("baggage", "x-lane=blue"), "baggage"), ["x-lane=green"]);
    assert_eq!(proxy.metric("canary._.requests.outcome.inherited"), 3);
    let requests = |lane| proxy.metric(&format!("canary._.lane_requests.lane.{lane}"));
    assert_eq!(["stable", "loadtest", "_other"].map(requests), [1, 1, 1]);
}

#[test]
fn the_rules_decide_when_a_named_caller_gives_no_usable_lane() {
    let proxy = hop();
    assert_eq!(lane(&proxy, trusted(user("ada"))), "canary");
    for name in [&b""[..], b"a,admin=1", b"\xC0\xA7", b"_other", &[b'a'; 64]] {
        assert_eq!(lane(&proxy, trusted(user("ada")).header("x-lane", name)), "canary");
    }
    assert_eq!(lane(&proxy, user("ada").from("10.1.2.3:0").header("x-lane", "loadtest")), "canary");
}

#[test]
fn the_header_can_be_renamed_and_baggage_left_alone() {
    let request = || trusted(Request::get("/")).header("baggage", "track=blue");
    let renamed = start(json!({ "header": "Track", "inherit_from": { "ip": "10.0.0.0/8" } }));
    assert_eq!(sent(&renamed, request(), "track"), ["blue"]);
    let without = start(json!({ "header": "track", "inherit_from": { "ip": "10.0.0.0/8" }, "baggage": false }));
    assert_eq!(sent(&without, request(), "track"), ["stable"]);
    assert_eq!(sent(&without, request(), "baggage"), ["track=blue"]);
}
