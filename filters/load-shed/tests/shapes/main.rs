//! `concurrency: auto` against many shapes of service and traffic, with the same settings for all.
//!
//! Under overload each aim is for the median of several seeds. A healthy service must see no
//! refusal under any seed. `--nocapture` prints the figures.

#![cfg(not(target_arch = "wasm32"))]
#![allow(clippy::arithmetic_side_effects, clippy::disallowed_methods, clippy::expect_used, clippy::indexing_slicing)]

mod scenario;
mod service;

use std::ops::RangeBounds;

use scenario::{Phase, Scenario, Spread, Tally};
use service::Discipline;

const fn phase(seconds: f64, load: f64, slowdown: f64) -> Phase {
    Phase { seconds, load, slowdown }
}

const HEALTHY: Phase = phase(3.0, 0.6, 1.0);
const SURGE: Phase = phase(6.0, 3.0, 1.0);
const SLOWED: Phase = phase(6.0, 3.0, 3.0);

/// The overload drill's service and callers.
fn reference() -> Scenario {
    Scenario {
        slots: 12,
        mean_ms: 30.0,
        spread: Spread::PlusOrMinusHalf,
        discipline: Discipline::Pool,
        proxies: 1,
        workers: 2,
        patience_ms: 300,
        critical_share: 0.05,
        cancelling_share: 0.0,
        long_poll_share: 0.0,
        phases: vec![HEALTHY, SURGE, SLOWED],
    }
}

/// A service with room to spare, and patient callers. A load of 0.01 keeps ten requests in flight.
fn roomy(phases: &[Phase]) -> Scenario {
    Scenario { slots: 1_000, patience_ms: 10_000, phases: phases.into(), ..reference() }
}

struct Runs(Vec<Vec<Tally>>);

impl Runs {
    fn of(scenario: Scenario, seeds: u64) -> Self {
        Self((0..seeds).map(|seed| scenario.run(seed)).collect())
    }

    #[track_caller]
    fn expect(&self, phase: usize, figure: fn(&Tally) -> f64, aim: impl RangeBounds<f64>) -> &Self {
        let mut figures: Vec<_> = self.0.iter().map(|run| figure(&run[phase])).collect();
        figures.sort_by(f64::total_cmp);
        let median = figures[figures.len() / 2];
        println!("phase {phase}: median {median:.3} of {figures:.3?}");
        assert!(aim.contains(&median), "phase {phase} misses its aim");
        self
    }

    #[track_caller]
    fn expect_no_refusals(&self) {
        let refused: Vec<f64> = self.0.iter().map(|run| run.iter().map(Tally::refused).sum()).collect();
        assert!(refused.iter().all(|&count| count == 0.0), "refusals by seed: {refused:?}");
    }
}

#[test]
fn the_reference_meets_the_drill_s_targets() {
    Runs::of(reference(), 7)
        .expect(0, Tally::served, 0.999..)
        .expect(1, Tally::goodput, 0.95..)
        .expect(1, Tally::critical_served, 0.99..)
        .expect(1, Tally::p99_ms, ..130.0)
        .expect(2, Tally::goodput, 0.92..)
        .expect(2, Tally::critical_served, 0.97..)
        .expect(2, Tally::p99_ms, ..250.0);
}

#[test]
fn sixteen_workers_do_as_well_as_two() {
    Runs::of(Scenario { workers: 16, ..reference() }, 3)
        .expect(1, Tally::goodput, 0.95..)
        .expect(1, Tally::p99_ms, ..130.0)
        .expect(2, Tally::goodput, 0.92..)
        .expect(2, Tally::critical_served, 0.97..);
}

#[test]
fn two_slots() {
    Runs::of(Scenario { slots: 2, ..reference() }, 9).expect(1, Tally::goodput, 0.9..).expect(2, Tally::goodput, 0.9..);
}

#[test]
fn hundreds_of_slots() {
    // Shorter phases keep the number of requests down. The last still spans an experiment.
    let phases = vec![phase(0.5, 0.6, 1.0), phase(1.0, 3.0, 1.0), phase(4.0, 1.0, 3.0)];
    for slots in [200, 1_000] {
        let scenario = Scenario { slots, phases: phases.clone(), ..reference() };
        Runs::of(scenario, 1).expect(1, Tally::goodput, 0.9..).expect(2, Tally::goodput, 0.9..);
    }
}

#[test]
fn a_shared_processor() {
    let scenario = Scenario { discipline: Discipline::SharedProcessor, ..reference() };
    Runs::of(scenario, 3).expect(1, Tally::goodput, 0.9..).expect(2, Tally::goodput, 0.9..);
}

#[test]
fn a_heavy_tail() {
    let scenario = Scenario { spread: Spread::Lognormal, ..reference() };
    Runs::of(scenario, 9).expect(1, Tally::goodput, 0.9..).expect(2, Tally::goodput, 0.9..);
}

#[test]
fn quick_and_slow_calls_together() {
    let scenario = Scenario { spread: Spread::TwoKinds, mean_ms: 24.5, phases: vec![HEALTHY, SURGE], ..reference() };
    Runs::of(scenario, 5).expect(1, Tally::goodput, 0.9..);
}

