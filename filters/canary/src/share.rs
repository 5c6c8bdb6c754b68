//! How many users a rule takes. It depends only on the clock, so proxies agree without talking.

use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::{ConfigError, Duration, Percent, UnixTime};

use crate::bucket::BUCKETS;
use crate::config::Step;

/// A move from one number of buckets to another.
struct Ramp {
    start: UnixTime,
    length: Duration,
    from: u32,
    to: u32,
}

pub struct Share {
    initial: u32,
    /// In order, and never overlapping.
    ramps: Vec<Ramp>,
}

impl Share {
    pub fn new(percent: Percent, schedule: &[Step]) -> Result<Self, ConfigError> {
        let mut share = Self { initial: buckets_in(percent)?, ramps: Vec::new() };
        for (index, step) in schedule.iter().enumerate() {
            share.add(step).map_err(|error| error.at_item(index).at("schedule"))?;
        }
        Ok(share)
    }

    fn add(&mut self, step: &Step) -> Result<(), ConfigError> {
        let (start, last) = (step.at.0, self.ramps.last());
        let follows = last.is_none_or(|last| start > last.start && start >= last.start + last.length);
        ensure(follows, "at", "the step before this one has not ended; list the steps in order, without overlap")?;
        let from = last.map_or(self.initial, |last| last.to);
        self.ramps.push(Ramp { start, length: step.over.unwrap_or_default(), from, to: buckets_in(step.percent)? });
        Ok(())
    }

    /// The number of buckets that are in. `now` is asked only if there is a schedule.
    pub fn buckets(&self, now: impl FnOnce() -> Option<UnixTime>) -> u32 {
        let scheduled = || {
            let now = now()?;
            let begun = self.ramps.partition_point(|ramp| ramp.start <= now);
            Some(self.ramps.get(begun.checked_sub(1)?)?.buckets(now))
        };
        if self.ramps.is_empty() { self.initial } else { scheduled().unwrap_or(self.initial) }
    }

    pub fn is_always_everyone(&self) -> bool {
        self.initial == BUCKETS && self.ramps.is_empty()
    }

    /// Whether it ever takes some users and not others.
    pub fn is_ever_partial(&self) -> bool {
        let is_partial = |buckets| buckets != 0 && buckets != BUCKETS;
        is_partial(self.initial) || self.ramps.iter().any(|ramp| is_partial(ramp.to) || !ramp.length.is_zero())
    }
}

impl Ramp {
    fn buckets(&self, now: UnixTime) -> u32 {
        let elapsed = now - self.start;
        if elapsed >= self.length {
            return self.to;
        }
        let (from, to) = (f64::from(self.from), f64::from(self.to));
        (from + (to - from) * elapsed.as_secs_f64() / self.length.as_secs_f64()) as u32
    }
}

fn buckets_in(percent: Percent) -> Result<u32, ConfigError> {
    let exact = percent.fraction() * f64::from(BUCKETS);
    let nearest = libm::round(exact);
    ensure((exact - nearest).abs() < 1e-6, "percent", "too fine; use steps of 0.01")?;
    Ok(nearest as u32)
}
