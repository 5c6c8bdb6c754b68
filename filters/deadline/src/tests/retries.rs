use seawall_core::Direction;
use seawall_sim::{Faults, Response};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn attempt(number: u32) -> Request {
    Request::get("/").header("x-envoy-attempt-count", number.to_string())
}

fn is_admitted(proxy: &Proxy, request: Request) -> bool {
    proxy.call(request, Response::new(503)).reason().is_none()
}

/// A call that fails and is retried three times. Gives how many attempts reached the upstream.
fn failing_call(proxy: &Proxy) -> usize {
    assert!(is_admitted(proxy, attempt(1)), "a first attempt was refused");
    1 + (2..=4).filter(|&number| is_admitted(proxy, attempt(number))).count()
}

#[test]
fn a_hundred_failing_calls_reach_the_upstream_123_times() {
    let rule = json!({ "retry_budget": { "percent": 20, "min_retries": 3 } });
    for workers in [1, 3, 7] {
        let proxy = Proxy::start(FILTERS, document(rule.clone()), workers);
        assert_eq!((0..100).map(|_| failing_call(&proxy)).sum::<usize>(), 123);
        assert_eq!((outcome(&proxy, "passed"), outcome(&proxy, "retry_budget")), (123, 277));
    }
}

#[test]
fn racing_retries_never_overshoot() {
    for seed in 0..20 {
        let proxy = Proxy::try_start(FILTERS, document(json!({ "retry_budget": { "min_retries": 10 } })), 8, seed);
        let calls = proxy.unwrap().send_together((0..60).map(|_| attempt(2)));
        assert_eq!(calls.iter().filter(|call| call.is_upstream()).count(), 10, "seed {seed}");
    }
}

#[test]
fn a_healthy_spell_is_not_saved_up_for_a_storm() {
    let proxy = Proxy::start(FILTERS, document(json!({ "retry_budget": {} })), 3);
    let second = |call: &dyn Fn() -> usize| (0..100).map(|_| (call(), proxy.advance(ms(10))).0).sum::<usize>();
    for _ in 0..10 {
        second(&|| is_admitted(&proxy, attempt(1)).into());
    }
    let loads: Vec<_> = (0..15).map(|_| second(&|| failing_call(&proxy))).collect();
    assert!(loads.iter().all(|load| *load <= 130), "{loads:?}");
    assert!((1750..=1830).contains(&loads.iter().sum::<usize>()), "{loads:?}");
}

#[test]
fn what_marks_a_retry() {
    let proxy = start(json!({ "retry_budget": { "percent": 0, "min_retries": 0 } }));
    let grpc = |value| Request::get("/").header("grpc-previous-rpc-attempts", value);
    for first in [Request::get("/"), attempt(0), attempt(1), grpc("0"), grpc("-1"), grpc("many")] {
        assert!(is_admitted(&proxy, first));
    }
    for retry in [attempt(2), attempt(1).header("x-envoy-attempt-count", "3"), grpc("1"), grpc("0, 2")] {
        let response = proxy.call(retry, Response::new(200));
        assert_eq!((response.status(), response.reason()), (503, Some("retry_budget")));
    }
}

#[test]
fn the_budget_survives_a_reload_and_returns_after_the_window() {
    let rule = json!({ "retry_budget": { "min_retries": 1 } });
    let proxy = start(rule.clone());
    assert!(is_admitted(&proxy, attempt(2)));
    proxy.reload(document(rule)).unwrap();
    assert!(!is_admitted(&proxy, attempt(2)));
    assert!(is_admitted(&proxy, attempt(2).direction(Direction::Outbound)), "each direction has its own");
    proxy.advance(Duration::from_secs(10));
    assert!(is_admitted(&proxy, attempt(2)));
}

#[test]
fn a_spent_retry_is_not_charged() {
    let proxy = start(json!({ "timeout": "1s", "retry_budget": { "min_retries": 1 } }));
    assert!(!is_admitted(&proxy, attempt(2).header("x-request-timeout-ms", "0")));
    assert!(is_admitted(&proxy, attempt(2)));
}

#[test]
fn first_attempts_rarely_touch_shared_state() {
    let proxy = Proxy::start(FILTERS, document(json!({ "retry_budget": {} })), 1);
    is_admitted(&proxy, attempt(1));
    proxy.take_hostcalls();
    (0..320).for_each(|_| assert!(is_admitted(&proxy, attempt(1))));
    assert_eq!(proxy.take_hostcalls()["swap_shared"], 10);
}

#[test]
fn a_lost_race_refuses_only_retries_and_a_failing_host_refuses_nothing() {
    let admitted = |faults| {
        let proxy = start(json!({ "retry_budget": {} }));
        proxy.advance(ms(1_000));
        proxy.set_faults(faults);
        [1, 2].map(|number| is_admitted(&proxy, attempt(number)))
    };
    assert_eq!(admitted(Faults { conflict: 1.0, failure: 0.0 }), [true, false]);
    assert_eq!(admitted(Faults { conflict: 0.0, failure: 1.0 }), [true, true]);
}

#[test]
fn a_refused_retry_loses_no_first_attempt_that_was_saved_up() {
    let proxy = Proxy::start(FILTERS, document(json!({ "retry_budget": { "percent": 10, "min_retries": 0 } })), 1);
    proxy.advance(Duration::from_secs(60));
    let then_a_retry = |first_attempts| {
        (0..first_attempts).for_each(|_| assert!(is_admitted(&proxy, attempt(1))));
        is_admitted(&proxy, attempt(2))
    };
    assert_eq!([then_a_retry(9), then_a_retry(1)], [false, true]);
}
