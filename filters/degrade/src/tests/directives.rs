//! What RFC 9111 and RFC 5861 let be stored and served.

use serde_json::json;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

/// For how many whole seconds, up to 200, a response's copy stands in under `max_stale: 100s`.
fn seconds_usable(response: Response) -> usize {
    let proxy = start(json!({"max_stale": "100s"}));
    warm(&proxy, get(), response);
    (0..200).take_while(|_| (has_copy(&proxy), wait(&proxy, 1_000)).0).count()
}

#[test]
fn directives_bound_how_long_a_copy_stands_in() {
    let cases = [
        ("", 100),
        ("max-age=10", 110),
        ("max-age=10, stale-if-error=5", 15),
        ("max-age=10, stale-if-error=9999", 110),
        ("max-age=10, must-revalidate", 10),
        ("max-age=10, must-revalidate, stale-if-error=5", 10),
        ("max-age=10, proxy-revalidate", 10),
        ("max-age=10, s-maxage=20", 20),
        ("s-maxage=20, stale-if-error=5", 25),
        ("MAX-AGE=\"10\", max-age=20, stale-if-error=0", 10),
        ("max-age=soon", 100),
        ("max-age=99999999999999999999999", 200),
        ("x=\"no-store, private\", max-age=1", 101),
        ("x=\"a, private, b\", max-age=1", 101),
        ("x=\"a\", private", 0),
        ("x=\", private", 0),
        ("xy=\", private", 0),
    ];
    for (directives, seconds) in cases {
        assert_eq!(seconds_usable(with_directives(directives)), seconds, "{directives}");
    }
}

#[test]
fn age_and_expires_count() {
    assert_eq!(seconds_usable(with_directives("max-age=10").header("age", "30, 1")), 80);
    let dated = |expires| page("good").header("date", "Sun, 06 Nov 1994 08:49:37 GMT").header("expires", expires);
    assert_eq!(seconds_usable(dated("Sun, 06 Nov 1994 08:50:07 GMT")), 130);
    assert_eq!(seconds_usable(dated("0")), 100);
}

#[test]
fn the_wait_for_a_response_is_part_of_its_age() {
    let proxy = start(json!({}));
    let call = proxy.send(get());
    wait(&proxy, 3_000);
    call.respond(page("good").header("age", "10"));
    assert_eq!(proxy.call(get(), Response::new(503)).text("age"), Some("13"));
}

#[test]
fn a_caller_may_ask_for_less_staleness_but_not_more() {
    let proxy = warmed(json!({"max_stale": "100s"}));
    let accepts = |seconds: u32| copy_for(&proxy, get().header("cache-control", format!("stale-if-error={seconds}")));
    wait(&proxy, 50_000);
    assert_eq!((accepts(40), accepts(60).as_deref()), (None, Some("good")));
    wait(&proxy, 50_000);
    assert_eq!(accepts(9_999), None);
}

#[test]
fn a_metric_says_why_a_response_was_not_stored() {
    let cases = [
        ("status", get(), Response::new(302)),
        ("method", Request::new("HEAD", "/"), Response::new(200)),
        ("degraded", get(), page("good").header("x-seawall-reason", "fallback")),
        ("no_store", get(), with_directives("public, No-Store")),
        ("no_store", get().header("cache-control", "no-store"), page("good")),
        ("private", get(), with_directives("private=\"x-user\"")),
        ("credentials", get().header("cookie", "a=b"), page("good")),
        ("must_revalidate", get(), with_directives("no-cache")),
        ("must_revalidate", get(), with_directives("max-age=0, must-revalidate")),
        ("vary", get(), page("good").header("vary", "accept, *")),
        ("encoding", get(), page("good").header("content-encoding", "gzip, br")),
        ("stream", get(), page("good").header("content-type", "text/event-stream")),
        ("too_large", get(), page(&"x".repeat(1_025))),
        ("incomplete", get(), page("good").header("content-length", "5")),
    ];
    for (reason, request, response) in cases {
        let proxy = start(json!({"max_body": "1KiB"}));
        warm(&proxy, request, response);
        assert_eq!((metric(&proxy, &format!("not_stored.reason.{reason}")), has_copy(&proxy)), (1, false), "{reason}");
    }
}

