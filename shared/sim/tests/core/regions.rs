use seawall_core::Duration;
use seawall_sim::{Proxy, Request, Response};
use serde_json::{Value, json};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use crate::filters::{FILTERS, passes, quotas, user};

fn named(name: &str) -> Value {
    let mut document = quotas(json!([{ "name": name, "key": "header.x-user", "limit": 1, "max_keys": 1_000_000 }]));
    document["max_memory"] = "1MiB".into();
    document
}

#[test]
fn a_reload_keeps_the_rules_that_remain_and_a_broken_one_changes_nothing() {
    let proxy = Proxy::start(FILTERS, named("kept"), 2);
    assert!(passes(&proxy, user(1)));
    let new = json!({ "name": "new", "match": { "path": "/new" }, "limit": 1 });
    proxy.reload(quotas(json!([new, named("kept")["rate_limit"]["rules"][0]]))).unwrap();
    assert!(!passes(&proxy, user(1)) && passes(&proxy, Request::get("/new")));
    assert!(proxy.reload(quotas(json!([{ "name": "kept", "limit": "many" }]))).is_err());
    assert!(!passes(&proxy, user(1)));
}

#[test]
fn the_space_of_rules_that_went_is_used_again_and_starts_empty() {
    let proxy = Proxy::start(FILTERS, named("first"), 2);
    let mut sizes = Vec::new();
    for generation in 0..12 {
        proxy.reload(named(&format!("rule{generation}"))).unwrap();
        assert!((0..300).all(|id| passes(&proxy, user(id))), "a rule inherited another's records");
        proxy.advance(Duration::from_secs(11));
        sizes.push(proxy.shared_data_size());
    }
    let ((early_keys, early_bytes), (keys, bytes)) = (sizes[2], sizes[11]);
    assert!(keys <= early_keys + 16 && bytes <= early_bytes * 5 / 4, "{sizes:?}");
}

#[test]
fn a_rule_keeps_its_state_while_an_old_configuration_still_has_it() {
    let proxy = Proxy::start(FILTERS, named("draining"), 1);
    let open_stream = proxy.send(user(1));
    for name in ["second", "third"] {
        proxy.reload(named(name)).unwrap();
        proxy.advance(Duration::from_secs(60));
    }
    open_stream.respond(Response::new(200));
    proxy.reload(named("draining")).unwrap();
    assert!(!passes(&proxy, user(1)));
}

#[test]
fn max_memory_bounds_a_table_and_a_new_rule_takes_over_the_old_ones_share() {
    let proxy = Proxy::start(FILTERS, named("old"), 1);
    assert!((0..40_000).all(|id| passes(&proxy, user(id))));
    assert!(proxy.metric("rate_limit.old.table_full.action.rejected") > 0);
    assert!((1_000_000..=1 << 20).contains(&proxy.metric("memory_bytes")) && proxy.shared_data_size().1 < 1 << 20);

    proxy.reload(named("new")).unwrap();
    proxy.advance(Duration::from_secs(1));
    assert!((0..1_000).all(|id| passes(&proxy, user(id))));
    assert_eq!(proxy.metric("rate_limit.new.table_full.action.rejected"), 0);
    assert!(proxy.metric("memory_bytes") < 100_000 && proxy.shared_data_size().1 < 100_000);
}

#[test]
fn loading_writes_nothing() {
    assert_eq!(Proxy::start(FILTERS, named("it"), 4).shared_data_size(), (0, 0));
}
