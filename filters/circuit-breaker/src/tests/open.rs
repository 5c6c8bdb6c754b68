use seawall_core::host::{Note, Property};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn a_rule_can_replace_the_reply() {
    let proxy = tripped(json!({"reply": {"status": 200, "headers": {"content-type": "text/plain"}, "body": "later"}}));
    let reply = proxy.call(get(), Response::new(500));
    assert_eq!((reply.status(), reply.reason(), &*reply.body), (200, Some("circuit_open"), &b"later"[..]));
}

#[test]
fn each_cluster_and_lane_has_its_own_breaker_unless_the_key_is_the_rule() {
    let others = || [get().property(Property::Cluster, "other"), get().property(Property::Note(Note::Lane), "canary")];
    let proxy = tripped(json!({}));
    assert_eq!(others().map(|request| refuses(&proxy, request)), [false; 2]);
    let proxy = tripped(json!({"key": "rule"}));
    assert_eq!(others().map(|request| refuses(&proxy, request)), [true; 2]);
}

#[test]
fn a_flood_of_keys_is_bounded_and_evicts_no_open_breaker() {
    let proxy = start(json!({"key": "path", "max_keys": 16, "min_requests": 2}));
    play(&proxy, "xx");
    let flood = |keys: std::ops::Range<u32>| {
        keys.for_each(|key| assert!(!refuses(&proxy, Request::get(&format!("/{key}")))));
        proxy.shared_data_size()
    };
    assert_eq!(flood(0..300), flood(300..600));
    assert!(refuses(&proxy, get()));
}

#[test]
fn fail_over_tags_all_but_the_probes_and_counts_none_of_them() {
    let proxy = tripped(json!({"fail_over": {}, "probes": 1}));
    let diverted = proxy.send(get());
    assert_eq!(diverted.sent("x-fail-over").as_deref(), Some("r"));
    wait(&proxy, 5_000);
    let probe = proxy.send(get());
    assert_eq!(probe.sent("x-fail-over"), None);
    diverted.respond(Response::new(200));
    play(&proxy, ".x");
    assert_eq!((state(&proxy), metric(&proxy, "requests.outcome.failed_over")), ("half_open", 3));
}

#[test]
fn a_callers_own_tag_is_removed_in_every_mode_and_on_every_path() {
    for mode in ["enforce", "shadow", "disabled"] {
        let proxy =
            start(json!({"mode": mode, "match": {"path": "/a"}, "fail_over": {"header": "x-to", "value": "b"}}));
        for path in ["/a", "/other"] {
            let call = proxy.send(Request::get(path).header("x-to", "").header("x-to", "b"));
            assert_eq!((call.is_upstream(), call.sent("x-to")), (true, None));
        }
    }
}

#[test]
fn a_callers_own_tag_neither_opens_the_backups_breaker_nor_evades_the_primarys() {
    let forged = || get().header("x-fail-over", "r").property(Property::Cluster, "backup");
    let proxy = start(json!({"consecutive_failures": 1, "fail_over": {}}));
    proxy.call(forged(), Response::new(500));
    assert_eq!(state(&proxy), "closed");
    play(&proxy, "x");
    assert!(refuses(&proxy, forged()));
}

#[test]
fn a_shadow_rule_opens_and_changes_nothing() {
    let rules = json!([
        {"name": "r", "mode": "shadow", "consecutive_failures": 1},
        {"name": "real", "consecutive_failures": 3},
    ]);
    let proxy = Proxy::start(KINDS, json!({"circuit_breaker": {"rules": rules}}), 4);
    play(&proxy, "xxx");
    assert_eq!(metric(&proxy, "shadow_requests.outcome.circuit_open"), 2);
    assert!(proxy.log()[0].contains("would be open"));
    assert!(refuses(&proxy, get()));
}

#[test]
fn it_can_be_forced_either_way_and_keeps_its_state_meanwhile() {
    let proxy = start(json!({"force": "open"}));
    assert_eq!((state(&proxy), refuses(&proxy, get())), ("open", true));
    assert_eq!(proxy.log(), ["seawall: circuit_breaker.r is held open by `force`"]);

    let proxy = tripped(json!({}));
    proxy.reload(document(json!({"force": "closed"}))).unwrap();
    wait(&proxy, 1);
    play(&proxy, &"x".repeat(30));
    assert_eq!(state(&proxy), "closed");
    proxy.reload(document(json!({}))).unwrap();
    wait(&proxy, 1);
    assert_eq!((state(&proxy), refuses(&proxy, get())), ("open", true));
}

#[test]
fn a_table_full_of_healthy_keys_has_room_for_a_failing_one() {
    let proxy = start(json!({"key": "path", "max_keys": 16, "min_requests": 2}));
    (0..300).for_each(|key| assert!(!refuses(&proxy, Request::get(&format!("/{key}")))));
    play(&proxy, "xx");
    assert!(refuses(&proxy, get()));
}

#[test]
fn an_open_breaker_that_nobody_calls_is_forgotten() {
    let after = |seconds: u64| {
        let proxy = tripped(json!({"key": "path", "probes": 1}));
        wait(&proxy, seconds * 1_000);
        proxy.send_together(vec![get(); 5]).iter().filter(|call| call.is_upstream()).count()
    };
    assert_eq!([after(600), after(700)], [1, 5]);
}
