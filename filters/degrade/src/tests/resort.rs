//! A copy, then the fallback, then the error; and what sets that off.

use seawall_core::Headers;
use serde_json::json;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn every_failure_gets_the_stored_bytes_and_a_404_passes() {
    let proxy = warmed(json!({}));
    wait(&proxy, 7_000);
    let failures = [
        (Response::new(503), "status"),
        (Response::new(500).header("content-length", "4").header("retry-after", "9").body("oops"), "status"),
        (Response::new(502).body("of unknown length"), "status"),
        (Response::connection_refused(), "reset"),
        (Response::timeout(), "timeout"),
    ];
    for (failure, cause) in failures {
        let response = proxy.call(get(), failure);
        assert_eq!((response.status(), response.reason(), text(&response)), (200, Some("stale"), "good"));
        assert_eq!((response.text("age"), response.text("retry-after")), (Some("7"), None));
        assert_eq!(response.text("cache-status").unwrap(), format!("seawall; fwd=stale; ttl=-7; detail={cause}"));
    }
    warm(&proxy, get(), Response::new(404).body("no such page"));
    warm(&proxy, get(), Response::new(501));
}

#[test]
fn the_copy_comes_first_then_the_fallback_then_the_error() {
    let proxy = warmed(json!({"max_stale": "1m", "fallback": {"body": "plain"}}));
    assert_eq!(text(&proxy.call(get(), Response::new(503))), "good");
    wait(&proxy, 60_000);
    let fallback = proxy.call(get(), Response::new(503));
    assert_eq!((fallback.status(), fallback.reason(), text(&fallback)), (200, Some("fallback"), "plain"));
    assert_eq!(fallback.text("cache-control"), Some("no-store"));

    proxy.reload(document(json!({"max_stale": "1m"}))).unwrap();
    warm(&proxy, get(), Response::new(503).body("oops"));
    for outcome in ["stale", "fallback", "unanswered"] {
        assert_eq!(metric(&proxy, &format!("requests.outcome.{outcome}")), 1, "{outcome}");
    }
}

#[test]
fn only_a_whole_good_response_replaces_a_copy() {
    let proxy = warmed(json!({"refresh_every": "0s"}));
    let unfit = [
        Response::new(404).body("bad"),
        Response::new(500).body("bad"),
        Response::new(206).body("ba"),
        Response::new(304),
        page("bad").header("content-length", "9"),
        page("bad").header("x-seawall-reason", "stale"),
        Response { trailers: Some(Headers::from_iter([("x-checksum", "1")])), ..page("bad") },
    ];
    for response in unfit {
        proxy.call(get(), response);
    }
    for end in [seawall_sim::Call::cut_off, seawall_sim::Call::cancel] {
        let call = proxy.send(get());
        call.respond_headers(Response::new(200));
        call.chunk("ba");
        end(&call);
    }
    warm(&proxy, Request::new("HEAD", "/"), Response::new(200));
    assert_eq!(copy_for(&proxy, get()).unwrap(), "good");
    warm(&proxy, get(), page("better"));
    assert_eq!(copy_for(&proxy, get()).unwrap(), "better");
}

#[test]
fn statuses_and_triggers_can_be_chosen() {
    let proxy = warmed(json!({"statuses": [429], "triggers": ["timeout"]}));
    let is_answered = |failure| proxy.call(get(), failure).reason().is_some();
    assert!(is_answered(Response::new(429)) && is_answered(Response::timeout()));
    assert!(!is_answered(Response::new(503)) && !is_answered(Response::connection_refused()));
}

#[test]
fn a_failed_authorization_service_unlocks_no_copy() {
    let denial = Response { details: "ext_authz_error".into(), flags: 0x1000, ..Response::new(503) };
    warm(&warmed(json!({})), get(), denial);
}

#[test]
fn a_slow_upstream_is_waited_for_only_without_an_answer() {
    let proxy = warmed(json!({"slower_than": "300ms"}));
    let (known, unknown) = (proxy.send(get()), proxy.send(Request::get("/other")));
    wait(&proxy, 299);
    assert!(known.is_upstream());
    wait(&proxy, 2);
    assert_eq!(text(&known.response().unwrap()), "good");
    unknown.respond(page("late"));
    assert_eq!(text(&unknown.response().unwrap()), "late");
}

#[test]
fn always_spares_the_upstream_and_can_be_set_as_text() {
    let proxy = warmed(json!({}));
    proxy.reload(document(json!({"always": "true", "fallback": {"body": "plain"}}))).unwrap();
    for (path, body) in [("/", "good"), ("/other", "plain")] {
        let call = proxy.send(Request::get(path));
        assert_eq!((call.left_at(), text(&call.response().unwrap())), (None, body));
    }
    proxy.reload(document(json!({"always": true}))).unwrap();
    warm(&proxy, Request::get("/other"), page("there was nothing to answer with"));
}

#[test]
fn a_percentage_spares_that_share() {
    let proxy = start(json!({"percent": 30, "max_stale": "0s", "fallback": {}}));
    let spared = (0..2_000).filter(|_| proxy.call(get(), page("good")).reason().is_some()).count();
    assert!((520..680).contains(&spared), "{spared}");
}

#[test]
fn a_shadow_rule_counts_and_changes_nothing() {
    let proxy = warmed(json!({"mode": "shadow"}));
    warm(&proxy, get(), Response::new(503));
    assert_eq!(metric(&proxy, "shadow_requests.outcome.stale"), 1);
}

#[test]
fn other_methods_get_only_a_fallback_and_only_if_named() {
    let search = || Request { has_body: true, ..Request::new("POST", "/") };
    warm(&start(json!({"fallback": {}})), search(), Response::new(503));

    let proxy = warmed(json!({"match": {"method": ["GET", "POST"]}, "fallback": {"body": "plain"}}));
    assert_eq!(text(&proxy.call(search(), Response::new(503))), "plain");
    warm(&proxy, Request::grpc("/"), Response::connection_refused());
}
