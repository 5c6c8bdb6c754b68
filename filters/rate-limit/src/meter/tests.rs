//! Each meter against a plain model that steps through time in whole milliseconds.

use proptest::prelude::*;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

/// A whole multiple of every period below, so that windows begin at the models' time zero.
const EPOCH: u64 = 3_600_000;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn at(millis: u64) -> Instant {
    Instant::ZERO + ms(EPOCH + millis)
}

/// Times and costs.
fn arrivals() -> impl Strategy<Value = Vec<(u64, u32)>> {
    let gap = prop_oneof![3 => Just(0), 3 => 0..20u64, 1 => 0..400u64];
    prop::collection::vec((gap, 1..4u32), 1..80).prop_map(|mut arrivals| {
        (1..arrivals.len()).for_each(|index| arrivals[index].0 += arrivals[index - 1].0);
        arrivals
    })
}

fn max_wait() -> impl Strategy<Value = u64> {
    prop_oneof![Just(0), 0..300u64]
}

fn live(meter: &impl Meter, state: Option<State>, now: Instant) -> Option<State> {
    state.filter(|state| meter.usage(*state, now).is_some())
}

/// How long each request waits, or `None` if it is refused.
fn waits(meter: &impl Meter, arrivals: &[(u64, u32)], max_wait: u64) -> Vec<Option<Duration>> {
    let mut state = None;
    let wait = |&(now, cost): &(u64, u32)| {
        let offer = meter.offer(live(meter, state, at(now)), at(now), cost);
        (cost <= meter.dearest() && offer.wait <= ms(max_wait)).then(|| (state = Some(offer.state), offer.wait).1)
    };
    arrivals.iter().map(wait).collect()
}

/// First come, first served: each request takes the first millisecond at which it `fits` beside the log.
fn queue(
    arrivals: &[(u64, u32)],
    max_wait: u64,
    fits: impl Fn(&[(u64, u32)], u64, u32) -> bool,
) -> Vec<Option<Duration>> {
    let mut log: Vec<(u64, u32)> = Vec::new();
    let wait = |&(now, cost): &(u64, u32)| {
        let earliest = log.last().map_or(now, |last| last.0.max(now));
        let turn = (earliest..=now + max_wait).find(|turn| fits(&log, *turn, cost))?;
        log.push((turn, cost));
        Some(ms(turn - now))
    };
    arrivals.iter().map(wait).collect()
}

fn count_in_window(log: &[(u64, u32)], per: u64, window: Option<u64>) -> u64 {
    log.iter().filter(|(turn, _)| Some(turn / per) == window).map(|(_, cost)| u64::from(*cost)).sum()
}

