//! Once the weather clears, every allowance, slot and probe is back, to the last one.

use seawall_core::Duration;
use seawall_sim::{Call, Proxy, Response};

use crate::config::{Area, FAILURES_TO_OPEN, MAX_MEMORY, OPEN_FOR_MS, PROBES, SLOTS, UPLOADS, USER_BURST, ms};
use crate::run::Run;
use crate::visit::Wish;

/// Longer than any slot lasts.
const LAPSE: Duration = Duration::from_secs(61);

pub fn check(run: &Run) {
    let proxy = &run.proxy;
    proxy.advance(if run.weather.loses_updates() { LAPSE } else { ms(3_000) });
    if !run.weather.deaths {
        let mut gauges = proxy.metrics();
        gauges.retain(|name, value| (name.ends_with(".in_flight") || name.ends_with(".queue_length")) && *value != 0);
        assert!(gauges.is_empty(), "an idle proxy counts requests: {gauges:?}");
    }
    let (_, bytes) = proxy.shared_data_size();
    assert!(bytes <= MAX_MEMORY, "{bytes} bytes of shared data");

    assert_eq!(crowd(proxy, Area::Upload), UPLOADS, "uploads at once");
    assert_eq!(crowd(proxy, Area::Account), SLOTS, "the shedder's slots");
    assert_eq!(crowd(proxy, Area::Api), USER_BURST as usize, "a user's burst");
    breaker_opens_probes_and_closes(proxy);

    // A tick that was set for a request that has since ended still comes, once.
    proxy.advance(LAPSE);
    assert_eq!(proxy.next_tick(), None, "an idle proxy ticks");
}

/// How many of a crowd are let through together. Those succeed, and the rest leave.
fn crowd(proxy: &Proxy, area: Area) -> usize {
    let calls = proxy.send_together((0..40).map(|_| Wish::plain(area, 0).request()));
    let (passed, others): (Vec<Call>, Vec<Call>) = calls.into_iter().partition(Call::is_upstream);
    others.iter().for_each(Call::cancel);
    passed.iter().for_each(|call| call.respond(Response::new(200)));
    passed.len()
}

fn breaker_opens_probes_and_closes(proxy: &Proxy) {
    let pay = |status| proxy.call(Wish::plain(Area::Pay, 0).request(), Response::new(status));
    for _ in 0..=PROBES {
        assert_eq!(pay(200).reason(), None, "the breaker is stranded");
    }
    for _ in 0..FAILURES_TO_OPEN {
        assert_eq!(pay(500).reason(), None, "the breaker opened early");
    }
    assert_eq!(crowd(proxy, Area::Pay), 0, "calls through an open breaker");
    proxy.advance(ms(OPEN_FOR_MS));
    assert_eq!(crowd(proxy, Area::Pay), PROBES, "probes");
    assert!(crowd(proxy, Area::Pay) >= SLOTS, "the probes did not close the breaker");
}
