#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn a_success_that_completes_the_minimum_can_open_it() {
    let proxy = start(json!({"min_requests": 5, "failure_percent": 50}));
    play(&proxy, "xxx.");
    assert_eq!(state(&proxy), "closed");
    play(&proxy, ".");
    assert_eq!(proxy.log(), ["seawall: circuit_breaker.r [service] is open for 5s: 3 of 5 calls failed"]);
    wait(&proxy, 1_500);
    let refusal = proxy.call(get(), Response::new(200));
    assert_eq!((refusal.status(), refusal.reason()), (503, Some("circuit_open")));
    assert_eq!(refusal.text("retry-after"), Some("4"));
}

#[test]
fn the_defaults_open_at_half_of_twenty_and_close_after_three_probes() {
    let proxy = start(json!({}));
    play(&proxy, &".x".repeat(10));
    assert_eq!(state(&proxy), "open");
    wait(&proxy, 5_000);
    play(&proxy, "..");
    assert_eq!(state(&proxy), "half_open");
    play(&proxy, ".");
    assert_eq!(state(&proxy), "closed");
}

#[test]
fn a_success_ends_a_run_of_failures() {
    let proxy = start(json!({"consecutive_failures": 3}));
    play(&proxy, ".x.xx");
    assert_eq!(state(&proxy), "closed");
    play(&proxy, "x");
    assert_eq!(state(&proxy), "open");
}

#[test]
fn another_trigger_turns_the_default_share_off() {
    let proxy = start(json!({"consecutive_failures": 3}));
    play(&proxy, &"xx.".repeat(30));
    assert_eq!(state(&proxy), "closed");
}

#[test]
fn failures_are_counted_within_a_time_window() {
    let proxy = start(json!({"failure_count": 3, "window": "1s"}));
    play(&proxy, "xx");
    wait(&proxy, 1_000);
    play(&proxy, "x....x....");
    assert_eq!(state(&proxy), "closed");
    play(&proxy, "x");
    assert!(proxy.log()[0].ends_with("failures in the window reached 3"));
}

#[test]
fn a_count_window_holds_exactly_its_calls_however_old() {
    for size in [3, 64, 65, 512] {
        let proxy = start(json!({"failure_count": 2, "window_calls": size}));
        play(&proxy, &format!("x{}x", ".".repeat(size - 1)));
        assert_eq!(state(&proxy), "closed");
        wait(&proxy, 300_000);
        play(&proxy, &format!("{}x", ".".repeat(size - 2)));
        assert_eq!(state(&proxy), "open");
    }
}

#[test]
fn a_small_count_window_lowers_the_minimum() {
    let proxy = start(json!({"window_calls": 4}));
    play(&proxy, "......x");
    assert_eq!(state(&proxy), "closed");
    play(&proxy, "x");
    assert!(proxy.log()[0].ends_with("2 of 4 calls failed"));
}

#[test]
fn slow_calls_open_it_and_a_slow_probe_keeps_it_open() {
    let proxy = start(json!({"slow_percent": 50, "slow_after": "200ms", "min_requests": 4}));
    let take = |millis| {
        let call = proxy.send(get());
        wait(&proxy, millis);
        call.respond(Response::new(200));
    };
    [199, 200, 10].into_iter().for_each(take);
    assert_eq!(state(&proxy), "closed");
    take(300);
    assert!(proxy.log()[0].ends_with("2 of 4 calls were slow"));
    wait(&proxy, 5_000);
    take(300);
    assert!(proxy.log()[2].ends_with("is open for 4700ms: a probe was slow"), "{:?}", proxy.log());
}

#[test]
fn saved_up_successes_are_all_counted() {
    let proxy = start(json!({}));
    play(&proxy, &".".repeat(2_001));
    play(&proxy, &"x".repeat(2_001));
    assert!(proxy.log()[0].ends_with("2001 of 4002 calls failed"), "{:?}", proxy.log());
}

#[test]
fn saved_up_successes_age_like_any_others() {
    let proxy = start(json!({}));
    play(&proxy, &".".repeat(2_001));
    wait(&proxy, 9_000);
    play(&proxy, "xxxx");
    wait(&proxy, 1_000);
    play(&proxy, &"x".repeat(16));
    assert!(proxy.log()[0].ends_with("20 of 20 calls failed"), "{:?}", proxy.log());
}

#[test]
fn a_busy_breaker_that_one_worker_opens_is_open_for_all_at_once() {
    let proxy = start(json!({"failure_count": 1, "failure_percent": 50}));
    play(&proxy, &".".repeat(2_000));
    play(&proxy, "x");
    assert!((0..4).all(|_| super::refuses(&proxy, super::get())));
}

#[test]
fn trouble_on_one_worker_stops_the_others_from_saving_up_successes() {
    let writes_elsewhere = |bad_calls: usize, status, millis| {
        let proxy = start(json!({"failure_percent": 50, "slow_percent": 50, "slow_after": "2ms"}));
        play(&proxy, &".".repeat(4_000));
        wait(&proxy, 100);
        play(&proxy, "....");
        let calls: Vec<_> = (0..bad_calls).map(|_| proxy.send_to(0, get())).collect();
        wait(&proxy, millis);
        calls.iter().for_each(|call| call.respond(Response::new(status)));
        proxy.take_hostcalls();
        (0..10).for_each(|_| proxy.send_to(1, get()).respond(Response::new(200)));
        assert_eq!(state(&proxy), "closed");
        proxy.take_hostcalls().get("swap_shared").copied().unwrap_or(0)
    };
    for (status, millis) in [(500, 0), (200, 2)] {
        assert!(writes_elsewhere(1, status, millis) <= 1, "{status}");
        assert!(writes_elsewhere(2_000, status, millis) >= 10, "{status}");
    }
}
