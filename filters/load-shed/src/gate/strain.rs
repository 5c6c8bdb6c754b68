//! The share of requests to refuse because the upstream says that it is short of CPU or memory.

use libm::powf;
use seawall_core::{Duration, Instant};
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

/// Some requests must get through, because their responses carry the next reports.
const MOST_REFUSED: f64 = 0.95;
/// Reports describe the last second or so, and reacting faster than that would oscillate.
const REACTION: Duration = Duration::from_secs(1);
/// An upstream that stops reporting is not held to its last word.
const REPORT_LIFETIME: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Strain {
    reported: Instant,
    refused: f64,
}

impl Strain {
    pub fn share_to_refuse(&self, now: Instant) -> f64 {
        if now - self.reported > REPORT_LIFETIME { 0.0 } else { self.refused }
    }

    /// `usage` is the reported use over the allowed use. At 1.25, each second admits a fifth less.
    pub fn report(&mut self, now: Instant, usage: f64) {
        let weight = (now - self.reported).min(REACTION).as_secs_f64() / REACTION.as_secs_f64();
        let admitted = 1.0 - self.share_to_refuse(now);
        let change = powf(usage.clamp(0.25, 4.0) as f32, weight as f32);
        self.refused = (1.0 - admitted / f64::from(change)).clamp(0.0, MOST_REFUSED);
        self.reported = now.max(self.reported);
    }
}
