use std::collections::BTreeMap;

use prost::Message;
use prost_types::value::Kind;
use seawall_core::Direction;
use seawall_core::host::Property;
use seawall_sim::{Proxy, Request};
use serde_json::{Value, json};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use crate::filters::{FILTERS, passes, quotas, user};

fn get(target: &str) -> Request {
    Request::get(target)
}

#[track_caller]
fn check(matcher: Value, taken: impl IntoIterator<Item = Request>, left: impl IntoIterator<Item = Request>) {
    let rule = json!({ "name": "it", "match": matcher });
    // With many rules the index chooses the candidates, and it must agree.
    let others = (0..20).map(|n| json!({ "name": format!("other{n}"), "match": { "path": format!("/other/{n}") } }));
    let proxies = [json!([rule]), others.chain([rule]).collect()].map(|rules| Proxy::start(FILTERS, quotas(rules), 1));
    let cases = taken.into_iter().map(|request| (request, "it")).chain(left.into_iter().map(|request| (request, "")));
    for (index, (request, expected)) in cases.enumerate() {
        for proxy in &proxies {
            assert_eq!(
                proxy.send(request.clone()).sent("x-rule").unwrap(),
                expected,
                "request {index} against {matcher}"
            );
        }
    }
}

fn key_of(settings: Value, key: Value, request: Request) -> Option<String> {
    let mut document = quotas(json!([{ "name": "it", "key": key }]));
    document.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    Proxy::start(FILTERS, document, 1).send(request).sent("x-key")
}

#[test]
fn paths() {
    let taken = ["/api", "/api/", "/api/x?y", "//api", "/x/../api/y", "/%61pi"];
    check(
        json!({ "path": { "prefix": "/api/" } }),
        taken.map(get),
        ["/apiary", "/api/../x", "/API", "/api%2Fx"].map(get),
    );
    check(json!({ "path": { "prefix": "/" } }), ["/", "/x/y"].map(get), []);
    check(json!({ "path": ["/pay", "/café"] }), ["/pay?x=1", "/caf%c3%a9"].map(get), ["/pay/", "/pay/x"].map(get));
    check(
        json!({ "path": { "glob": "/u/*/p?c.png" } }),
        [get("/u/7/pic.png")],
        ["/u/7/8/pic.png", "/u/7/picxpng"].map(get),
    );
    check(json!({ "path": { "glob": "/a/**/z" } }), ["/a/z", "/a/b/c/z"].map(get), ["/az", "/a/bz"].map(get));
    check(json!({ "path": { "glob": ["/a/**", "**.js"] } }), ["/a", "/a/b/c", "/x/y.js"].map(get), [get("/ab")]);
    check(json!({ "path": { "regex": r"/v\d+|/beta" } }), ["/v12", "/beta"].map(get), ["/v1/x", "/x/beta"].map(get));
    check(json!({ "path": { "prefix": "/a", "not": "/a/health" } }), [get("/a/x")], ["/a/health", "/b"].map(get));
}

#[test]
fn names_that_ignore_case() {
    let host = |name| get("/").header(":authority", name);
    check(json!({ "host": "Shop.Test" }), ["shop.test:8443", "SHOP.test."].map(host), [host("shop.test.evil")]);
    check(json!({ "host": "[::1]" }), [host("[::1]:80")], [host("[::2]:80")]);
    check(json!({ "host": { "glob": "*.Shop.test" } }), [host("a.b.shop.test")], [host("shop.test")]);
    check(json!({ "method": ["get", "POST"] }), [get("/"), Request::new("post", "/")], [Request::new("PUT", "/")]);
    check(json!({ "header.X-User": [7, "ada"] }), [user(7), user("ada")], [user("Ada"), get("/")]);
}

#[test]
fn presence_negation_and_alternatives() {
    check(
        json!({ "header.x-user": { "present": true } }),
        [user(""), get("/").header("x-user", b"\xC0\xA7")],
        [get("/")],
    );
    check(json!({ "header.x-user": { "not": "ada" } }), [user("bob"), get("/")], [user("ada")]);
    check(
        json!([{ "path": "/a", "method": "PUT" }, { "query.v": 2 }]),
        [Request::new("PUT", "/a"), get("/?v=%32")],
        [get("/a")],
    );
    let cookie = |text| get("/").header("cookie", text);
    check(
        json!({ "cookie.id": "7" }),
        ["a=1; id=7", "id=\"7\";id=8"].map(cookie),
        ["xid=7", "id=8; id=7", "a=id=7"].map(cookie),
    );
}

