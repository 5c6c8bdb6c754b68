//! Checks the fields that describe a limit, and picks the meter for them.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;

use seawall_core::config::ensure;
use seawall_core::{ConfigError, Duration};

use crate::meter::{Bucket, Meter, Slots, WarmUp, Window};
use crate::{Algorithm, OverrideConfig, RuleConfig, Scope};

const SHORTEST_PERIOD: Duration = Duration::from_millis(1);
const DEFAULT_COLD_FACTOR: f64 = 3.0;

/// One limit, of a rule or of an override.
#[derive(Clone, Copy)]
pub struct Quota {
    pub algorithm: Algorithm,
    pub limit: u32,
    per: Option<Duration>,
    burst: Option<u32>,
    max_wait: Option<Duration>,
    warm_up: Option<Duration>,
    cold_factor: Option<f64>,
}

impl Quota {
    pub fn of(rule: &RuleConfig) -> Option<Self> {
        let RuleConfig { per, burst, max_wait, warm_up, cold_factor, .. } = *rule;
        let usual = if rule.scope == Some(Scope::Fleet) { Algorithm::FixedWindow } else { Algorithm::TokenBucket };
        let algorithm = rule.algorithm.unwrap_or(usual);
        Some(Self { algorithm, limit: rule.limit?, per, burst, max_wait, warm_up, cold_factor })
    }

    pub fn overridden(self, by: &OverrideConfig) -> Self {
        Self { limit: by.limit, per: by.per.or(self.per), burst: by.burst, ..self }
    }

    pub fn is_bucket(&self) -> bool {
        matches!(self.algorithm, Algorithm::TokenBucket | Algorithm::LeakyBucket)
    }

    pub fn is_window(&self) -> bool {
        matches!(self.algorithm, Algorithm::FixedWindow | Algorithm::SlidingWindow)
    }

    /// Names the meaning of the stored state. Algorithms that share one keep it across a change.
    pub fn layout(&self) -> &'static str {
        match self.algorithm {
            _ if self.warm_up.is_some() => "warm_up.1",
            Algorithm::TokenBucket | Algorithm::LeakyBucket => "bucket.1",
            Algorithm::FixedWindow | Algorithm::SlidingWindow => "window.1",
            Algorithm::Concurrency => "slots.1",
        }
    }

    pub fn meter(&self) -> Result<Box<dyn Meter>, ConfigError> {
        self.check_fields_agree()?;
        let (limit, max_wait) = (self.limit, self.max_wait.unwrap_or_default());
        Ok(match self.algorithm {
            Algorithm::TokenBucket if self.warm_up.is_none() || max_wait.is_zero() => {
                self.bucket(self.burst.unwrap_or(limit))?
            }
            // A cold service gains nothing from a burst of requests that could have waited.
            Algorithm::TokenBucket | Algorithm::LeakyBucket => self.bucket(self.burst.unwrap_or(1))?,
            Algorithm::FixedWindow => Box::new(Window::fixed(limit, self.period()?, max_wait)),
            Algorithm::SlidingWindow => Box::new(Window::sliding(limit, self.period()?, max_wait)),
            Algorithm::Concurrency => Box::new(Slots::new(limit)),
        })
    }

    /// The parameters of this limit's item in `RateLimit-Policy`, where a window is whole seconds.
    pub fn describe(&self) -> String {
        let Some(per) = self.per else { return format!("q={};qu=\"concurrent-requests\"", self.limit) };
        let seconds = per.as_secs_ceil();
        let scaled = u128::from(Duration::from_secs(seconds).as_nanos()).saturating_mul(self.limit.into());
        format!("q={};w={seconds}", scaled.checked_div(per.as_nanos().into()).unwrap_or(0))
    }

    fn check_fields_agree(&self) -> Result<(), ConfigError> {
        ensure(self.limit > 0, "limit", "out of range; use 1 or more, or `deny` to refuse every request")?;
        let only_buckets = "only a bucket has this; remove it, or use token_bucket or leaky_bucket";
        ensure(self.is_bucket() || self.burst.is_none(), "burst", only_buckets)?;
        ensure(self.is_bucket() || self.warm_up.is_none(), "warm_up", only_buckets)?;
        ensure(self.warm_up.is_some() || self.cold_factor.is_none(), "cold_factor", "needs `warm_up`; add it")?;
        let waits = self.max_wait.is_some_and(|wait| !wait.is_zero());
        match self.algorithm {
            Algorithm::LeakyBucket => ensure(
                self.max_wait.is_some(),
                "max_wait",
                "missing; say how long a leaky bucket may delay a request, such as 2s",
            ),
            Algorithm::Concurrency => {
                ensure(self.per.is_none(), "per", "a cap on concurrency has no period; remove it")?;
                ensure(!waits, "max_wait", "a cap on concurrency does not queue; remove it, or use load_shed")
            }
            _ => Ok(()),
        }
    }

    pub fn period(&self) -> Result<Duration, ConfigError> {
        let missing = || ConfigError::new("missing; add the period of `limit`, such as 1s").at("per");
        let per = self.per.ok_or_else(missing)?;
        ensure(per >= SHORTEST_PERIOD, "per", "too short; use 1ms or more")?;
        ensure(u64::from(self.limit) <= per.as_nanos(), "limit", "over a billion a second; count in larger units")?;
        Ok(per)
    }

    fn bucket(&self, burst: u32) -> Result<Box<dyn Meter>, ConfigError> {
        ensure(burst > 0, "burst", "out of range; use 1 or more, since it counts the first request too")?;
        let bucket = Bucket::new(self.limit, self.period()?, burst, self.max_wait.unwrap_or_default());
        let Some(warm_up) = self.warm_up else { return Ok(Box::new(bucket)) };
        let cold_factor = self.cold_factor.unwrap_or(DEFAULT_COLD_FACTOR);
        ensure(warm_up >= SHORTEST_PERIOD, "warm_up", "too short; use 1ms or more, or remove it")?;
        ensure(cold_factor > 1.0 && cold_factor <= 100.0, "cold_factor", "out of range; use above 1, up to 100")?;
        Ok(Box::new(WarmUp::new(bucket, warm_up, cold_factor)))
    }
}
