#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

use super::clients::in_lane;

fn rule(limit: u32, max_keys: u32) -> Value {
    json!({ "key": "header.x-user", "limit": limit, "per": "1d", "max_keys": max_keys })
}

fn flood(proxy: &Proxy, ids: std::ops::Range<u32>) -> usize {
    ids.map(|id| (passes(proxy, 1, &user(id)), proxy.advance(ms(1))).0).sum()
}

#[test]
fn a_flood_of_keys_neither_resets_a_spent_client_nor_locks_out_newcomers() {
    for (limit, max_keys) in [(5, 100_000), (5, 100), (5, 8), (1, 100)] {
        let proxy = start(rule(limit, max_keys));
        let limit = limit as usize;
        assert_eq!(passes(&proxy, limit, &user("spent")), limit);
        assert_eq!(passes(&proxy, limit + 1, &user("refused")), limit);
        proxy.advance(ms(1));

        assert_eq!(flood(&proxy, 0..1000), 1000);

        assert_eq!(["spent", "refused", "new"].map(|id| passes(&proxy, 9, &user(id))), [0, 0, limit], "{max_keys}");
        assert_eq!(proxy.metric("rate_limit.api.table_full.action.evicted") > 0, max_keys < 1000);
    }
}

#[test]
fn busy_clients_are_limited_in_the_midst_of_a_flood() {
    let proxy = start(rule(5, 1000));
    flood(&proxy, 0..3000);
    let round = |round: u32| {
        flood(&proxy, 10_000 + round * 20..10_020 + round * 20);
        (0..100).map(|id| passes(&proxy, 1, &user(format!("busy-{id}")))).sum::<usize>()
    };
    assert_eq!((0..20).map(round).sum::<usize>(), 500);
}

#[test]
fn memory_is_flat_beyond_max_keys() {
    let proxy = start(rule(5, 2000));
    flood(&proxy, 0..6000);
    let (cells, bytes) = proxy.shared_data_size();
    flood(&proxy, 6000..12_000);
    assert_eq!(proxy.shared_data_size(), (cells, bytes));
    assert!(bytes < 2000 * 48, "{bytes}");
}

#[test]
fn a_load_test_evicts_no_real_key() {
    let proxy = start(rule(5, 8));
    passes(&proxy, 1, &user("ada"));
    (0..200).for_each(|id| _ = passes(&proxy, 6, &in_lane(user(id), "loadtest")));
    assert_eq!(passes(&proxy, 9, &user("ada")), 4);
}

#[test]
fn a_pass_is_one_read_and_one_write_and_a_repeated_refusal_writes_nothing() {
    let proxy = Proxy::start(FILTERS, document(rule(2, 100)), 1);
    let cost_of_next = || {
        proxy.take_hostcalls();
        call(&proxy, user("ada"));
        let calls = proxy.take_hostcalls();
        ["get_shared", "swap_shared"].map(|name| calls.get(name).copied().unwrap_or(0))
    };
    cost_of_next();
    assert_eq!([(); 3].map(|()| cost_of_next()), [[1, 1], [1, 1], [1, 0]]);
}
