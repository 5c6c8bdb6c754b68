//! One measurement of the upstream.
//!
//! Its requests are chosen as they are admitted. Taking the first to finish would pick the fastest.

use seawall_core::{Duration, Instant};
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use super::load::{Load, Scale};

/// A round whose requests went with a dead VM starts again after this long.
const GIVE_UP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Round {
    first_joined: Instant,
    last_joined: Instant,
    members: u32,
    finished: u32,
    mean: Load,
    padding: u32,
}

impl Round {
    pub fn join(&mut self, now: Instant) {
        if self.members == 0 {
            self.first_joined = now;
        }
        self.last_joined = now;
        self.members = self.members.saturating_add(1);
    }

    /// Makes room for another member in place of one that gave no sample.
    pub fn leave(&mut self) {
        self.members = self.members.saturating_sub(1);
    }

    pub fn record(&mut self, sample: Load) {
        self.finished = self.finished.saturating_add(1);
        self.mean.include(sample, self.finished as f32);
    }

    pub fn is_full(&self, members: f32, span: Duration) -> bool {
        self.members as f32 >= members && self.last_joined - self.first_joined >= span
    }

    pub fn is_stuck(&self, now: Instant) -> bool {
        self.finished == 0 && self.members > 0 && now - self.last_joined > GIVE_UP
    }

    /// The mean load, once the members that are still out could not change it much.
    pub fn result(&self, now: Instant, scale: Scale) -> Option<Load> {
        let missing = self.members.saturating_sub(self.finished);
        let waited = now - self.last_joined;
        let mut mean = self.mean;
        if self.finished == 0 {
            None
        } else if missing == 0 || waited > scale.long_after(mean.latency) {
            Some(mean)
        } else if missing <= self.members / 4 && waited >= scale.duration(mean.latency).times(2) {
            let age = waited + (self.last_joined - self.first_joined).scaled(0.5);
            let straggler = Load { latency: scale.log(age), ..mean };
            mean.include(straggler, self.members as f32 / missing as f32);
            Some(mean)
        } else {
            None
        }
    }
}
