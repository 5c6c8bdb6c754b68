#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn a_mistake_is_named_with_its_place_and_mend() {
    for (field, value, mend) in [
        ("concurrency", json!(0), "use `auto` or a whole number"),
        ("concurrency", json!("automatic"), "use `auto` or a whole number"),
        ("max_queue_age", json!("0s"), "`max_queue: 0`"),
        ("max_queue_age", json!(100), "such as 250ms"),
        ("max_queue", json!(1_000_000), "use 100000 or less"),
        ("queued_since", json!("path"), "header.x-request-start"),
        ("max_cpu_percent", json!(0.8), "write 80"),
        ("refuse_percent", json!(101), "0 to 100"),
        ("slot_timeout", json!("0s"), "1ms or more"),
        ("max_queue_time", json!("1s"), "max_queue_age"),
    ] {
        let error = Proxy::rejection(FILTERS, document(json!({field: value})));
        assert!(error.contains(&format!("load_shed.rules[0].{field}")) && error.contains(mend), "{error}");
    }
}

#[test]
fn a_quoted_concurrency_is_a_number() {
    let proxy = start(json!({"concurrency": "2"}));
    proxy.advance(seawall_core::Duration::from_millis(1));
    assert_eq!(metric(&proxy, "concurrency_limit"), 2, "before any request");

    assert_eq!(send_all(&proxy, ["/"; 3]).each_ref().map(Call::is_held), [false, false, true]);
    assert_eq!(metric(&proxy, "concurrency_limit"), 2);
}