#[test]
fn a_slowdown_with_no_more_traffic() {
    let pool = Scenario { phases: vec![HEALTHY, phase(6.0, 0.6, 3.0)], ..reference() };
    Runs::of(pool.clone(), 7).expect(1, Tally::goodput, 0.9..);
    // At first this looks just like a healthy service that got slower, and a backlog builds.
    Runs::of(Scenario { discipline: Discipline::SharedProcessor, ..pool }, 7).expect(1, Tally::goodput, 0.75..);
}

#[test]
fn load_that_creeps_past_capacity() {
    let phases = vec![HEALTHY, phase(5.0, 0.9, 1.0), phase(15.0, 1.1, 1.0)];
    Runs::of(Scenario { phases, ..reference() }, 3).expect(2, Tally::goodput, 0.95..).expect(2, Tally::p99_ms, ..150.0);
}

#[test]
fn a_cold_start_into_overload_and_the_recovery() {
    let scenario = Scenario { phases: vec![SURGE, phase(6.0, 0.6, 1.0)], ..reference() };
    Runs::of(scenario, 3).expect(0, Tally::goodput, 0.95..).expect(1, Tally::served, 0.99..);
}

#[test]
fn capacity_that_comes_back_is_used() {
    let scenario = Scenario { phases: vec![HEALTHY, phase(2.0, 3.0, 1.0), phase(4.0, 2.0, 3.0), SURGE], ..reference() };
    Runs::of(scenario, 3).expect(3, Tally::goodput, 0.95..);
}

#[test]
fn the_tenth_minute_of_overload() {
    let scenario = Scenario { phases: vec![HEALTHY, phase(540.0, 1.5, 1.0), phase(60.0, 1.5, 1.0)], ..reference() };
    Runs::of(scenario, 1).expect(2, Tally::goodput, 0.95..).expect(2, Tally::p99_ms, ..130.0);
}

#[test]
fn callers_that_cancel_or_hold_on() {
    let surge = Scenario { phases: vec![HEALTHY, SURGE], ..reference() };
    Runs::of(Scenario { cancelling_share: 0.05, ..surge.clone() }, 3).expect(1, Tally::goodput, 0.95..);
    Runs::of(Scenario { long_poll_share: 0.01, ..surge }, 3).expect(1, Tally::goodput, 0.95..);
}

#[test]
fn nothing_but_critical_requests() {
    Runs::of(Scenario { critical_share: 1.0, ..reference() }, 3).expect(1, Tally::goodput, 0.95..).expect(
        2,
        Tally::goodput,
        0.9..,
    );
}

#[test]
fn eight_proxies_on_one_upstream() {
    let phases = vec![HEALTHY, SURGE, phase(10.0, 2.0, 1.0)];
    let scenario = Scenario { proxies: 8, slots: 48, phases, ..reference() };
    Runs::of(scenario, 1).expect(1, Tally::goodput, 0.95..).expect(2, Tally::goodput, 0.95..).expect(
        2,
        Tally::p99_ms,
        ..130.0,
    );
}

#[test]
fn healthy_when_traffic_grows_tenfold() {
    let tenfold = roomy(&[phase(2.0, 0.007, 1.0), phase(1.0, 0.07, 1.0)]);
    Runs::of(Scenario { spread: Spread::Lognormal, ..tenfold.clone() }, 5).expect_no_refusals();
    Runs::of(tenfold, 5).expect_no_refusals();
    Runs::of(Scenario { mean_ms: 500.0, ..roomy(&[phase(10.0, 0.02, 1.0), phase(5.0, 0.2, 1.0)]) }, 3)
        .expect_no_refusals();
}

#[test]
fn healthy_when_latency_triples() {
    for (load, seeds) in [(0.007, 20), (0.05, 3)] {
        let tripled = roomy(&[phase(2.0, load, 1.0), phase(1.5, load, 3.0)]);
        Runs::of(Scenario { spread: Spread::Lognormal, ..tripled.clone() }, 3).expect_no_refusals();
        Runs::of(tripled, seeds).expect_no_refusals();
    }
}

#[test]
fn healthy_when_latency_grows_tenfold() {
    Runs::of(roomy(&[phase(2.0, 0.02, 1.0), phase(2.0, 0.02, 10.0)]), 10).expect_no_refusals();
}

#[test]
fn healthy_from_a_cold_start_with_500_in_flight() {
    for spread in [Spread::PlusOrMinusHalf, Spread::Lognormal, Spread::TwoKinds] {
        Runs::of(Scenario { spread, mean_ms: 60.0, ..roomy(&[phase(1.0, 0.5, 1.0)]) }, 2).expect_no_refusals();
    }
}

#[test]
fn healthy_when_a_burst_meets_an_idle_service() {
    for mean_ms in [2.0, 50.0, 500.0] {
        // About ten requests a second, and then 200 within a millisecond or so.
        let (trickle, burst) = (mean_ms / 100_000.0, mean_ms / 5.0);
        let phases = [phase(5.0, trickle, 1.0), phase(0.001, burst, 1.0), phase(2.0, trickle, 1.0)];
        Runs::of(Scenario { mean_ms, ..roomy(&phases) }, 5).expect_no_refusals();
    }
}

#[test]
fn healthy_close_to_capacity() {
    Runs::of(Scenario { phases: vec![phase(30.0, 0.8, 1.0)], ..reference() }, 3).expect_no_refusals();
}
