#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn the_choices_that_decide_safety_have_no_default() {
    for field in ["audience", "store", "compare_body"] {
        let mut document = document(json!({}));
        document["idempotency"]["rules"][0].as_object_mut().unwrap().remove(field);
        let line = Proxy::rejection(FILTERS, document);
        assert!(line.contains(&format!("rules[0].{field}")) && line.contains("missing; "), "{line}");
    }
}

#[test]
fn mistakes_name_the_place_and_the_mend() {
    for (fields, place, mend) in [
        (json!({ "ttl": "10ms" }), "ttl", "1s to 30d"),
        (json!({ "max_run_time": "0s" }), "max_run_time", "1s to 30d"),
        (json!({ "free_on": ["2xx"] }), "free_on", "400 to 599"),
        (json!({ "max_body": "2MiB" }), "max_body", "1MiB or less"),
        (json!({ "max_keys": 0 }), "max_keys", "use 1 to"),
        (json!({ "max_keys": 5, "max_keys_per_caller": 6 }), "max_keys_per_caller", "1 to 5"),
        (json!({ "max_storage": "60MiB" }), "max_storage", "raise max_memory"),
        (json!({ "documentation": "a>\r\nb" }), "documentation", "https://"),
        (json!({ "replies": { "in_progress": { "status": 99 } } }), "replies.in_progress.status", "200 to 599"),
    ] {
        let line = Proxy::rejection(FILTERS, document(fields));
        assert!(line.contains(&format!("rules[0].{place}")) && line.contains(mend), "{line}");
    }
    let mut without_fleet = document(json!({ "store": "etcd" }));
    without_fleet.as_object_mut().unwrap().remove("fleet");
    assert!(Proxy::rejection(FILTERS, without_fleet).contains("add `fleet.etcd`"));
}

#[test]
fn a_rule_can_replace_a_refusal() {
    let shop = Shop::open(json!({ "replies": { "in_progress": { "status": 425, "body": "wait" } } }));
    let _first = shop.send(pay(1));
    let refusal = shop.send(pay(1)).response().unwrap();
    assert_eq!((refusal.status(), &*refusal.body), (425, &b"wait"[..]));
}