proptest! {
    #[test]
    fn a_bucket_is_a_pot_of_tokens(arrivals in arrivals(), limit in 1..9u32, interval in 1..40u64, burst in 3..9u32, max_wait in max_wait()) {
        // A token is `interval` drops, and one drop falls each millisecond.
        let fits = |log: &[(u64, u32)], turn, cost| {
            let size = (u64::from(burst) * interval) as i64;
            let (mut drops, mut then) = (size, 0);
            for &(now, cost) in log.iter().chain([&(turn, cost)]) {
                drops = size.min(drops + (now - then) as i64) - (u64::from(cost) * interval) as i64;
                then = now;
            }
            drops >= 0
        };
        let bucket = Bucket::new(limit, ms(interval * u64::from(limit)), burst, ms(max_wait));
        prop_assert_eq!(waits(&bucket, &arrivals, max_wait), queue(&arrivals, max_wait, fits));
    }

    #[test]
    fn a_leaky_bucket_keeps_an_even_gap(arrivals in arrivals(), interval in 1..40u64, max_wait in max_wait()) {
        let arrivals: Vec<_> = arrivals.iter().map(|(now, _)| (*now, 1)).collect();
        let fits = |log: &[(u64, u32)], turn, _| log.last().is_none_or(|last| turn >= last.0 + interval);
        let bucket = Bucket::new(1, ms(interval), 1, ms(max_wait));
        prop_assert_eq!(waits(&bucket, &arrivals, max_wait), queue(&arrivals, max_wait, fits));
    }

    #[test]
    fn a_fixed_window_counts_its_log(arrivals in arrivals(), limit in 1..9u32, per in prop::sample::select(&[1, 30, 100][..]), max_wait in max_wait()) {
        let fits = |log: &[(u64, u32)], turn, cost| count_in_window(log, per, Some(turn / per)) + u64::from(cost) <= limit.into();
        let window = Window::fixed(limit, ms(per), ms(max_wait));
        prop_assert_eq!(waits(&window, &arrivals, max_wait), queue(&arrivals, max_wait, fits));
    }

    #[test]
    fn a_sliding_window_weighs_the_one_before(arrivals in arrivals(), limit in 1..7u32, per in prop::sample::select(&[60, 120][..]), max_wait in max_wait()) {
        // Every count up to `limit` divides `per`, so turns fall on whole milliseconds.
        let fits = |log: &[(u64, u32)], turn: u64, cost| {
            let current = count_in_window(log, per, Some(turn / per)) + u64::from(cost);
            let previous = count_in_window(log, per, (turn / per).checked_sub(1));
            current * per + previous * (per - turn % per) <= u64::from(limit) * per
        };
        let window = Window::sliding(limit, ms(per), ms(max_wait));
        prop_assert_eq!(waits(&window, &arrivals, max_wait), queue(&arrivals, max_wait, fits));
    }

    #[test]
    fn warm_up_spends_stored_permits_under_a_sloping_price(arrivals in arrivals(), interval in 1..40u64, period in 50..900u64, cold_factor in 1.1..6.0f64) {
        let (stable, cold) = (interval as f64, interval as f64 * cold_factor);
        let threshold = period as f64 / stable / 2.0;
        let most = threshold + 2.0 * period as f64 / (stable + cold);
        let price = |stored: f64| stable + (cold - stable) * ((stored - threshold) / (most - threshold)).max(0.0);

        let meter = WarmUp::new(Bucket::new(1, ms(interval), 1, ms(EPOCH)), ms(period), cold_factor);
        let (mut stored, mut free_at) = (most, 0.0f64);
        for (&(now, cost), wait) in arrivals.iter().zip(waits(&meter, &arrivals, EPOCH)) {
            let now = now as f64;
            stored = most.min(stored + (now - free_at).max(0.0) * most / period as f64);
            free_at = free_at.max(now);
            prop_assert!((wait.unwrap().as_secs_f64() * 1000.0 - (free_at - now)).abs() < 0.5);
            for _ in 0..cost * 200 {
                free_at += price(stored - 0.0025) * 0.005;
                stored = (stored - 0.005).max(0.0);
            }
        }
    }

    #[test]
    fn slots_are_a_sum_over_requests_in_flight(events in prop::collection::vec((0..5_000u64, 0..4u32), 1..80), limit in 3..9u32) {
        let meter = Slots::new(limit);
        let (mut state, mut now, mut in_flight) = (None, 0, std::collections::VecDeque::<(u64, u32)>::new());
        for (gap, cost) in events {
            now += gap;
            // A cost of zero stands for the oldest request's end. None lasts long enough to need renewing.
            let mut ends = cost == 0;
            while let Some((began, cost)) = in_flight.pop_front_if(|(began, _)| ends || now - *began > 20_000) {
                (state, ends) = (Some(meter.give_back(state.unwrap(), at(now), cost, at(began))), false);
            }
            let offer = meter.offer(live(&meter, state, at(now)), at(now), cost.max(1));
            let fits = in_flight.iter().map(|(_, cost)| cost).sum::<u32>() + cost.max(1) <= limit;
            prop_assert_eq!(offer.wait.is_zero(), fits);
            if fits && cost > 0 {
                state = Some(offer.state);
                in_flight.push_back((now, cost));
            }
        }
    }
}
