#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

use seawall_core::Direction;
use seawall_core::host::{Note, Property};

pub fn in_lane(request: Request, lane: &str) -> Request {
    request.property(Property::Note(Note::Lane), lane)
}

fn from(socket: &str) -> Request {
    anyone().from(socket)
}

#[test]
fn an_address_is_one_client_however_it_is_spelled() {
    let proxy = start(json!({ "key": "ip", "limit": 1, "per": "1d" }));
    let sockets = ["192.0.2.1:1", "[::ffff:192.0.2.1]:2", "[2001:db8::1]:1", "[2001:db8::2]:1", "[2001:db8:0:1::1]:1"];
    assert_eq!(sockets.map(|socket| passes(&proxy, 1, &from(socket))), [1, 0, 1, 0, 1]);

    let mut by_address = document(json!({ "key": "ip", "limit": 1, "per": "1d" }));
    by_address["ipv6_prefix"] = 128.into();
    let proxy = Proxy::start(FILTERS, by_address, 1);
    assert_eq!(sockets.map(|socket| passes(&proxy, 1, &from(socket))), [1, 0, 1, 1, 1]);
}

#[test]
fn a_request_without_its_key_is_limited_by_its_address() {
    let proxy = start(json!({ "key": "header.x-user", "limit": 2, "per": "1d" }));
    assert_eq!(passes(&proxy, 3, &user("192.0.2.1")), 2);
    assert_eq!(["192.0.2.1:1", "192.0.2.2:1"].map(|socket| passes(&proxy, 3, &from(socket))), [2, 2]);
    assert_eq!(proxy.metric("rate_limit.api.missing_keys"), 6);
}

#[test]
fn unverified_addresses_share_one_allowance() {
    let proxy = start(json!({ "key": "ip", "limit": 2, "per": "1d" }));
    assert_eq!([1, 2, 3].map(|host| passes(&proxy, 1, &from(&format!("192.0.2.{host}:0")))), [1, 1, 0]);
}

#[test]
fn directions_do_not_share_an_allowance() {
    let proxy = start(json!({ "limit": 2, "per": "1d" }));
    assert_eq!(
        [Direction::Inbound, Direction::Outbound].map(|way| passes(&proxy, 3, &anyone().direction(way))),
        [2, 2]
    );
}

#[test]
fn a_load_test_has_its_own_allowances_and_a_canary_does_not() {
    for key in [json!("header.x-user"), Value::Null] {
        let proxy = start(json!({ "key": key, "limit": 3, "per": "1d" }));
        let spend = |(lane, count)| passes(&proxy, count, &in_lane(user("ada"), lane));
        assert_eq!([("loadtest", 9), ("stable", 2), ("canary", 9)].map(spend), [3, 2, 1]);
    }
}

#[test]
fn the_separate_lanes_can_be_chosen() {
    let spend = |lanes: Value, key: Value| {
        let mut document = document(json!({ "key": key, "limit": 1, "per": "1d" }));
        document["rate_limit"]["separate_lanes"] = lanes;
        let proxy = Proxy::start(FILTERS, document, 2);
        ["stable", "loadtest", "a", "b"].map(|lane| passes(&proxy, 2, &in_lane(anyone(), lane)))
    };
    assert_eq!(spend(json!([]), json!("ip")), [1, 0, 0, 0]);
    assert_eq!(spend(json!(["a", "b"]), json!("ip")), [1, 0, 1, 1]);
    assert_eq!(spend(json!([]), json!(["header.x-user", "lane"])), [1, 1, 1, 1]);
}

#[test]
fn overrides_give_plans_and_listed_keys_other_limits() {
    let overrides = json!([
        { "name": "partners", "match": { "header.x-user": ["ada", "bob"] }, "limit": 5 },
        { "name": "pro", "match": { "header.x-plan": "pro" }, "limit": 3, "per": "1s" },
    ]);
    let proxy = start(json!({ "key": "header.x-user", "limit": 1, "per": "1d", "overrides": overrides }));
    let requests = [user("ada").header("x-plan", "pro"), user("bob"), user("cy").header("x-plan", "pro"), user("di")];
    assert_eq!(requests.each_ref().map(|request| passes(&proxy, 9, request)), [5, 5, 3, 1]);
    proxy.advance(ms(1000));
    assert_eq!(requests.each_ref().map(|request| passes(&proxy, 9, request)), [0, 0, 3, 0]);
}

#[test]
fn lists_of_100_000_allow_and_deny() {
    let ids: Vec<_> = (0..100_000).map(|id| format!("friend-{id}")).collect();
    let ranges: Vec<_> =
        (0..100_000u32).map(|n| format!("{}/28", std::net::Ipv4Addr::from((10 << 24) + n * 32))).collect();
    let rule = json!({ "limit": 1, "per": "1d", "allow": { "header.x-user": ids }, "deny": { "ip": ranges } });
    let proxy = Proxy::start(FILTERS, document(rule), 1);

    assert_eq!(passes(&proxy, 5, &user("friend-99999")), 5);
    let denied = call(&proxy, user("friend-1").from("10.0.0.47:1"));
    assert_eq!((denied.status(), denied.reason(), denied.text("retry-after")), (403, Some("denied"), None));
    assert_eq!(passes(&proxy, 5, &user("friend-100000").from("10.0.0.48:1")), 1);
    assert_eq!(["exempt", "denied"].map(|name| outcome(&proxy, "api", name)), [5, 1]);
}

#[test]
fn an_unverified_address_is_on_every_deny_list_and_no_allow_list() {
    let denying = start(json!({ "deny": { "ip": ["10.0.0.0/8"] } }));
    assert_eq!(["192.0.2.1:1", "192.0.2.1:0"].map(|socket| call(&denying, from(socket)).status()), [200, 403]);

    let allowing = start(json!({ "limit": 1, "per": "1d", "allow": { "ip": { "not": "10.0.0.0/8" } } }));
    assert_eq!(["192.0.2.1:1", "192.0.2.1:0"].map(|socket| passes(&allowing, 3, &from(socket))), [3, 1]);
}
