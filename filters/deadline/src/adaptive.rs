//! A timeout that follows the upstream's p99.

use seawall_core::config::ensure;
use seawall_core::window::Window;
use seawall_core::{Change, ConfigError, Duration, Env, Gauge, Instant, PerDirection, Setup, SharedCell};

use crate::AdaptiveConfig;

const WINDOW: Duration = Duration::from_secs(60);
/// How often a busy worker adds its samples to the shared ones and learns the p99.
const EXCHANGE_PERIOD: Duration = Duration::from_millis(250);
/// Fewer have no 99th percentile.
const FEWEST_SAMPLES: u64 = 100;

/// Bins are a quarter of a power of two wide, from a millisecond to beyond a day.
const BINS: usize = 104;

pub struct Adaptive {
    multiplier: f64,
    floor: Duration,
    ceiling: Duration,
    reserve: Duration,
    latencies: SharedCell<Window<BINS>>,
    views: PerDirection<View>,
    gauge: Gauge,
}

/// What one worker knows between exchanges.
struct View {
    timeout: Duration,
    exchanged_at: Instant,
    unshared: [u32; BINS],
    sampled_at: Instant,
}

impl Default for View {
    fn default() -> Self {
        Self { timeout: Duration::MAX, exchanged_at: Instant::ZERO, unshared: [0; BINS], sampled_at: Instant::ZERO }
    }
}

impl Adaptive {
    pub fn new(
        AdaptiveConfig { multiplier, floor }: AdaptiveConfig,
        ceiling: Duration,
        reserve: Duration,
        setup: &mut Setup<'_>,
    ) -> Result<Self, ConfigError> {
        ensure((1.5..=100.0).contains(&multiplier), "multiplier", "out of range; use 1.5 to 100")?;
        let floor = floor.unwrap_or(ceiling.scaled(0.1));
        ensure(floor <= ceiling, "floor", format_args!("longer than the timeout; use {ceiling} or less"))?;
        let (latencies, gauge) = (setup.cell("latencies.1"), setup.gauge("timeout_ms", &[]));
        Ok(Self { multiplier, floor, ceiling, reserve, latencies, views: PerDirection::default(), gauge })
    }

    pub fn timeout(&mut self, env: &Env<'_>) -> Duration {
        let (now, view) = (env.now(), self.views.get_mut(env));
        if now - view.exchanged_at >= EXCHANGE_PERIOD {
            let unshared = core::mem::replace(&mut view.unshared, [0; BINS]);
            let samples = if now - view.sampled_at < WINDOW { unshared } else { [0; BINS] };
            let p99 = self.latencies.update(env, |latencies, now| {
                let mut latencies = latencies.unwrap_or_default();
                latencies.add(now, WINDOW, samples);
                (Change::Put(latencies), p99(&latencies.totals(now, WINDOW)))
            });
            let wanted = p99.ok().flatten().map_or(self.ceiling, |p99| p99.scaled(self.multiplier) + self.reserve);
            (view.timeout, view.exchanged_at) = (wanted.max(self.floor).min(self.ceiling), now);
            env.set(self.gauge, view.timeout.as_millis());
        }
        view.timeout
    }

    pub fn record(&mut self, env: &Env<'_>, latency: Duration) {
        let view = self.views.get_mut(env);
        if let Some(count) = view.unshared.get_mut(bin_of(latency)) {
            (*count, view.sampled_at) = (count.saturating_add(1), env.now());
        }
    }
}

/// The top of the bin that holds the 99th percentile.
fn p99(counts: &[u64; BINS]) -> Option<Duration> {
    let total = counts.iter().copied().fold(0, u64::saturating_add);
    let mut slower = 0u64;
    let bin = counts.iter().rposition(|&count| {
        slower = slower.saturating_add(count);
        slower > total / 100
    });
    bin.filter(|_| total >= FEWEST_SAMPLES).map(top_of)
}

/// Like a float with two bits of mantissa: one bin for each of the first 8 ms, then four to each doubling.
fn bin_of(latency: Duration) -> usize {
    let millis = latency.as_millis();
    let exponent = (millis | 4).ilog2().saturating_sub(2);
    let bin = (exponent as usize).saturating_mul(4).saturating_add((millis >> exponent) as usize);
    bin.min(BINS - 1)
}

fn top_of(bin: usize) -> Duration {
    let exponent = (bin / 4).saturating_sub(1);
    let mantissa = bin.saturating_sub(exponent.saturating_mul(4)) as u64;
    Duration::from_millis(mantissa.saturating_add(1) << exponent)
}

#[cfg(test)]
mod tests {
    #[cfg(target_arch = "wasm32")]
    use wasm_bindgen_test::wasm_bindgen_test as test;

    use super::*;

    #[test]
    fn a_bin_overstates_a_latency_by_a_quarter_at_most() {
        let latencies = (0..5_000).chain((0..=1_000).map(|step| step * 86_400));
        for latency in latencies.map(Duration::from_millis) {
            let top = top_of(bin_of(latency));
            assert!(latency < top && top <= latency.scaled(1.25) + Duration::from_millis(1), "{latency}: {top}");
        }
        assert_eq!(bin_of(Duration::MAX), BINS - 1);
    }

    #[test]
    fn the_slowest_hundredth_is_left_out() {
        let of = |fast, slow| {
            let mut counts = [0; BINS];
            (counts[1], counts[7]) = (fast, slow);
            p99(&counts).map(Duration::as_millis)
        };
        assert_eq!([of(99, 0), of(99, 1), of(98, 2)], [None, Some(2), Some(8)]);
    }
}
