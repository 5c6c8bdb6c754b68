use seawall_core::{ConfigError, Exchange, Filter, Hooks, Setup, Verdict};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn unfinished(key: u32) -> Request {
    Request { has_body: true, is_unfinished: true, ..pay(key) }
}

fn upload(shop: &Shop, key: u32, chunks: &[&str]) -> String {
    let call = shop.proxy.send(unfinished(key));
    for chunk in chunks {
        shop.wait(Duration::from_millis(600));
        call.upload(chunk);
        assert!(call.is_held());
    }
    call.end_request();
    shop.wait_for(&call);
    call.respond(receipt());
    call.response().unwrap().reason().unwrap_or("ran").into()
}

#[test]
fn length_compares_the_length_and_any_digest() {
    Shop::with_each_store(json!({}), |shop| {
        let sized = |length: &str| Request { has_body: true, ..pay(1) }.header("content-length", length);
        let first = || sized("3").header("content-digest", "sha-256=:YQ==:");
        assert_eq!([shop.told(first()), shop.told(first())], ["ran", "replayed"]);
        let digest = |value| sized("3").header("content-digest", value);
        for other in
            [sized("3"), digest("sha-256=:Yg==:"), sized("4").header("content-digest", "sha-256=:YQ==:"), pay(1)]
        {
            assert_eq!(shop.told(other), "key_mismatch");
        }
    });
}

#[test]
fn content_compares_bytes_however_they_are_cut() {
    Shop::with_each_store(json!({ "compare_body": "content" }), |shop| {
        assert_eq!(upload(shop, 1, &["pay ", "10 ", "euros"]), "ran");
        assert_eq!(upload(shop, 1, &["p", "a", "y", " ", "10 euros"]), "replayed");
        assert_eq!(upload(shop, 1, &["pay ", "99 ", "euros"]), "key_mismatch");
        assert_eq!(shop.told(pay(1)), "key_mismatch");
    });
}

#[test]
fn a_body_that_does_not_come_is_refused_and_takes_no_key() {
    let shop = Shop::open(json!({ "compare_body": "content" }));
    assert_eq!(shop.told(unfinished(1)), "store_unavailable");
    assert!(shop.proxy.log().iter().any(|line| line.contains("allow_on_headers_stop_iteration")));

    let stalled = shop.proxy.send(unfinished(1));
    stalled.upload("pay");
    shop.wait(secs(59));
    assert!(stalled.is_held());
    shop.wait(secs(2));
    assert_eq!(stalled.response().unwrap().status(), 503);
    assert_eq!(["body_unseen", "body_stalled"].map(|cause| shop.count(&format!("unavailable.cause.{cause}"))), [1, 1]);
    assert_eq!(upload(&shop, 1, &["pay"]), "ran");
}

#[test]
fn a_change_of_comparison_keeps_the_keys() {
    let shop = Shop::open(json!({}));
    assert_eq!(shop.told(Request { has_body: true, ..pay(1) }), "ran");
    shop.proxy.reload(document(json!({ "compare_body": "content" }))).unwrap();
    assert_eq!(upload(&shop, 1, &["pay"]), "replayed");
}

/// Holds every request for a second, as a rate limit may.
struct Queue;

impl Filter for Queue {
    const SECTION: &'static str = "rate_limit";
    const HOOKS: Hooks = Hooks::HOLD;

    type Config = bool;
    type Stream = ();

    fn new(_: bool, _: &mut Setup<'_>) -> Result<Self, ConfigError> {
        Ok(Self)
    }

    fn on_request(&mut self, (): &mut (), exchange: &mut Exchange<'_>) -> Verdict {
        Verdict::Hold { until: exchange.now() + secs(1) }
    }
}

#[test]
fn chunks_that_come_while_an_earlier_filter_holds_the_request_count() {
    const BOTH: &[Kind] = &[Kind::of::<Queue>(), Kind::of::<Idempotency>()];
    let mut document = document(json!({ "compare_body": "content" }));
    document["rate_limit"] = true.into();
    let shop = Shop { proxy: Proxy::start(BOTH, document, 1), etcd: Server::default() };
    assert_eq!(upload(&shop, 1, &["pay ", "10 ", "euros"]), "ran");
    assert_eq!(upload(&shop, 1, &["pay 10 euros"]), "replayed");
    assert_eq!(upload(&shop, 1, &["get ", "10 ", "euros"]), "key_mismatch");
}

#[test]
fn a_request_without_a_body_is_not_held_for_one() {
    let shop = Shop::open(json!({ "compare_body": "content" }));
    assert!(shop.proxy.send(pay(1)).is_upstream());
    assert!(!shop.proxy.take_hostcalls().contains_key("request_body"));
}
