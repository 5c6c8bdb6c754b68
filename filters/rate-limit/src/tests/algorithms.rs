#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

use crate::filter::MOST_WAITING;

fn send(proxy: &Proxy, count: usize) -> Vec<Call> {
    (0..count).map(|_| proxy.send(anyone())).collect()
}

#[test]
fn every_algorithm_is_exact_for_a_cold_key_on_racing_workers() {
    let rules = [
        json!({ "limit": 100, "per": "1d" }),
        json!({ "limit": 1, "per": "1d", "burst": 100, "algorithm": "leaky_bucket", "max_wait": "0s" }),
        json!({ "limit": 100, "per": "1d", "algorithm": "fixed_window" }),
        json!({ "limit": 100, "per": "1d", "algorithm": "sliding_window" }),
        json!({ "limit": 100, "algorithm": "concurrency" }),
    ];
    for (seed, mut rule) in (0..).zip(rules) {
        rule["key"] = "header.x-user".into();
        for workers in [4, 32] {
            let proxy = Proxy::try_start(FILTERS, document(rule.clone()), workers, seed).unwrap();
            let calls = proxy.send_together((0..1000).map(|_| user("ada")));
            assert_eq!((upstream(&calls), outcome(&proxy, "api", "rate_limited")), (100, 900), "{rule}");
            assert!(proxy.take_hostcalls()["swap_lost"] > 0);
        }
    }
}

#[test]
fn a_token_bucket_serves_its_rate_and_caps_a_flood() {
    let offer = |per_second: u64, seconds: u64| {
        let proxy = start(json!({ "limit": 600, "per": "1s", "burst": 1000 }));
        let gap = Duration::from_nanos(1_000_000_000 / per_second);
        (0..per_second * seconds).map(|_| (passes(&proxy, 1, &anyone()), proxy.advance(gap)).0).sum::<usize>()
    };
    assert_eq!(offer(600, 60), 36_000);
    assert!(offer(5000, 10).abs_diff(7000) <= 1);
}

#[test]
fn periods_run_from_a_millisecond_to_days() {
    for (per, length) in [("1ms", ms(1)), ("30d", Duration::from_secs(30 * 86_400))] {
        let proxy = start(json!({ "limit": 1, "per": per }));
        assert_eq!(passes(&proxy, 2, &anyone()), 1);
        proxy.advance(length - Duration::from_nanos(10));
        assert_eq!(passes(&proxy, 1, &anyone()), 0);
        proxy.advance(Duration::from_nanos(10));
        assert_eq!(passes(&proxy, 2, &anyone()), 1);
    }
}

#[test]
fn a_leaky_bucket_gives_the_figures_of_nginx() {
    // rate=30r/m burst=2 delay=1
    let proxy = start(json!({ "algorithm": "leaky_bucket", "limit": 30, "per": "1m", "burst": 2, "max_wait": "2s" }));
    assert_eq!(departures(&proxy, &send(&proxy, 4)), [Some(0), Some(0), Some(2000), None]);
    assert_eq!(["allowed", "delayed", "rate_limited"].map(|name| outcome(&proxy, "api", name)), [2, 1, 1]);
}

#[test]
fn a_leaky_bucket_paces_all_workers_together() {
    let proxy = start(json!({ "algorithm": "leaky_bucket", "limit": 10, "per": "1s", "max_wait": "1s" }));
    let calls = proxy.send_together((0..30).map(|_| anyone()));
    let mut left: Vec<_> = departures(&proxy, &calls).into_iter().flatten().collect();
    left.sort_unstable();
    assert_eq!(left, (0..=10).map(|turn| turn * 100).collect::<Vec<_>>());
    assert_eq!(proxy.next_tick(), None);
}

#[test]
fn warm_up_gives_the_figures_of_guava_and_returns_after_a_rest() {
    let proxy = start(json!({ "limit": 2, "per": "1s", "warm_up": "4s", "cold_factor": 3, "max_wait": "1m" }));
    for _ in 0..2 {
        let left: Vec<_> = departures(&proxy, &send(&proxy, 7)).into_iter().flatten().collect();
        assert_eq!(left[0], 0);
        assert_eq!(left.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>(), [1375, 1125, 875, 625, 500, 500]);
    }
}