#[test]
fn what_the_host_knows() {
    let from = |socket| get("/").from(socket);
    let ranges = json!({ "ip": ["10.8.0.0/16", "2001:db8::/32", "::ffff:192.0.2.9"] });
    let taken = ["10.8.1.1:5", "[::ffff:10.8.1.1]:5", "[2001:db8::1]:5", "192.0.2.9:5", "10.8.1.1"];
    check(ranges, taken.map(from), ["10.9.0.1:5", "10.8.1.1:0", "/run/envoy.sock"].map(from));
    check(
        json!({ "direction": "inbound" }),
        [get("/").direction(Direction::Inbound)],
        [get("/").direction(Direction::Outbound)],
    );
    check(json!({ "port": 8080 }), [get("/").property(Property::DestinationPort, 8080u64.to_le_bytes())], [get("/")]);
    check(
        json!({ "peer": { "prefix": "spiffe://a/" } }),
        [get("/").property(Property::PeerUri, "spiffe://a/b")],
        [get("/")],
    );
    check(json!({ "route": "r", "cluster": "service" }), [get("/").property(Property::Route, "r")], [get("/")]);
}

#[test]
fn claims_come_only_from_jwt_authn() {
    #[derive(Message)]
    struct Metadata {
        #[prost(btree_map = "string, message", tag = "1")]
        filter_metadata: BTreeMap<String, prost_types::Struct>,
    }
    let map = |fields: Vec<(&str, Kind)>| prost_types::Struct {
        fields: fields.into_iter().map(|(name, kind)| (name.into(), kind.into())).collect(),
    };
    let stored_by = |filter: &str| {
        let groups = prost_types::ListValue { values: vec!["dev".into(), "ops".into()] };
        let payload = map(vec![
            ("sub", Kind::NumberValue(42.0)),
            ("huge", Kind::NumberValue(1e18)),
            ("groups", Kind::ListValue(groups)),
            ("org", Kind::StructValue(map(vec![("paid", Kind::BoolValue(true))]))),
        ]);
        let filter_metadata = BTreeMap::from([(filter.into(), map(vec![("any-name", Kind::StructValue(payload))]))]);
        get("/").property(Property::DynamicMetadata, Metadata { filter_metadata }.encode_to_vec())
    };
    let matcher =
        json!({ "claim.sub": 42, "claim.groups": "ops", "claim.org.paid": true, "claim.huge": { "present": false } });
    check(matcher, [stored_by("envoy.filters.http.jwt_authn")], [stored_by("envoy.filters.http.lua"), get("/")]);
}

#[test]
fn keys() {
    let first_of = json!({ "first_of": [["header.x-user", "path"], "ip"] });
    assert_eq!(key_of(json!({}), first_of.clone(), user("ada")).unwrap(), "ada:/");
    assert_eq!(key_of(json!({}), first_of.clone(), user("")).unwrap(), "192.0.2.1");
    assert_eq!(key_of(json!({}), first_of.clone(), get("/").from("192.0.2.7:0")), None);
    assert_eq!(
        key_of(json!({ "trust_forwarded_for": true }), first_of, get("/").from("192.0.2.7:0")).unwrap(),
        "192.0.2.7"
    );
    let v6 = || get("/").from("[2001:db8:1:2:3::4]:5");
    assert_eq!(key_of(json!({}), json!("ip"), v6()).unwrap(), "2001:db8:1:2::");
    assert_eq!(key_of(json!({ "ipv6_prefix": 128 }), json!("ip"), v6()).unwrap(), "2001:db8:1:2:3::4");
}

#[test]
fn a_caller_cannot_spend_another_key_by_spelling_it() {
    let key = json!({ "first_of": [["header.a", "header.b"], "header.x-user", "ip"] });
    let proxy = Proxy::start(FILTERS, quotas(json!([{ "name": "it", "limit": 1, "key": key }])), 2);
    let pair = |a, b| get("/").header("a", a).header("b", b);
    for request in [get("/"), user("192.0.2.1"), pair("x:", "y"), pair("x", ":y"), user("x::y")] {
        assert!(passes(&proxy, request.clone()) && !passes(&proxy, request));
    }
}