#[test]
fn a_stricter_response_withdraws_the_copy_at_once() {
    let stricter = ["no-store", "private", "no-cache", "max-age=0, must-revalidate", "s-maxage=0", "stale-if-error=0"];
    for response in stricter.map(with_directives).into_iter().chain([Response::new(410)]) {
        let proxy = warmed(json!({}));
        warm(&proxy, get(), response.clone());
        assert!(!has_copy(&proxy), "{response:?}");
    }
}

#[test]
fn a_write_that_succeeds_voids_every_variant() {
    for method in ["POST", "PUT", "PATCH", "DELETE", "UNHEARD-OF"] {
        let proxy = warmed(json!({}));
        let zipped = || get().header("accept-encoding", "gzip");
        warm(&proxy, zipped(), page("zipped").header("content-encoding", "gzip"));
        warm(&proxy, Request::new(method, "/"), Response::new(403));
        warm(&proxy, Request::new(method, "/other"), Response::new(204));
        warm(&proxy, Request::new("OPTIONS", "/"), Response::new(204));
        assert!(has_copy(&proxy));
        warm(&proxy, Request::new(method, "/"), Response::new(303));
        assert_eq!((copy_for(&proxy, get()), copy_for(&proxy, zipped())), (None, None));
        wait(&proxy, 1);
        warm(&proxy, get(), page("new"));
        assert_eq!(copy_for(&proxy, zipped()).unwrap(), "new");
    }
}

#[test]
fn a_read_that_a_write_overtook_is_not_stored() {
    let proxy = start(json!({}));
    let (unanswered, streaming) = (proxy.send(get()), proxy.send(get()));
    streaming.respond_headers(Response::new(200));
    warm(&proxy, Request::new("PUT", "/"), Response::new(204));
    unanswered.respond(page("old"));
    streaming.end(None);
    assert_eq!((has_copy(&proxy), metric(&proxy, "not_stored.reason.invalidated")), (false, 2));
}

#[test]
fn a_write_is_remembered_when_its_record_is_evicted() {
    let proxy = start(json!({"max_keys": 1}));
    let slow = proxy.send(get());
    warm(&proxy, Request::new("PUT", "/"), Response::new(204));
    wait(&proxy, 1);
    warm(&proxy, Request::get("/other"), page("other"));
    slow.respond(page("old"));
    assert!(!has_copy(&proxy));
    warm(&proxy, get(), page("new"));
    assert_eq!(copy_for(&proxy, get()).unwrap(), "new");
}

#[test]
fn a_write_counts_while_the_rule_is_switched_off() {
    for off in [json!({"mode": "disabled"}), json!({"ignore_query": ["a"]})] {
        let proxy = warmed(json!({}));
        proxy.reload(document(off)).unwrap();
        warm(&proxy, Request::new("PUT", "/"), Response::new(204));
        wait(&proxy, 11_000);
        proxy.reload(document(json!({}))).unwrap();
        assert!(!has_copy(&proxy));
    }
}

#[test]
fn an_older_response_never_replaces_a_newer() {
    let proxy = warmed(json!({"refresh_every": "0s"}));
    let slow = proxy.send(get());
    wait(&proxy, 1);
    warm(&proxy, get(), page("new"));
    slow.respond(page("old"));
    assert_eq!(copy_for(&proxy, get()).unwrap(), "new");
}

#[test]
fn head_and_conditional_requests_are_answered_from_the_copy() {
    let proxy = start(json!({}));
    warm(&proxy, get(), page("good").header("etag", "W/\"1\""));
    let head = proxy.call(Request::new("HEAD", "/"), Response::new(503));
    assert_eq!((head.status(), head.text("content-length"), text(&head)), (200, Some("4"), ""));
    for (tags, status, body) in [("\"0\", \"1\"", 304, ""), ("*", 304, ""), ("\"2\"", 200, "good")] {
        let response = proxy.call(get().header("if-none-match", tags), Response::new(503));
        assert_eq!((response.status(), text(&response)), (status, body));
    }
}