#[test]
fn a_caller_who_leaves_gives_back_its_turn_and_its_warmth() {
    let proxy = start(json!({ "limit": 2, "per": "1s", "warm_up": "4s", "cold_factor": 3, "max_wait": "1m" }));
    send(&proxy, 3)[2].cancel();
    assert_eq!(departures(&proxy, &send(&proxy, 2)), [Some(2500), Some(3375)]);
}

#[test]
fn warm_up_without_waiting_starts_at_a_third_of_the_rate() {
    let proxy = start(json!({ "limit": 90, "per": "1s", "warm_up": "10s" }));
    let second = || (0..200).map(|_| (passes(&proxy, 1, &anyone()), proxy.advance(ms(5))).0).sum::<usize>();
    let seconds: Vec<_> = (0..15).map(|_| second()).collect();
    assert!((30..40).contains(&seconds[1]) && seconds[14] == 90, "{seconds:?}");
}

#[test]
fn windows_follow_the_wall_clock_and_may_wait() {
    // The simulated clock starts 20 s into a minute.
    let fixed = start(json!({ "algorithm": "fixed_window", "limit": 2, "per": "1m", "max_wait": "1m" }));
    assert_eq!(departures(&fixed, &send(&fixed, 5)), [Some(0), Some(0), Some(40_000), Some(40_000), None]);

    let sliding = start(json!({ "algorithm": "sliding_window", "limit": 2, "per": "1m", "max_wait": "90s" }));
    assert_eq!(departures(&sliding, &send(&sliding, 4)), [Some(0), Some(0), Some(70_000), None]);
}

#[test]
fn a_clock_that_steps_back_does_not_reopen_a_window() {
    let proxy = start(json!({ "algorithm": "fixed_window", "limit": 3, "per": "1m" }));
    assert_eq!(passes(&proxy, 2, &anyone()), 2);
    proxy.set_unix_time(proxy.unix_time() - Duration::from_secs(30));
    assert_eq!(passes(&proxy, 3, &anyone()), 1);
}

#[test]
fn a_caller_who_leaves_the_end_of_the_queue_frees_the_turn() {
    let proxy = start(json!({ "algorithm": "leaky_bucket", "limit": 1, "per": "1s", "max_wait": "5s" }));
    let mut calls = send(&proxy, 4);
    calls[1].cancel();
    calls[3].cancel();
    calls.extend(send(&proxy, 1));
    assert_eq!(departures(&proxy, &calls), [Some(0), None, Some(2000), None, Some(3000)]);
}

#[test]
fn only_so_many_requests_wait_on_a_worker() {
    let rule = json!({ "key": "header.x-user", "limit": 1, "per": "1m", "max_wait": "1m" });
    let proxy = Proxy::start(FILTERS, document(rule), 1);
    let second_of = |id| (call(&proxy, user(id)), proxy.send(user(id))).1;
    let held: Vec<_> = (0..MOST_WAITING).map(second_of).collect();
    assert!(held.iter().all(Call::is_held));
    assert_eq!(second_of(MOST_WAITING).response().unwrap().status(), 429);
    held[0].cancel();
    assert!(second_of(MOST_WAITING + 1).is_held());
}

#[test]
fn a_failing_host_lets_traffic_pass_and_endless_conflicts_refuse() {
    let proxy = start(json!({ "limit": 2, "per": "1d" }));
    assert_eq!(passes(&proxy, 1, &anyone()), 1);
    proxy.set_faults(seawall_sim::Faults { failure: 0.0, conflict: 1.0 });
    assert_eq!((passes(&proxy, 1, &anyone()), proxy.metric("contended") > 0), (0, true));
    proxy.set_faults(seawall_sim::Faults { failure: 1.0, conflict: 0.0 });
    assert_eq!(passes(&proxy, 5, &anyone()), 5);
    assert!(proxy.metric("host_errors") >= 5);
}
