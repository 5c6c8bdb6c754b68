//! Compares a lane with the default lane, in errors and at three points of their latency.

use core::fmt;

use seawall_core::Duration;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::evidence::{Evidence, Tally};
use crate::config::GuardConfig;

const PERCENTILES: [u8; 3] = [50, 90, 99];

/// The chance that an equally good lane is ever withdrawn, for errors and for each percentile.
/// Together they are under 1%.
const FALSE_ALARMS_BY_ERRORS: f64 = 0.006;
const FALSE_ALARMS_BY_LATENCY: f64 = 0.001;

/// Bounds the work of weighing a block.
const MOST_DEFAULTS_AFTER_LANE: u64 = 16;

/// Percentiles move by ratios, so they must start above zero.
const SHORTEST_SECONDS: f64 = 1e-4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Lane,
    Default,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub is_error: bool,
    pub latency: Duration,
}

pub struct Tolerance {
    pub min_requests: u32,
    pub latency_ratio: f64,
    pub latency_margin: Duration,
}

impl From<&GuardConfig> for Tolerance {
    fn from(config: &GuardConfig) -> Self {
        Self {
            min_requests: config.min_requests.unwrap_or(20),
            latency_ratio: config.latency_ratio.unwrap_or(1.5),
            latency_margin: config.latency_margin.unwrap_or(Duration::from_millis(10)),
        }
    }
}

/// Why a lane is worse.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    Errors { errors: Tally, responses: Tally },
    Latency { percentile: u8, default: Duration, responses: Tally },
}

/// One way for a response to be bad.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Symptom {
    in_block: Tally,
    evidence: Evidence,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Percentile {
    /// A running estimate for the default lane.
    seconds: f64,
    slower: Symptom,
}

/// It starts as all zeros.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Trial {
    responses: Tally,
    errors: Tally,
    block: Tally,
    failing: Symptom,
    percentiles: [Percentile; PERCENTILES.len()],
}

impl Trial {
    pub fn add(&mut self, side: Side, sample: Sample, tolerance: &Tolerance) -> Option<Finding> {
        count(&mut self.responses, side, true);
        count(&mut self.block, side, true);
        count(&mut self.errors, side, sample.is_error);
        count(&mut self.failing.in_block, side, sample.is_error);
        self.add_latency(side, sample.latency, tolerance);

        // A block is as short as it can be with both lanes in it, so that they share the same weather.
        let needed_defaults = if side == Side::Lane { 1 } else { MOST_DEFAULTS_AFTER_LANE };
        if self.block.lane > 0 && self.block.default >= needed_defaults {
            let block = core::mem::take(&mut self.block);
            for symptom in self.percentiles.iter_mut().map(|point| &mut point.slower).chain([&mut self.failing]) {
                symptom.evidence.weigh(block, core::mem::take(&mut symptom.in_block));
            }
        }
        self.finding().filter(|_| self.responses.lane >= tolerance.min_requests.into())
    }

    fn add_latency(&mut self, side: Side, latency: Duration, tolerance: &Tolerance) {
        let seconds = latency.as_secs_f64().max(SHORTEST_SECONDS);
        let seen = self.responses.default;
        for (point, percentile) in self.percentiles.iter_mut().zip(PERCENTILES) {
            match (side, seen) {
                (Side::Lane, 0) => {}
                (Side::Lane, _) => {
                    let allowed = point.seconds * tolerance.latency_ratio + tolerance.latency_margin.as_secs_f64();
                    count(&mut point.slower.in_block, side, seconds > allowed);
                }
                (Side::Default, 1) => point.seconds = seconds,
                (Side::Default, _) => {
                    count(&mut point.slower.in_block, side, seconds > point.seconds);
                    point.follow(seconds, f64::from(percentile) / 100.0, seen);
                }
            }
        }
    }

    fn finding(&self) -> Option<Finding> {
        let Self { responses, errors, .. } = *self;
        if self.failing.evidence.is_beyond(FALSE_ALARMS_BY_ERRORS) {
            return Some(Finding::Errors { errors, responses });
        }
        let mut points = self.percentiles.iter().zip(PERCENTILES);
        let (point, percentile) = points.find(|(point, _)| point.slower.evidence.is_beyond(FALSE_ALARMS_BY_LATENCY))?;
        Some(Finding::Latency { percentile, default: Duration::from_secs_f64(point.seconds), responses })
    }
}

impl Percentile {
    /// Steps up and down by amounts that cancel when `fraction` of the samples lie below. The steps
    /// shrink as samples add up, but never so far that the estimate cannot follow the day's load.
    fn follow(&mut self, sample: f64, fraction: f64, samples: u64) {
        let pace = (2.0 / libm::sqrt(samples as f64)).max(0.05);
        if sample > self.seconds {
            self.seconds *= 1.0 + pace * fraction;
        } else {
            self.seconds /= 1.0 + pace * (1.0 - fraction);
        }
    }
}

fn count(tally: &mut Tally, side: Side, counts: bool) {
    let count = if side == Side::Lane { &mut tally.lane } else { &mut tally.default };
    *count = count.saturating_add(counts.into());
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Errors { errors, responses } => write!(
                out,
                "it has more errors than the default lane ({} of {} requests, against {} of {})",
                errors.lane, responses.lane, errors.default, responses.default
            ),
            Self::Latency { percentile, default, responses } => write!(
                out,
                "it is slower than the default lane, whose p{percentile} is about {}ms ({} requests, against {})",
                default.as_millis_ceil(),
                responses.lane,
                responses.default
            ),
        }
    }
}
