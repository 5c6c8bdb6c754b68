//! Successes that one worker has saved up, so that a busy, healthy breaker is seldom written and
//! its workers do not fight over it. Failures are never saved up.

use alloc::vec::Vec;

use seawall_core::{Duration, Instant};

use crate::breaker::Pass;
use crate::history::{Span, Totals};
use crate::policy::Policy;

const LARGEST: u64 = 32;

/// A batch is at most one part in this many of the window's calls.
const PARTS: u64 = 256;

/// Other keys are written call by call.
const MOST_KEYS: usize = 32;

#[derive(Clone, Copy, Debug)]
pub struct Batch {
    key: u64,
    pub era: Instant,
    pub began: Instant,
    pub successes: u32,
}

#[derive(Default)]
pub struct Batches(Vec<Batch>);

impl Batch {
    pub const SMALLEST: u32 = 2;

    /// Zero wherever one success could change the verdict: in a run of failures, in a count
    /// window, and from halfway to a threshold.
    pub fn size_for(policy: &Policy, totals: Totals) -> u32 {
        let is_far_from =
            |count: u64, percent: Option<f64>| percent.is_none_or(|it| count as f64 * 200.0 < it * totals.calls as f64);
        let tolerated = policy.throttle.map(|throttle| throttle.tolerated_percent()).or(policy.failure_percent);
        let is_safe = policy.consecutive_failures.is_none()
            && matches!(policy.span, Span::Time(_))
            && is_far_from(totals.failed, tolerated)
            && is_far_from(totals.slow, policy.slow_percent);
        if is_safe { (totals.calls / PARTS).min(LARGEST) as u32 } else { 0 }
    }
}

impl Batches {
    /// Saves a success, or says that it is time to write.
    pub fn save(&mut self, key: u64, pass: &Pass, window: Duration, now: Instant) -> bool {
        if !pass.is_routine() {
            return false;
        }
        if let Some(batch) = self.0.iter_mut().find(|batch| batch.key == key) {
            let successes = batch.successes.saturating_add(1);
            let fits = batch.era == pass.era && successes < pass.batch_size && (now - batch.began).times(10) < window;
            batch.successes = if fits { successes } else { batch.successes };
            return fits;
        }
        self.0.retain(|batch| now - batch.began < window);
        let has_room = self.0.len() < MOST_KEYS;
        if has_room {
            self.0.push(Batch { key, era: pass.era, began: now, successes: 1 });
        }
        has_room
    }

    pub fn take(&mut self, key: u64) -> Option<Batch> {
        let batch = *self.0.iter().find(|batch| batch.key == key)?;
        self.0.retain(|other| other.key != key);
        Some(batch)
    }
}
