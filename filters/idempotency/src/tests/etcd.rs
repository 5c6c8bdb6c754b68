use seawall_core::callout::CallEvent;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::server::calls_of;
use super::*;

/// Version 1 of the record of `pay("order-7")`, answered by `receipt()`. Proxies of two releases share
/// an etcd, so neither this nor its key may change: add a version instead.
const SAMPLE_KEY: &str = "/shop/idempotency/pay/2e613364f4972bde557fa9f8774f6955";
const SAMPLE: [&str; 8] = [
    "01",               // The version.
    "03",               // Answered.
    "0102030405060708", // The owner.
    "380c33f0552115f7", // The method and URL.
    "958f8e67d123a4fd", // The declared body.
    "0000000000000000", // The content, unread.
    "0058712e0c9d9717", // Running until.
    "c900080000006c6f636174696f6e0b0000002f72656365697074732f310000000070616964",
];

fn sample() -> Vec<u8> {
    let hex = SAMPLE.concat();
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2).unwrap(), 16).unwrap()).collect()
}

fn open() -> Shop {
    Shop::open(json!({ "store": "etcd" }))
}

fn holding(record: Vec<u8>) -> Shop {
    let shop = open();
    shop.etcd.leases.borrow_mut().push(seawall_core::Instant::MAX);
    shop.etcd.keys.borrow_mut().insert(SAMPLE_KEY.into(), (record, 1));
    shop
}

/// Gives worker 0 its leases, so that its next call is a transaction.
fn warmed() -> Shop {
    let shop = open();
    assert_eq!(shop.told(pay("first")), "ran");
    shop.etcd.serve(&shop.proxy);
    shop
}

#[test]
fn the_stored_sample_is_read_and_written() {
    let replay = holding(sample()).send(pay("order-7")).response().unwrap();
    assert_eq!((replay.status(), replay.text("location"), &*replay.body), (201, Some("/receipts/1"), &b"paid"[..]));

    let shop = open();
    shop.told(pay("order-7"));
    shop.etcd.serve(&shop.proxy);
    let (mut written, _) = shop.etcd.keys.borrow()[SAMPLE_KEY.as_bytes()].clone();
    written[2..10].copy_from_slice(&sample()[2..10]);
    assert_eq!(written, sample());
}

#[test]
fn a_record_that_cannot_be_read_is_refused_and_left_alone() {
    for record in [[&[2], &sample()[1..]].concat(), sample()[..9].to_vec(), Vec::new()] {
        let shop = holding(record.clone());
        assert_eq!(shop.told(pay("order-7")), "store_unavailable");
        shop.wait(secs(5));
        assert_eq!(shop.etcd.keys.borrow()[SAMPLE_KEY.as_bytes()].0, record);
    }
}

#[test]
fn keys_share_leases_and_last_their_ttl() {
    let shop = Shop::open(json!({ "store": "etcd", "ttl": "160s" }));
    (0..400).for_each(|key| _ = shop.told(pay(key)));
    shop.wait(secs(9));
    assert_eq!(shop.told(pay("late")), "ran");
    shop.wait(secs(159));
    assert_eq!(shop.etcd.leases.borrow().len(), 2 * shop.proxy.workers());
    assert_eq!(shop.told(pay("late")), "replayed");
    shop.wait(secs(3));
    assert_eq!(shop.told(pay(0)), "ran");
}

#[test]
fn a_revoked_lease_is_replaced() {
    let shop = warmed();
    shop.etcd.leases.borrow_mut().fill(seawall_core::Instant::ZERO);
    let call = shop.proxy.send_to(0, pay(1));
    shop.wait_for(&call);
    assert!(call.is_upstream());
}

