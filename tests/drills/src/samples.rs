//! What the callers got, and figures from it.

use std::time::Duration;

use seawall_harness::percentile;

use crate::load::Phase;

#[derive(Clone, Debug)]
pub struct Sample {
    pub phase: &'static str,
    pub class: &'static str,
    pub key: u64,
    /// When it was sent, in seconds from the start.
    pub at: f64,
    /// Until the whole response came, or the caller gave up.
    pub latency: Duration,
    /// `None` if the caller gave up or the connection broke.
    pub status: Option<u16>,
    /// The `x-seawall-reason` header.
    pub reason: Option<String>,
}

impl Sample {
    /// Whether the caller got a 2xx in time.
    pub fn is_served(&self) -> bool {
        matches!(self.status, Some(200..300))
    }
}

/// Samples in the order sent. Narrow them, then take a figure:
/// `samples.phase("surge").served().latency_ms(99.0)`.
#[derive(Clone, Debug)]
pub struct Samples {
    samples: Vec<Sample>,
    pub(crate) phases: Vec<Phase>,
    start: f64,
    end: f64,
}

impl Samples {
    pub(crate) fn new(mut samples: Vec<Sample>, phases: Vec<Phase>) -> Self {
        samples.sort_by(|a, b| a.at.total_cmp(&b.at));
        let end = phases.last().map_or(0.0, |phase| phase.end);
        Self { samples, phases, start: 0.0, end }
    }

    pub fn filter(&self, keep: impl Fn(&Sample) -> bool) -> Self {
        let samples = self.iter().filter(|sample| keep(sample)).cloned().collect();
        Self { samples, phases: self.phases.clone(), ..*self }
    }

    /// Those sent between two times, in seconds from the start.
    pub fn between(&self, start: f64, end: f64) -> Self {
        Self { start, end, ..self.filter(|sample| (start..end).contains(&sample.at)) }
    }

    pub fn phase(&self, name: &str) -> Self {
        let phase = self.phases.iter().find(|phase| phase.name == name);
        let phase = phase.unwrap_or_else(|| panic!("there is no phase {name}"));
        self.between(phase.start, phase.end)
    }

    pub fn class(&self, class: &str) -> Self {
        self.filter(|sample| sample.class == class)
    }

    pub fn served(&self) -> Self {
        self.filter(Sample::is_served)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Sample> {
        self.samples.iter()
    }

    pub fn count(&self) -> usize {
        self.samples.len()
    }

    pub fn per_second(&self) -> f64 {
        self.count() as f64 / (self.end - self.start)
    }

    pub fn percent_served(&self) -> f64 {
        100.0 * self.served().count() as f64 / self.count() as f64
    }

    /// A percentile of latency. A caller who gave up counts at the time that it waited.
    pub fn latency_ms(&self, percent: f64) -> f64 {
        percentile(self.iter().map(|sample| sample.latency.as_secs_f64() * 1e3), percent)
    }

    /// A figure for each step of so many seconds, as a line for a [`Chart`](crate::Chart).
    pub fn over_time(&self, step: f64, figure: impl Fn(&Self) -> f64) -> Vec<(f64, f64)> {
        let steps = ((self.end - self.start) / step).round() as u32;
        let point = |start: f64| (start + step / 2.0, figure(&self.between(start, start + step)));
        (0..steps).map(|n| point(self.start + f64::from(n) * step)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_count_only_the_chosen_span() {
        let sample = |(at, status)| Sample {
            phase: "",
            class: "",
            key: 0,
            at,
            latency: Duration::from_secs_f64(at),
            status,
            reason: None,
        };
        let outcomes = [(0.5, Some(200)), (2.5, None), (3.0, Some(204)), (3.5, Some(503))];
        let samples = Samples::new(outcomes.map(sample).into(), Vec::new()).between(2.0, 4.0);

        assert_eq!(samples.served().per_second(), 0.5);
        assert_eq!(samples.latency_ms(50.0), 3000.0);
        assert_eq!(samples.over_time(1.0, Samples::percent_served), [(2.5, 0.0), (3.5, 50.0)]);
    }
}
