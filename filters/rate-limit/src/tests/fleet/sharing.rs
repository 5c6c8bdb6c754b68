#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn random(seed: u64) -> fastrand::Rng {
    fastrand::Rng::with_seed(seed)
}

#[test]
fn excess_demand_uses_nearly_all_of_each_window_and_never_more() {
    let shapes = [(1000, [2100, 600, 300]), (1000, [1000, 1000, 1000]), (1000, [1100, 50, 5]), (300, [200, 150, 100])];
    for kind in KINDS {
        for (seed, (limit, rates)) in (0..).zip(shapes) {
            let mut fleet = Fleet::start(kind, json!({ "limit": limit, "per": "1s" }));
            fleet.offer(rates, 5999, &mut random(seed));
            let is_right = |passed: &usize| (limit * 95 / 100..=limit).contains(passed);
            assert!(
                fleet.passed.len() == 6 && fleet.passed.values().all(is_right),
                "{kind:?} {rates:?}: {:?}",
                fleet.passed
            );
        }
    }
}

#[test]
fn a_cold_burst_on_every_proxy_stays_within_the_limit() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, json!({ "limit": 1000, "per": "1h" }));
        (0..3000).for_each(|n| fleet.send(n % 3, anyone()));
        fleet.wait(450);
        assert!(fleet.held.is_empty() && (950..=1000).contains(&fleet.total()), "{kind:?}: {}", fleet.total());
    }
}

#[test]
fn a_distant_service_that_answers_in_time_is_never_overshot() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, json!({ "limit": 1000, "per": "1h" }));
        fleet.latency = ms(150);
        fleet.offer([400, 200, 100], 8000, &mut random(1));
        assert!((900..=1000).contains(&fleet.total()), "{kind:?}: {}", fleet.total());
        assert_eq!(fleet.metric("api.fallback_requests"), 0);
    }
}

#[test]
fn a_busy_key_within_its_limit_is_seldom_asked_for_and_never_refused() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, json!({ "limit": 100_000, "per": "10s" }));
        fleet.offer([1400, 400, 200], 12_000, &mut random(1));
        assert!(
            fleet.refused.is_empty() && fleet.server.calls * 100 < fleet.total(),
            "{kind:?}: {}",
            fleet.server.calls
        );
    }
}

#[test]
fn a_steady_key_is_refilled_before_any_request_waits() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, json!({ "limit": 100_000, "per": "1h" }));
        fleet.latency = ms(10);
        fleet.offer([500, 0, 0], 1000, &mut random(1));
        for _ in 0..2000 {
            fleet.offer([500, 0, 0], 1, &mut random(fleet.total() as u64));
            fleet.send(0, anyone());
            assert!(fleet.held.iter().all(Call::is_upstream), "{kind:?}");
        }
    }
}

#[test]
fn demand_just_under_the_limit_is_all_served() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, json!({ "limit": 1000, "per": "1s" }));
        fleet.offer([500, 200, 100], 5000, &mut random(1));
        assert_eq!(fleet.refused.len(), 0, "{kind:?}");
    }
}

#[test]
fn a_proxy_that_goes_quiet_strands_little() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, json!({ "limit": 2000, "per": "1h" }));
        fleet.offer([2000, 0, 0], 300, &mut random(1));
        fleet.offer([0, 2000, 0], 1500, &mut random(2));
        assert!((1880..=2000).contains(&fleet.total()), "{kind:?}: {}", fleet.total());
    }
}

#[test]
fn rare_keys_cost_one_call_each_and_get_their_whole_allowance() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, json!({ "key": "header.x-user", "limit": 500, "per": "1h", "cost": 50 }));
        assert_eq!((0..60).map(|id| fleet.passes(id % 3, 1, &user(id))).sum::<usize>(), 60);
        assert_eq!((fleet.server.calls, fleet.server.counted()), (60, 3000), "{kind:?}");

        assert_eq!((0..30).map(|n| fleet.passes(n % 3, 1, &user("ada"))).sum::<usize>(), 10, "{kind:?}");
        assert_eq!(
            (fleet.metric("api.requests.outcome.allowed"), fleet.metric("api.requests.outcome.delayed")),
            (70, 0)
        );
    }
}

#[test]
fn a_small_limit_is_exact_and_its_refusal_is_remembered_until_the_reset() {
    for kind in KINDS {
        let mut fleet = Fleet::start(kind, json!({ "limit": 5, "per": "10s" }));
        for _ in 0..7 {
            let calls = fleet.server.calls;
            assert_eq!((0..90).map(|n| fleet.passes(n % 3, 1, &anyone())).sum::<usize>(), 5, "{kind:?}");
            assert!(fleet.server.calls - calls <= 5 + 3);
            assert_eq!(fleet.refused.last().unwrap().text("retry-after"), Some("10"));
            fleet.proxies.iter().for_each(|proxy| proxy.advance(ms(10_000)));
        }
    }
}
