use std::collections::HashMap;

use seawall_core::{Direction, Duration};
use seawall_sim::{Faults, Proxy};
use serde_json::{Value, json};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use crate::filters::{FILTERS, passes, quotas, user};

fn per_user(limit: u64, max_keys: u32) -> Value {
    quotas(json!([{ "name": "it", "key": "header.x-user", "limit": limit, "per": "1h", "max_keys": max_keys }]))
}

fn table_full(proxy: &Proxy) -> [i64; 2] {
    ["evicted", "rejected"].map(|action| proxy.metric(&format!("rate_limit.it.table_full.action.{action}")))
}

#[test]
fn racing_workers_stay_exact_while_pages_split() {
    for seed in 0..8 {
        let proxy = Proxy::try_start(FILTERS, per_user(3, 100_000), 8, seed).unwrap();
        proxy.set_faults(Faults { conflict: 0.1, ..Faults::default() });
        let calls = proxy.send_together((0..2_000).map(|n| user(n / 5)));
        let mut passed = HashMap::<String, u32>::new();
        for call in calls.iter().filter(|call| call.is_upstream()) {
            *passed.entry(call.sent("x-user").unwrap()).or_default() += 1;
        }
        assert!(passed.len() == 400 && passed.values().all(|&count| count == 3), "seed {seed}");
        assert!(proxy.take_hostcalls()["swap_lost"] > 100 && proxy.shared_data_size().0 > 8);
    }
}

#[test]
fn a_split_that_a_failing_host_broke_off_loses_nothing() {
    let proxy = Proxy::start(FILTERS, per_user(1, 100_000), 4);
    let mut recorded = Vec::new();
    proxy.set_faults(Faults { failure: 0.05, ..Faults::default() });
    for id in 0..2_000 {
        let errors = proxy.metric("host_errors");
        assert!(passes(&proxy, user(id)) || proxy.metric("host_errors") > errors);
        recorded.extend((proxy.metric("host_errors") == errors).then_some(id));
    }
    proxy.set_faults(Faults::default());
    assert!((1_000..1_900).contains(&recorded.len()));
    assert!(recorded.into_iter().all(|id| !passes(&proxy, user(id))));
}

#[test]
fn endless_contention_refuses_and_is_counted() {
    let proxy = Proxy::start(FILTERS, per_user(5, 10), 1);
    assert!(passes(&proxy, user(1)));
    proxy.set_faults(Faults { conflict: 1.0, ..Faults::default() });
    assert!(!passes(&proxy, user(1)));
    assert_eq!(proxy.metric("contended"), 1);
}

#[test]
fn it_holds_max_keys_and_then_stops_growing() {
    let proxy = Proxy::start(FILTERS, per_user(2, 2_000), 4);
    assert!((0..2_000).all(|id| passes(&proxy, user(id))));
    assert_eq!(table_full(&proxy), [0, 0]);
    let (_, bytes_at_max_keys) = proxy.shared_data_size();
    assert!(bytes_at_max_keys < 2_000 * 48);

    assert!(passes(&proxy, user(0)) && !passes(&proxy, user(0)));
    assert!((2_000..12_000).all(|id| passes(&proxy, user(id))));
    assert!(proxy.shared_data_size().1 <= bytes_at_max_keys * 105 / 100);
    assert!(table_full(&proxy)[0] > 8_000);
    assert!(!passes(&proxy, user(0)), "a pinned record was evicted");
}

#[test]
fn pinned_records_fill_a_table_until_they_expire() {
    let proxy = Proxy::start(FILTERS, per_user(1, 10), 2);
    assert!((0..11).all(|id| passes(&proxy, user(id))));
    assert_eq!(table_full(&proxy), [0, 1]);
    proxy.advance(Duration::from_secs(3_600));
    assert!((5..15).all(|id| passes(&proxy, user(id)) && !passes(&proxy, user(id))));
    assert_eq!(table_full(&proxy), [0, 1]);
}

#[test]
fn changing_max_keys_either_way_keeps_the_records() {
    let proxy = Proxy::start(FILTERS, per_user(1, 1_000), 2);
    assert!((0..500).all(|id| passes(&proxy, user(id))));
    for max_keys in [50, 1_000_000] {
        proxy.reload(per_user(1, max_keys)).unwrap();
        assert!((0..500).all(|id| !passes(&proxy, user(id))));
    }
}

#[test]
fn directions_are_kept_apart() {
    let proxy = Proxy::start(FILTERS, per_user(1, 1_000), 1);
    let requests = || {
        [Direction::Inbound, Direction::Outbound]
            .into_iter()
            .flat_map(|way| (0..200).map(move |id| user(id).direction(way)))
    };
    assert!(requests().all(|request| passes(&proxy, request)));
    assert!(requests().all(|request| !passes(&proxy, request)));
}

#[test]
fn an_update_is_one_read_and_one_write_however_large_the_table() {
    let proxy = Proxy::start(FILTERS, per_user(9, 100_000), 1);
    assert!((0..6_000).all(|id| passes(&proxy, user(id % 3_000))));
    proxy.take_hostcalls();
    assert!((0..3_000).all(|id| passes(&proxy, user(id))));
    let calls = proxy.take_hostcalls();
    assert_eq!((calls["get_shared"], calls["swap_shared"]), (3_000, 3_000));
}
