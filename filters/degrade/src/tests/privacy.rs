//! A copy reaches only the callers whom it was made for.

use seawall_core::host::Property;
use serde_json::json;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn user(name: &str) -> Request {
    get().header("x-user", name)
}

#[test]
fn an_answer_to_credentials_is_shared_only_if_public() {
    for name in ["authorization", "cookie"] {
        let proxy = start(json!({}));
        for directives in ["", "max-age=60", "s-maxage=60", "max-age=60, must-revalidate", "public, private"] {
            warm(&proxy, get().header(name, "ada"), with_directives(directives));
            assert_eq!(copy_for(&proxy, get().header(name, "ada")), None, "{name}, {directives}");
        }
        warm(&proxy, get().header(name, "ada"), with_directives("public"));
        assert!(has_copy(&proxy));
    }
}

#[test]
fn a_token_that_envoy_verified_and_removed_is_a_credential() {
    // Envoy's metadata, as protobuf: maps of Structs, down to one claim.
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let entry = |key: &str, value: &[u8]| field(1, &[field(1, key.as_bytes()), field(2, value)].concat());
    for claim in ["sub", "iss"] {
        let payload = field(5, &entry(claim, &field(3, b"ada")));
        let metadata = entry("envoy.filters.http.jwt_authn", &entry("token", &payload));
        let (proxy, verified) = (start(json!({})), get().property(Property::DynamicMetadata, metadata));
        warm(&proxy, verified.clone(), with_directives("max-age=60"));
        assert!(!has_copy(&proxy), "{claim}");
        warm(&proxy, verified, with_directives("public"));
        assert!(has_copy(&proxy), "{claim}");
    }
}

#[test]
fn one_callers_private_page_does_not_withdraw_everyones_copy() {
    let proxy = warmed(json!({"refresh_every": "0s"}));
    warm(&proxy, get().header("cookie", "id=ada"), page("ada's").header("cache-control", "private"));
    warm(&proxy, get().header("cache-control", "no-store"), page("not to be kept"));
    assert_eq!(copy_for(&proxy, get()).unwrap(), "good");
}

#[test]
fn headers_of_one_caller_or_one_connection_are_never_replayed() {
    let personal = ["set-cookie", "x-request-id", "ratelimit-policy", "www-authenticate", "keep-alive", "x-hop"];
    for audience in ["everyone", "header.x-user"] {
        let proxy = start(json!({"audience": audience}));
        let response = with_directives("public").header("connection", "X-Hop").header("x-kept", "1");
        warm(&proxy, user("ada"), personal.iter().fold(response, |response, name| response.header(name, "ada")));
        let copy = proxy.call(user("ada"), Response::new(503));
        assert_eq!(copy.text("x-kept"), Some("1"));
        assert_eq!(personal.map(|name| copy.text(name)), [None; 6]);
    }
}

#[test]
fn with_a_key_copies_are_per_caller_and_a_caller_without_one_gets_none() {
    let proxy = start(json!({"audience": "header.x-user"}));
    for name in ["ada", "bob"] {
        warm(&proxy, user(name).header("cookie", name), page(name).header("cache-control", "private"));
    }
    warm(&proxy, get(), with_directives("public"));
    warm(&proxy, user("ada").header("x-user", "eve"), page("eve"));
    assert_eq!([user("ada"), user("bob")].map(|request| copy_for(&proxy, request).unwrap()), ["ada", "bob"]);
    for stranger in [get(), user(""), user("eve"), user("Ada"), user("ada").header("x-user", "bob")] {
        assert_eq!(copy_for(&proxy, stranger), None);
    }
    assert_eq!(metric(&proxy, "not_stored.reason.no_audience"), 2);
}

#[test]
fn parts_of_a_key_cannot_run_together() {
    let proxy = start(json!({"audience": ["header.x-org", "header.x-user"]}));
    warm(&proxy, user("c").header("x-org", "a:b"), page("theirs"));
    assert_eq!(copy_for(&proxy, user("b:c").header("x-org", "a")), None);
}

#[test]
fn a_reload_keeps_copies_unless_it_changes_the_audience() {
    let proxy = start(json!({"audience": "header.x-user"}));
    let seven = || user("7").header("x-org", "7");
    warm(&proxy, seven(), page("user 7"));
    proxy.reload(document(json!({"audience": "header.x-user", "max_stale": "2h"}))).unwrap();
    assert_eq!(copy_for(&proxy, seven()).unwrap(), "user 7");
    for audience in ["header.x-org", "everyone"] {
        proxy.reload(document(json!({"audience": audience}))).unwrap();
        assert_eq!(copy_for(&proxy, seven()), None);
    }
}

