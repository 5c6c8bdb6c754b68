use fastrand::Rng;
use seawall_sim::{Action, Call, Faults};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

const TENANTS: u32 = 3;

fn tenant(number: u32) -> Request {
    get().header("x-tenant", number.to_string())
}

fn rule() -> Value {
    json!({"key": "header.x-tenant", "min_requests": 3, "window": "2s", "open_for": "500ms", "max_open_for": "2s"})
}

/// Calls that race, fail, hang and are abandoned, with reloads in between.
fn storm(proxy: &Proxy, random: &mut Rng) {
    for _ in 0..40 {
        let calls = proxy.send_together((0..12).map(|_| tenant(random.u32(..TENANTS))));
        wait(proxy, random.u64(..1_200));
        if random.u8(..10) == 0 {
            // The host's faults can reject it.
            let _ = proxy.reload(document(rule()));
        }
        let ends = calls.into_iter().enumerate().map(|(index, call): (_, Call)| {
            let fate = random.u8(..10);
            let end = move |_: &Proxy| match fate {
                0 => {}
                1 => call.cancel(),
                2..5 => call.respond(Response::new(503)),
                _ => call.respond(Response::new(200)),
            };
            (index % 4, Box::new(end) as Action)
        });
        proxy.race(ends.collect::<Vec<_>>());
    }
}

fn assert_recovers(proxy: &Proxy) {
    wait(proxy, 2_000);
    for number in (0..TENANTS).cycle().take(30) {
        refuses(proxy, tenant(number));
    }
    wait(proxy, 2_000);
    assert!((0..TENANTS).cycle().take(30).all(|number| !refuses(proxy, tenant(number))));
}

#[test]
fn after_any_race_the_log_and_the_gauges_agree_and_every_breaker_closes() {
    for seed in 0..15 {
        let proxy = Proxy::try_start(KINDS, document(rule()), 4, seed).unwrap();
        storm(&proxy, &mut Rng::with_seed(seed));
        wait(&proxy, 1);
        let entered = |phase| metric(&proxy, &format!("transitions.state.{phase}"));
        assert!(entered("open") > 0);
        assert_eq!(proxy.log().len() as i64, entered("open") + entered("half_open") + entered("closed"));
        assert_eq!(metric(&proxy, "breakers.state.open"), entered("open") - entered("half_open"), "seed {seed}");
        assert_recovers(&proxy);
        assert_eq!(state(&proxy), "closed", "seed {seed}");
    }
}

#[test]
fn a_failing_host_cannot_strand_a_breaker_or_its_gauge() {
    for seed in 0..15 {
        let proxy = Proxy::try_start(KINDS, document(rule()), 4, seed).unwrap();
        proxy.set_faults(Faults { failure: 0.05, conflict: 0.3 });
        storm(&proxy, &mut Rng::with_seed(seed));
        proxy.set_faults(Faults::default());
        assert_recovers(&proxy);
        wait(&proxy, 700_000);
        assert_recovers(&proxy);
        assert_eq!(state(&proxy), "closed", "seed {seed}");
    }
}
