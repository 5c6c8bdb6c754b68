//! Works out when a request's time is up.

use seawall_core::config::ensure;
use seawall_core::deadline::Deadline;
use seawall_core::{ConfigError, Duration, Env, Exchange, Instant, Reason, Refusal, Setup};

use crate::adaptive::Adaptive;
use crate::{RuleConfig, caller};

/// Envoy's timers count whole milliseconds, and take 0 for no timeout.
const TICK: Duration = Duration::from_millis(1);

/// Some time is always spent already, so one tick would never be enough.
const SHORTEST: Duration = TICK.times(2);
const LONGEST: Duration = Duration::from_secs(86_400);

pub struct Timeout {
    longest: Duration,
    reserve: Duration,
    adaptive: Option<Adaptive>,
    pub refusal: Refusal,
}

/// One request's time.
#[derive(Clone, Copy)]
pub struct Budget {
    pub deadline: Deadline,
    began: Instant,
    /// What it would have had if its caller had asked for nothing.
    usual: Duration,
}

impl Budget {
    pub fn is_spent(&self, now: Instant) -> bool {
        self.deadline.at - now < TICK
    }
}

impl Timeout {
    pub fn new(config: RuleConfig, setup: &mut Setup<'_>) -> Result<Option<Self>, ConfigError> {
        let RuleConfig { timeout, reserve, adaptive, reply, .. } = config;
        let Some(longest) = timeout else {
            let given = [("reserve", reserve.is_some()), ("adaptive", adaptive.is_some()), ("reply", reply.is_some())];
            for (field, is_given) in given {
                ensure(!is_given, field, "has no effect without a timeout; add `timeout`, or remove this")?;
            }
            return Ok(None);
        };
        ensure((SHORTEST..=LONGEST).contains(&longest), "timeout", "out of range; use 2ms to 24h")?;
        let (reserve, most) = (reserve.unwrap_or_default(), longest - SHORTEST);
        ensure(reserve <= most, "reserve", format_args!("leaves the upstream no time; use {most} or less"))?;
        let adaptive = adaptive.map(|adaptive| Adaptive::new(adaptive, longest, reserve, setup));
        let adaptive = adaptive.transpose().map_err(|error| error.at("adaptive"))?;
        let refusal = setup.refusal(Reason::DeadlineExceeded, "reply", reply.as_ref())?;
        Ok(Some(Self { longest, reserve, adaptive, refusal }))
    }

    pub fn budget(&mut self, exchange: &Exchange<'_>) -> Budget {
        let ours = self.adaptive.as_mut().map_or(self.longest, |adaptive| adaptive.timeout(exchange));
        let allowed = caller::patience(exchange.headers()).map_or(ours, |theirs| theirs.min(ours));
        let (began, now, usual) = (exchange.began(), exchange.now(), ours - self.reserve);
        Budget { deadline: Deadline::new(began + allowed - self.reserve, now, usual), began, usual }
    }

    pub fn is_adaptive(&self) -> bool {
        self.adaptive.is_some()
    }

    pub fn record_success(&mut self, env: &Env<'_>, budget: &Budget) {
        if let Some(adaptive) = &mut self.adaptive {
            adaptive.record(env, env.now() - budget.began);
        }
    }

    /// A timeout counts as a request that took all of the time, so that the p99 can rise past it.
    pub fn record_timeout(&mut self, env: &Env<'_>, budget: &Budget) {
        if let Some(adaptive) = self.adaptive.as_mut().filter(|_| !budget.deadline.is_cut_short()) {
            adaptive.record(env, budget.usual);
        }
    }
}