#[test]
fn unverified_addresses_are_counted_and_logged_once() {
    let proxy = Proxy::start(FILTERS, quotas(json!([{ "name": "it", "key": "ip" }])), 4);
    (0..8).for_each(|_| drop(proxy.send(get("/").from("192.0.2.7:0"))));
    assert_eq!(proxy.metric("unverified_addresses"), 8);
    assert!(matches!(&proxy.log()[..], [line] if line.contains("trust_forwarded_for")));
}

#[test]
fn shadow_and_disabled_rules_do_not_end_the_search() {
    let rules = json!([
        { "name": "off", "mode": "disabled" },
        { "name": "trial", "mode": "shadow", "limit": 0 },
        { "name": "real" },
        { "name": "later" },
    ]);
    let proxy = Proxy::start(FILTERS, quotas(rules), 1);
    assert_eq!(proxy.send(get("/")).sent("x-rule").unwrap(), "trial,real");
    assert_eq!(proxy.metric("rate_limit.trial.shadow_requests.outcome.rate_limited"), 1);
}

#[test]
fn each_fact_is_fetched_once_and_many_headers_in_one_call() {
    let rules = (0..5).map(|n| json!({ "name": format!("r{n}"), "match": { "cluster": "other", format!("header.h{n}"): { "present": false } } }));
    let proxy = Proxy::start(FILTERS, quotas(rules.collect()), 1);
    assert!(passes(&proxy, get("/")));
    proxy.take_hostcalls();
    assert!(passes(&proxy, get("/")));
    assert_eq!(proxy.take_hostcalls(), BTreeMap::from([("headers", 1), ("property", 1), ("set_header", 1)]));
}

fn with_value(value: &str) -> Request {
    get("/").header("x-value", value)
}

#[test]
fn number_ranges() {
    let number = |ranges: Value| json!({ "header.x-value": { "number": ranges } });
    check(
        number(json!({ "min": 90, "max": "1000" })),
        ["90", "0090", "200", "999.5", "1000.00"].map(with_value),
        ["89.99", "1000.01", "9", "10000", "-200", "", "2e2", "200.", "200x", "1.2.3"].map(with_value),
    );
    check(
        number(json!([{ "above": -2.5, "below": 0 }, { "min": "18446744073709551617" }])),
        ["-2.49", "-0.1", "18446744073709551617", "99999999999999999999999"].map(with_value),
        ["-2.5", "-3", "-0", "0", "18446744073709551616"].map(with_value).into_iter().chain([get("/")]),
    );
}

#[test]
fn version_ranges() {
    let version = |ranges: Value| json!({ "header.x-value": { "version": ranges } });
    check(
        version(json!({ "min": "2.10", "below": 3 })),
        ["2.10", "v2.10.0", "2.10.0.1", "2.100", "2.10+build-7", "3.0.0-rc.1"].map(with_value),
        ["2.9", "2.1", "2.10-rc.1", "3", "3.0.0", "10", "2.x", "2..11", ""].map(with_value),
    );
    // The order that the Semantic Versioning specification gives as its example.
    let order = ["-alpha", "-alpha.1", "-alpha.beta", "-beta", "-beta.2", "-beta.11", "-rc.1", ""];
    let order = order.map(|label| format!("1.0.0{label}"));
    for (index, end) in order.iter().enumerate() {
        let requests = || order.iter().map(|text| with_value(text));
        check(version(json!({ "max": end })), requests().take(index + 1), requests().skip(index + 1));
    }
}

#[test]
fn a_bad_range_is_rejected_with_its_mend() {
    for (condition, expected) in [
        (json!({ "number": {} }), "number: an empty range; give"),
        (json!({ "number": 5 }), "number = 5: expected a range such as"),
        (json!({ "number": { "min": 5, "below": 5 } }), "nothing lies in this range"),
        (json!({ "number": [{ "min": 1 }, { "min": 1, "above": 2 }] }), "number[1]: both `min` and `above`; keep one"),
        (json!({ "number": { "max": "ten" } }), "`max` is not a number"),
        (json!({ "version": { "min": 2.1 } }), "`min` loses digits as a bare number; quote it"),
        (json!({ "version": { "min": "2.x" } }), "`min` is not a version"),
        (json!({ "version": { "mim": "2" } }), "did you mean `min`?"),
    ] {
        let rules = json!([{ "name": "it", "match": { "header.x-value": condition } }]);
        let error = Proxy::rejection(FILTERS, quotas(rules));
        assert!(error.contains(expected), "{error}");
    }
}