#[test]
fn the_key_is_the_host_and_the_target_as_sent() {
    let proxy = start(json!({}));
    let at = |host: &str, target: &str| Request::get(target).header(":authority", host);
    warm(&proxy, at("a.test", "/x?p=1&q=2"), page("a"));
    assert_eq!(copy_for(&proxy, at("A.test", "/x?p=1&q=2")).unwrap(), "a");
    for host in ["b.test", "a.test:8080"] {
        assert_eq!(copy_for(&proxy, at(host, "/x?p=1&q=2")), None, "{host}");
    }
    for target in ["/x", "/x?q=2&p=1", "/X?p=1&q=2", "//x?p=1&q=2", "/%78?p=1&q=2", "/y/../x?p=1&q=2"] {
        assert_eq!(copy_for(&proxy, at("a.test", target)), None, "{target}");
    }
}

#[test]
fn ignored_parameters_hide_nothing_else() {
    let proxy = start(json!({"ignore_query": ["utm_*", "ref"]}));
    warm(&proxy, Request::get("/?utm_a=1&p=1"), page("one"));
    assert_eq!(copy_for(&proxy, Request::get("/?p=1&ref&utm_b=2")).unwrap(), "one");
    for target in ["/?utm_a=1", "/?p=1&refs=1", "/?p=1&ref=x;p=2"] {
        assert_eq!(copy_for(&proxy, Request::get(target)), None, "{target}");
    }
}

#[test]
fn a_get_with_a_body_is_not_known_by_its_url() {
    let proxy = warmed(json!({"refresh_every": "0s"}));
    let with_body = || Request { has_body: true, ..get() };
    warm(&proxy, with_body(), page("chosen by the body"));
    assert_eq!((copy_for(&proxy, get()).as_deref(), copy_for(&proxy, with_body())), (Some("good"), None));
}

#[test]
fn vary_selects_by_every_named_header() {
    let proxy = start(json!({}));
    let speaking = |language: &str| get().header("accept-language", language);
    let varied = |body| page(body).header("vary", "Accept-Language").header("vary", "x-device");
    warm(&proxy, speaking("fr"), varied("fr"));
    warm(&proxy, get(), varied("none"));
    assert_eq!([speaking("fr"), get()].map(|request| copy_for(&proxy, request).unwrap()), ["fr", "none"]);
    let twice = speaking("fr").header("accept-language", "de");
    for other in [speaking("de"), speaking(""), speaking("fr").header("x-device", "tv"), twice] {
        assert_eq!(copy_for(&proxy, other), None);
    }
}

#[test]
fn an_encoded_copy_reaches_only_those_who_accept_it() {
    let proxy = start(json!({}));
    let accepting = |codings: &str| get().header("accept-encoding", codings);
    warm(&proxy, accepting("gzip"), page("zipped").header("content-encoding", "gzip"));
    for codings in ["br, GZIP;q=0.5", "*"] {
        assert_eq!(copy_for(&proxy, accepting(codings)).unwrap(), "zipped");
    }
    for codings in ["", "br", "identity", "gzip;q=0", "*, gzip; q=0.000"] {
        assert_eq!(copy_for(&proxy, accepting(codings)), None, "{codings}");
    }
    assert!(!has_copy(&proxy));
    warm(&proxy, get(), page("plain").header("vary", "accept-encoding"));
    assert_eq!(copy_for(&proxy, accepting("br")).unwrap(), "plain");
}

#[test]
fn an_origin_is_granted_only_what_it_was_before() {
    let proxy = start(json!({"fallback": {}}));
    let from = |origin: &str, path: &str| Request::get(path).header("origin", origin);
    let granted = page("good").header("access-control-allow-origin", "https://shop.test");
    warm(&proxy, from("https://shop.test", "/"), granted);
    for path in ["/", "/never-seen"] {
        let grant = |origin| {
            proxy.call(from(origin, path), Response::new(503)).text("access-control-allow-origin").map(String::from)
        };
        assert_eq!(
            (grant("https://shop.test").as_deref(), grant("https://other.test")),
            (Some("https://shop.test"), None)
        );
    }
}
