#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn a_full_store_refuses_and_drops_no_live_key() {
    Shop::with_each_store(json!({ "max_keys": 200, "ttl": "1h" }), |shop| {
        let ran: Vec<_> = (0..400).filter(|user| shop.told(pay_as(&user.to_string(), 1)) == "ran").collect();
        assert!((195..=200).contains(&ran.len()), "{}", ran.len());
        assert_eq!(shop.count("unavailable.cause.full"), 400 - ran.len() as i64);
        assert!(ran.iter().all(|user| shop.told(pay_as(&user.to_string(), 1)) == "replayed"));
        shop.wait(secs(4_500));
        assert_eq!(shop.told(pay(1)), "ran");
    });
}

#[test]
fn one_caller_cannot_fill_the_store_with_keys() {
    Shop::with_each_store(json!({ "max_keys": 200 }), |shop| {
        let calls = shop.proxy.send_together((0..100).map(pay));
        calls.iter().for_each(|call| shop.wait_for(call));
        assert_eq!(calls.iter().filter(|call| call.is_upstream()).count(), 20);
        assert_eq!(shop.count("unavailable.cause.caller_full"), 80);
        assert_eq!(shop.told(pay_as("bob", 1)), "ran");
    });
}

#[test]
fn one_caller_cannot_fill_the_store_with_bytes() {
    Shop::with_each_store(json!({ "max_storage": "1MiB" }), |shop| {
        let large = || Response::new(200).body(vec![0; 60_000]);
        let calls: Vec<_> = (0..50).map(|key| shop.send(pay(key))).collect();
        calls.iter().for_each(|call| call.respond(large()));
        assert_eq!(shop.count("ended.result.kept"), 2);
        assert_eq!([0, 49, 50].map(|key| shop.told(pay(key))), ["replayed", "already_done", "store_unavailable"]);
        assert_eq!([0, 0].map(|key| shop.answered(pay_as("bob", key), large())), ["ran", "replayed"]);
    });
}

#[test]
fn among_everyone_a_caller_is_an_address() {
    let shop = Shop::open(json!({ "audience": "everyone", "max_keys_per_caller": 1 }));
    let elsewhere = |key| pay_as("bob", key).from("192.0.2.9:1");
    let answers = [pay(1), pay(2), elsewhere(1), elsewhere(2)].map(|request| shop.told(request));
    assert_eq!(answers, ["ran", "store_unavailable", "replayed", "ran"]);
}

#[test]
fn duplicates_use_none_of_a_callers_share() {
    Shop::with_each_store(json!({ "max_keys_per_caller": 2 }), |shop| {
        (0..10).for_each(|_| _ = shop.told(pay(1)));
        assert_eq!([2, 3].map(|key| shop.told(pay(key))), ["ran", "store_unavailable"]);
    });
}

#[test]
fn expired_responses_make_way_for_new_ones() {
    let shop =
        Shop::open(json!({ "max_storage": "64KiB", "max_keys": 1000, "max_keys_per_caller": 1000, "ttl": "10s" }));
    for key in 0..2_000 {
        assert_eq!(shop.answered(pay(key), Response::new(200).body(vec![0; 800])), "ran");
        shop.wait(Duration::from_millis(250));
    }
    assert_eq!(shop.count("ended.result.kept"), 2_000);
    assert!(shop.proxy.shared_data_size().1 < 100_000);
}

#[test]
fn a_request_that_no_rule_takes_touches_no_shared_state() {
    let shop = Shop::open(json!({}));
    shop.wait(secs(1));
    shop.proxy.take_hostcalls();
    shop.proxy.call(Request::get("/"), receipt());
    assert_eq!(shop.proxy.take_hostcalls(), [("header", 1)].into());
}
