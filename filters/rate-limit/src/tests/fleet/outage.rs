#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn rule(fallback_percent: u32) -> Value {
    json!({ "limit": 100, "per": "1h", "fallback_percent": fallback_percent })
}

#[test]
fn a_missing_service_leaves_each_proxy_its_share_and_is_told_on_its_return() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, rule(20));
        fleet.proxies.iter().for_each(|proxy| proxy.set_unreachable(&["limits"]));
        assert_eq!([0, 1, 2].map(|proxy| fleet.passes(proxy, 50, &anyone())), [20; 3]);
        assert_eq!((fleet.metric("_.service_down"), fleet.metric("api.fallback_requests")), (3, 150));

        fleet.proxies.iter().for_each(|proxy| proxy.set_unreachable(&[]));
        fleet.wait(500);
        assert_eq!([0, 1, 2].map(|proxy| fleet.passes(proxy, 1, &anyone())), [1; 3]);
        fleet.wait(10);
        assert_eq!(fleet.metric("_.service_down"), 0);
        (0..3).for_each(|proxy| _ = fleet.passes(proxy, 100, &anyone()));
        assert!((90..=100).contains(&fleet.total()), "{kind:?}: {}", fleet.total());
        assert_eq!(fleet.proxies[0].log().len(), 2);
    }
}

#[test]
fn a_slow_service_delays_few_requests_and_burns_little() {
    let mut fleet = Fleet::start(Kind::Ratelimit, json!({ "limit": 10_000, "per": "1h" }));
    fleet.latency = ms(60_000);
    fleet.offer([100, 0, 0], 260, &mut fastrand::Rng::with_seed(1));
    for _ in 0..3000 {
        fleet.send(0, anyone());
        fleet.step();
    }
    fleet.wait(500);
    assert!(fleet.refused.is_empty() && fleet.held.is_empty());
    assert!(fleet.server.calls <= 6 && fleet.server.counted() <= 6, "{}", fleet.server.calls);
}

#[test]
fn without_a_fallback_requests_are_refused_until_the_service_returns() {
    let mut fleet = Fleet::start(Kind::Limitador, rule(0));
    fleet.latency = ms(60_000);
    assert_eq!(fleet.passes(0, 5, &anyone()), 0);
    assert!(fleet.refused.iter().all(|reply| (reply.status(), reply.reason()) == (503, Some("store_unavailable"))));
    fleet.latency = ms(1);
    fleet.wait(500);
    assert_eq!(fleet.passes(0, 5, &anyone()), 5);
}

#[test]
fn nonsense_from_the_service_is_a_failure() {
    for answer in [vec![], vec![0xff; 9]] {
        let proxy = Proxy::start(FILTERS, fleet_document(rule(100)), 1);
        let call = proxy.send(anyone());
        proxy.answer(&proxy.take_callouts()[0], CallEvent::Message(answer));
        assert!(call.is_upstream());
        assert_eq!(proxy.metric("rate_limit.api.service_calls.result.failed"), 1);
    }
}

#[test]
fn a_call_that_dies_with_its_worker_is_made_again() {
    let mut fleet = Fleet::start(Kind::Ratelimit, rule(0));
    let proxy = fleet.proxies[0].clone();
    let _lost = proxy.send_to(0, anyone());
    proxy.kill(0, fleet_document(rule(0))).unwrap();
    assert_eq!(fleet.passes(0, 2, &anyone()), 2);
}

#[test]
fn what_a_caller_who_left_asked_for_goes_to_the_next() {
    let mut fleet = Fleet::start(Kind::Ratelimit, json!({ "limit": 1, "per": "1h" }));
    fleet.proxies[0].send(anyone()).cancel();
    fleet.wait(5);
    assert_eq!(fleet.passes(0, 2, &anyone()), 1);
}

#[test]
fn a_key_that_spent_its_whole_share_still_notices_the_return() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, rule(100));
        fleet.proxies[0].set_unreachable(&["limits"]);
        assert_eq!(fleet.passes(0, 150, &anyone()), 100);
        fleet.proxies[0].set_unreachable(&[]);
        fleet.wait(500);
        assert_eq!(fleet.passes(0, 1, &anyone()), 0);
        fleet.wait(10);
        assert_eq!(fleet.metric("_.service_down"), 0, "{kind:?}");
    }
}

#[test]
fn a_debt_that_limitador_refuses_is_not_spent_again() {
    let mut fleet = Fleet::start(Kind::Limitador, rule(50));
    assert_eq!(fleet.passes(0, 60, &anyone()), 60);
    fleet.proxies[1].set_unreachable(&["limits"]);
    assert_eq!(fleet.passes(1, 45, &anyone()), 45);
    fleet.proxies[1].set_unreachable(&[]);
    fleet.wait(500);
    assert!(fleet.passes(1, 50, &anyone()) <= 3, "{}", fleet.total());
}
