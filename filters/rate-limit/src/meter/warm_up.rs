//! A bucket that is slow after a rest, on the curve that Guava's RateLimiter uses.
//!
//! The state is when the work admitted so far is paid for, and the warmth then. Each token adds one
//! to the warmth, and idleness takes it away. As warmth goes from zero to `ramp`, a token's time falls
//! in a straight line from the cold interval to the bucket's own.

use seawall_core::{Duration, Instant};

use super::{Bucket, Meter, Offer, State, Usage, duration, nanos, undo_if_last};

pub struct WarmUp {
    bucket: Bucket,
    /// How many more nanoseconds the coldest token takes.
    penalty: f64,
    ramp: f64,
    /// Warmth beyond the ramp lets a short rest pass without slowing down.
    warmest: f64,
    /// Warmth lost in each idle nanosecond.
    cooling: f64,
    longest_backlog: Duration,
}

impl WarmUp {
    pub fn new(bucket: Bucket, period: Duration, cold_factor: f64) -> Self {
        let (period, cold_interval) = (nanos(period), bucket.interval * cold_factor);
        let ramp = period / f64::midpoint(bucket.interval, cold_interval);
        let warmest = ramp + period / 2.0 / bucket.interval;
        Self {
            bucket,
            penalty: cold_interval - bucket.interval,
            ramp,
            warmest,
            cooling: warmest / period,
            longest_backlog: duration(bucket.deepest * (bucket.interval + cold_interval)),
        }
    }

    fn warmth(&self, state: State, now: Instant) -> f64 {
        (f64::from_bits(state.amount).min(self.warmest) - nanos(now - state.at) * self.cooling).max(0.0)
    }

    fn time_for(&self, cost: f64, warmth: f64) -> Duration {
        let penalty_left = |warmth: f64| {
            let tokens = (self.ramp - warmth).max(0.0);
            self.penalty * tokens * tokens / self.ramp / 2.0
        };
        duration(cost * self.bucket.interval + penalty_left(warmth) - penalty_left(warmth + cost))
    }
}

impl Meter for WarmUp {
    fn size(&self) -> u32 {
        self.bucket.size()
    }

    fn dearest(&self) -> u32 {
        self.bucket.dearest()
    }

    fn offer(&self, state: Option<State>, now: Instant, cost: u32) -> Offer {
        let (free_at, warmth) = state.map_or((now, 0.0), |state| (state.at.max(now), self.warmth(state, now)));
        let head_start = duration(f64::from(self.size().saturating_sub(cost)) * self.bucket.interval);
        let wait = free_at - now - head_start;
        let cost = f64::from(cost);
        let state = State { at: free_at + self.time_for(cost, warmth), amount: (warmth + cost).to_bits() };
        Offer { wait, turn: now + wait, state }
    }

    fn give_back(&self, state: State, now: Instant, cost: u32, turn: Instant) -> State {
        let warmth = (f64::from_bits(state.amount) - f64::from(cost)).max(0.0);
        let undone = State { at: state.at - self.time_for(cost.into(), warmth), amount: warmth.to_bits() };
        undo_if_last(self, [state, undone], now, cost, turn)
    }

    fn usage(&self, state: State, now: Instant) -> Option<Usage> {
        let backlog = state.at - now;
        // A longer backlog was run up under a slower limit, and no longer applies.
        let is_live = backlog <= self.longest_backlog && (!backlog.is_zero() || self.warmth(state, now) > 0.0);
        is_live.then(|| Usage { spent: nanos(backlog) / self.bucket.interval, whole_in: backlog })
    }
}