#[test]
fn a_store_that_is_away_or_full_refuses_at_once() {
    for (status, cause) in [(Some(14), "unreachable"), (Some(8), "full"), (None, "unreachable")] {
        let (shop, start) = (open(), seawall_core::Instant::BOOT);
        shop.etcd.failure.set(status);
        shop.proxy.set_unreachable(if status.is_none() { &["etcd"] } else { &[] });
        assert_eq!(shop.told(pay(1)), "store_unavailable");
        assert!(shop.proxy.now() - start < secs(1));
        assert_eq!(shop.count(&format!("unavailable.cause.{cause}")), 1);
        shop.etcd.failure.set(None);
        shop.proxy.set_unreachable(&[]);
        assert_eq!(shop.told(pay(1)), "ran");
    }
}

#[test]
fn a_claim_whose_answer_was_lost_is_recognised() {
    let shop = warmed();
    let call = shop.proxy.send_to(0, pay(1));
    let claim = calls_of(&shop.proxy).remove(0);
    shop.etcd.apply(&claim, shop.proxy.now());
    shop.proxy.answer(&claim, CallEvent::Closed(14));
    shop.wait_for(&call);
    assert!(call.is_upstream());
}

#[test]
fn a_claim_that_lands_for_a_request_that_never_runs_is_taken_back() {
    for caller_leaves in [false, true] {
        let shop = warmed();
        let call = shop.proxy.send_to(0, pay(1));
        let claim = calls_of(&shop.proxy).remove(0);
        if caller_leaves {
            call.cancel();
        }
        shop.proxy.advance(secs(2));
        assert!(call.is_done() && call.left_at().is_none());
        let answer = shop.etcd.apply(&claim, shop.proxy.now());
        shop.proxy.answer(&claim, if caller_leaves { answer } else { CallEvent::Closed(4) });
        assert_eq!(shop.told(pay(1)), "ran");
    }
}

#[test]
fn a_retry_that_overtakes_the_result_still_gets_it() {
    let shop = warmed();
    shop.send(pay(1)).respond(receipt());
    let result = calls_of(&shop.proxy);
    let retry = shop.proxy.send(pay(1));
    shop.etcd.serve(&shop.proxy);
    assert!(retry.is_held());
    result.iter().for_each(|call| shop.proxy.answer(call, shop.etcd.apply(call, shop.proxy.now())));
    shop.wait_for(&retry);
    assert_eq!(retry.response().unwrap().reason(), Some("replayed"));
}

#[test]
fn a_result_is_sent_until_etcd_is_back() {
    for (outage, told, lost) in [(30, "replayed", 0), (70, "outcome_unknown", 1)] {
        let shop = open();
        let call = shop.send(pay(1));
        shop.etcd.failure.set(Some(14));
        call.respond(receipt());
        (0..outage).for_each(|_| shop.wait(secs(1)));
        shop.etcd.failure.set(None);
        shop.wait(secs(1));
        assert_eq!((&*shop.told(pay(1)), shop.proxy.metric("idempotency._.lost_writes")), (told, lost));
    }
}

#[test]
fn a_result_survives_the_unloading_of_its_configuration() {
    let shop = open();
    let call = shop.send(pay(1));
    shop.proxy.reload(document(json!({ "store": "etcd", "ttl": "2h" }))).unwrap();
    shop.wait(Duration::from_millis(10));
    call.respond(receipt());
    assert!(!calls_of(&shop.proxy).is_empty(), "these are cancelled");
    // The new workers are never idle.
    for key in 2..60 {
        shop.told(pay(key));
        shop.wait(Duration::from_millis(20));
    }
    assert_eq!(shop.told(pay(1)), "replayed");
}

#[test]
fn responses_that_wait_for_etcd_are_bounded() {
    let shop = Shop::open(json!({ "store": "etcd", "max_body": "1MiB", "max_storage": "1GiB" }));
    let begin = |key| {
        let call = shop.proxy.send_to(0, pay(key));
        shop.wait_for(&call);
        call
    };
    let calls: Vec<_> = (0..20).map(begin).collect();
    calls.iter().for_each(|call| call.respond(Response::new(200).body(vec![0; 1 << 20])));
    assert_eq!(["kept", "not_kept"].map(|result| shop.count(&format!("ended.result.{result}"))), [16, 4]);
}
