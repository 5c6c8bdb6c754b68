//! The guard's statistic alone, in seeded simulation. The ignored test prints the documented figures:
//! `cargo test --release -p seawall-canary figures -- --ignored --nocapture`.

use fastrand::Rng;
use seawall_core::Duration;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;
use zerocopy::FromZeros;

use crate::config::GuardConfig;
use crate::guard::trial::{Sample, Side, Tolerance, Trial};

const DAY: u64 = 86_400;

#[derive(Clone, Copy)]
struct Service {
    error_rate: f64,
    /// Latency is spread evenly in its logarithm, from half of this to twice.
    median_ms: f64,
    /// The share of responses that take twenty times as long.
    stalls: f64,
}

const HEALTHY: Service = Service { error_rate: 0.01, median_ms: 50.0, stalls: 0.002 };
const FAILING: Service = Service { error_rate: 0.2, ..HEALTHY };
const DOWN: Service = Service { error_rate: 0.9, median_ms: 2_000.0, ..HEALTHY };
const SLOW: Service = Service { median_ms: 150.0, ..HEALTHY };
const STALLING: Service = Service { stalls: 0.1, ..HEALTHY };

struct Run {
    random: Rng,
    share: f64,
    trial: Trial,
    tolerance: Tolerance,
}

impl Run {
    fn new(seed: u64, share: f64) -> Self {
        let tolerance = Tolerance::from(&GuardConfig::default());
        Self { random: Rng::with_seed(seed), share, trial: Trial::new_zeroed(), tolerance }
    }

    /// One request: its side, and whether the lane is now withdrawn.
    fn step(&mut self, lane: Service, default: Service) -> (Side, bool) {
        let (side, service) =
            if self.random.f64() < self.share { (Side::Lane, lane) } else { (Side::Default, default) };
        let stall = if self.random.f64() < service.stalls { 20.0 } else { 1.0 };
        let latency = Duration::from_secs_f64(service.median_ms / 1e3 * stall * (2.0 * self.random.f64() - 1.0).exp2());
        let sample = Sample { is_error: self.random.f64() < service.error_rate, latency };
        (side, self.trial.add(side, sample, &self.tolerance).is_some())
    }

    /// How many requests the lane gets before it is withdrawn, up to 100,000.
    fn requests_until_withdrawn(&mut self, lane: Service) -> u32 {
        let steps = std::iter::repeat_with(|| self.step(lane, HEALTHY)).take_while(|(_, is_over)| !is_over);
        steps.filter(|(side, _)| *side == Side::Lane).take(100_000).count() as u32 + 1
    }

    /// With `outages`, both lanes go down together about once an hour, for about a minute.
    fn withdraws_an_equal_lane(&mut self, seconds: u64, per_second: u64, outages: bool) -> bool {
        let mut is_down = false;
        (0..seconds).any(|_| {
            is_down ^= outages && self.random.u32(..if is_down { 60 } else { 3_600 }) == 0;
            let service = if is_down { DOWN } else { HEALTHY };
            (0..per_second).any(|_| self.step(service, service).1)
        })
    }
}

/// In order, for each run, how many requests `lane` got after `good_seconds` of health at one a second.
fn delays(runs: u64, share: f64, good_seconds: u64, lane: Service) -> Vec<u32> {
    let delay = |seed| {
        let mut run = Run::new(seed, share);
        (!run.withdraws_an_equal_lane(good_seconds, 1, false)).then(|| run.requests_until_withdrawn(lane))
    };
    let mut delays: Vec<u32> = (0..runs).filter_map(delay).collect();
    delays.sort_unstable();
    delays
}

fn false_alarms(runs: u64, share: f64, per_second: u64, outages: bool) -> usize {
    (0..runs).filter(|&seed| Run::new(seed, share).withdraws_an_equal_lane(DAY, per_second, outages)).count()
}

#[test]
fn twenty_percent_errors_against_one_is_withdrawn_within_100_requests() {
    for share in [0.02, 0.1, 0.25] {
        let late = delays(200, share, 0, FAILING).into_iter().filter(|&requests| requests > 100).count();
        assert!(late <= 2, "{late} of 200 were late at a share of {share}");
    }
}

#[test]
fn an_equal_lane_is_withdrawn_in_under_one_percent_of_days() {
    assert!(false_alarms(101, 0.1, 1, true) <= 1);
}

#[test]
fn a_lane_that_goes_bad_after_hours_is_still_caught() {
    assert!(delays(10, 0.1, DAY / 4, FAILING).iter().all(|&requests| requests < 200));
}

#[test]
fn a_slower_median_or_tail_is_caught_and_a_small_difference_is_not() {
    assert!(delays(50, 0.1, 0, SLOW).iter().all(|&requests| requests <= 50));
    assert!(delays(50, 0.1, 0, STALLING).iter().all(|&requests| requests <= 1_000));
    assert_eq!(delays(1, 0.5, 0, Service { median_ms: 70.0, ..HEALTHY }), [100_001]);
}

#[test]
#[ignore = "takes a minute in a release build"]
fn figures() {
    let lanes = [
        ("20% errors", FAILING, 0),
        ("20% errors after a good day", FAILING, DAY),
        ("3% errors", Service { error_rate: 0.03, ..HEALTHY }, 0),
        ("three times as slow", SLOW, 0),
        ("a tenth stalls", STALLING, 0),
    ];
    for (name, lane, good_seconds) in lanes {
        for share in [0.01, 0.1, 0.25, 0.5] {
            let delays = delays(
                if lane.error_rate == 0.2 && good_seconds == 0 { 10_000 } else { 300 },
                share,
                good_seconds,
                lane,
            );
            let at = |percent: usize| delays[delays.len() * percent / 100];
            let prompt = delays.partition_point(|&requests| requests <= 100);
            println!(
                "{name}, share {share}: median {}, p99 {}, {prompt} of {} within 100",
                at(50),
                at(99),
                delays.len()
            );
        }
    }
    for (runs, share, per_second) in [(1_000, 0.01, 1), (1_000, 0.1, 1), (1_000, 0.5, 1), (200, 0.1, 10)] {
        for outages in [false, true] {
            let alarms = false_alarms(runs, share, per_second, outages);
            println!("equal, share {share}, {per_second}/s, outages {outages}: {alarms} of {runs} days");
            assert!((alarms as u64) * 100 < runs);
        }
    }
}
