//! The token bucket and the leaky bucket, which differ only in their defaults.
//!
//! The state is how many tokens were missing, and when. A waiting request borrows its token.

use seawall_core::{Duration, Instant};

use super::{Meter, Offer, State, Usage, duration, nanos, undo_if_last};

#[derive(Clone, Copy)]
pub struct Bucket {
    /// Nanoseconds for each token.
    pub(super) interval: f64,
    pub(super) burst: u32,
    /// The burst and all that may be borrowed.
    pub(super) deepest: f64,
}

impl Bucket {
    pub fn new(limit: u32, per: Duration, burst: u32, max_wait: Duration) -> Self {
        let interval = nanos(per) / f64::from(limit);
        let borrowed = nanos(max_wait) * f64::from(limit) / nanos(per);
        Self { interval, burst, deepest: f64::from(burst) + borrowed }
    }

    fn missing(&self, state: State, now: Instant) -> f64 {
        // What was spent under a higher limit must not take ages to pay off under a lower one.
        let then = f64::from_bits(state.amount).min(self.deepest);
        (then - nanos(now - state.at) / self.interval).max(0.0)
    }
}

impl Meter for Bucket {
    fn size(&self) -> u32 {
        self.burst
    }

    fn dearest(&self) -> u32 {
        self.deepest as u32
    }

    fn offer(&self, state: Option<State>, now: Instant, cost: u32) -> Offer {
        let missing = state.map_or(0.0, |state| self.missing(state, now)) + f64::from(cost);
        let wait = duration((missing - f64::from(self.burst)) * self.interval);
        Offer { wait, turn: now + wait, state: State { at: now, amount: missing.to_bits() } }
    }

    fn give_back(&self, state: State, now: Instant, cost: u32, turn: Instant) -> State {
        let missing = (self.missing(state, now) - f64::from(cost)).max(0.0);
        undo_if_last(self, [state, State { at: now, amount: missing.to_bits() }], now, cost, turn)
    }

    fn usage(&self, state: State, now: Instant) -> Option<Usage> {
        let spent = self.missing(state, now);
        (spent > 0.0).then(|| Usage { spent, whole_in: duration(spent * self.interval) })
    }
}
