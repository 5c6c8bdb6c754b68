//! Limits, eviction, and the cost of a healthy request.

use serde_json::json;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn fetch(proxy: &Proxy, path: &str) {
    proxy.call(Request::get(path), page(&format!("{path:1000}")));
}

fn copies_of(proxy: &Proxy, prefix: &str, count: usize) -> usize {
    (0..count).filter(|n| copy_for(proxy, Request::get(&format!("/{prefix}/{n}"))).is_some()).count()
}

fn fetch_all(proxy: &Proxy, prefix: &str, count: usize) {
    (0..count).for_each(|n| fetch(proxy, &format!("/{prefix}/{n}")));
}

#[test]
fn a_crawl_flushes_nothing_that_was_asked_for_twice() {
    let limits = [
        json!({"max_storage": "128KiB"}),
        json!({"max_keys": 200}),
        json!({"max_storage": "128KiB", "fresh_for": "1s"}),
    ];
    for rule in limits {
        let proxy = start(rule.clone());
        (0..2).for_each(|_| fetch_all(&proxy, "hot", 50));
        wait(&proxy, 1_800_000);
        fetch_all(&proxy, "crawl", 3_000);
        assert_eq!(copies_of(&proxy, "hot", 50), 50, "{rule}");
        assert!(copies_of(&proxy, "crawl", 3_000) < 400, "{rule}");
    }
}

#[test]
fn a_response_that_nothing_makes_way_for_is_counted() {
    let proxy = start(json!({"max_storage": "128KiB"}));
    (0..4).for_each(|_| fetch_all(&proxy, "hot", 400));
    fetch_all(&proxy, "crawl", 100);
    assert!(metric(&proxy, "not_stored.reason.full") > 0);
    assert_eq!(metric(&proxy, "not_stored.reason.busy"), 0);
}

#[test]
fn new_favourites_displace_old_ones_within_the_limit() {
    let proxy = start(json!({"max_storage": "64KiB"}));
    (0..10).for_each(|_| fetch_all(&proxy, "old", 100));
    wait(&proxy, 900_000);
    (0..10).for_each(|_| fetch_all(&proxy, "new", 30));
    assert_eq!(copies_of(&proxy, "new", 30), 30);
    assert!((60_000..=65_536).contains(&metric(&proxy, "stored_bytes")));
    assert!(metric(&proxy, "evictions") >= 30);
}

#[test]
fn memory_stays_flat_under_endless_new_urls() {
    let proxy = start(json!({"max_storage": "64KiB", "max_keys": 100}));
    fetch_all(&proxy, "first", 2_000);
    let (keys, bytes) = proxy.shared_data_size();
    fetch_all(&proxy, "second", 2_000);
    let (keys_later, bytes_later) = proxy.shared_data_size();
    assert!(keys_later <= keys + 1 && bytes_later <= bytes + 2_048, "{keys} {bytes}, {keys_later} {bytes_later}");
}

#[test]
fn a_hot_url_is_copied_once_a_second_and_otherwise_not_even_read() {
    let proxy = start(json!({}));
    (0..20).for_each(|_| fetch(&proxy, "/"));
    proxy.take_hostcalls();
    (0..100).for_each(|_| fetch(&proxy, "/"));
    let calls = proxy.take_hostcalls();
    assert_eq!((calls.get("swap_shared"), calls.get("response_chunk")), (None, None), "{calls:?}");
    assert!(calls.get("got_shared_bytes") <= Some(&16), "each worker reads it twice, and then remembers: {calls:?}");

    for _ in 0..1_000 {
        wait(&proxy, 10);
        fetch(&proxy, "/");
    }
    assert_eq!(metric(&proxy, "stored"), 11);
}

#[test]
fn a_short_lived_copy_is_renewed_before_it_lapses() {
    let proxy = start(json!({"max_stale": "2s", "refresh_every": "1h"}));
    for _ in 0..50 {
        warm(&proxy, get(), page("good"));
        wait(&proxy, 200);
        assert!(has_copy(&proxy));
    }
}

#[test]
fn each_chunk_goes_on_at_once_and_copying_stops_at_max_body() {
    for (chunks, is_stored) in [(4, true), (50, false)] {
        let proxy = start(json!({"max_body": "1KiB"}));
        let call = proxy.send(get());
        call.respond_headers(Response::new(200));
        for sent in 1..=chunks {
            call.chunk([b'x'; 256]);
            assert_eq!(call.response().unwrap().body.len(), sent * 256);
        }
        call.end(None);
        assert!(proxy.take_hostcalls()["response_chunk"] <= 6);
        assert_eq!(copy_for(&proxy, get()), is_stored.then(|| "x".repeat(1_024)));
    }
}

#[test]
fn unfinished_responses_hold_bounded_memory_and_give_it_back() {
    let proxy = start(json!({"max_body": "1MiB"}));
    let stall = |n| {
        let call = proxy.send_to(0, Request::get(&format!("/{n}")));
        call.respond_headers(Response::new(200));
        call.chunk(vec![0; 1 << 20]);
        call
    };
    (0..20).map(stall).collect::<Vec<_>>().iter().for_each(seawall_sim::Call::cancel);
    assert_eq!(metric(&proxy, "not_stored.reason.busy"), 5);
    stall(20).end(None);
    assert_eq!(metric(&proxy, "stored"), 1);
}
