//! A rule's thresholds and times, checked and with their defaults.

use core::fmt::Display;
use core::ops::RangeInclusive;

use seawall_core::config::ensure;
use seawall_core::{ConfigError, Duration, Percent};

use crate::RuleConfig;
use crate::history::{MOST_CALLS, Span};

const MILLISECOND: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3_600);
const DAY: Duration = HOUR.times(24);

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub failure_percent: Option<f64>,
    pub slow_percent: Option<f64>,
    pub slow_after: Option<Duration>,
    pub failure_count: Option<u32>,
    pub consecutive_failures: Option<u32>,
    pub min_requests: u32,
    pub span: Span,
    pub hang_after: Duration,
    pub open_for: Duration,
    pub max_open_for: Option<Duration>,
    pub probes: u16,
    pub ramp_up: Duration,
    pub throttle: Option<Throttling>,
}

#[derive(Clone, Copy, Debug)]
pub struct Throttling {
    pub multiplier: f64,
    pub most_refused: f64,
    pub window: Duration,
}

impl Policy {
    pub fn new(config: &RuleConfig) -> Result<Self, ConfigError> {
        check_contradictions(config)?;
        let window = within("window", config.window, Duration::from_millis(100)..=HOUR)?;
        let window = window.unwrap_or(Duration::from_secs(10));
        let window_calls = within("window_calls", config.window_calls, 1..=MOST_CALLS)?;
        let most_calls = window_calls.map_or(1_000_000_000, u32::from);
        let open_for = within("open_for", config.open_for, MILLISECOND..=DAY)?.unwrap_or(Duration::from_secs(5));
        let uses_default_trigger = !has_other_trigger(config) && config.throttle.is_none();
        let throttle = config.throttle.as_ref().map(|throttle| {
            let max_percent = within("max_percent", throttle.max_percent.map(|percent| percent.0), 1.0..=99.0)?;
            Ok(Throttling {
                multiplier: within("multiplier", throttle.multiplier, 1.1..=100.0)?.unwrap_or(2.0),
                most_refused: max_percent.unwrap_or(95.0) / 100.0,
                window,
            })
        });
        Ok(Self {
            failure_percent: share("failure_percent", config.failure_percent)?.or(uses_default_trigger.then_some(50.0)),
            slow_percent: share("slow_percent", config.slow_percent)?,
            slow_after: within("slow_after", config.slow_after, MILLISECOND..=DAY)?,
            failure_count: within("failure_count", config.failure_count, 1..=most_calls)?,
            consecutive_failures: within("consecutive_failures", config.consecutive_failures, 1..=1_000_000)?,
            min_requests: within("min_requests", config.min_requests, 1..=most_calls)?.unwrap_or(most_calls.min(20)),
            span: window_calls.map_or(Span::Time(window), Span::Calls),
            hang_after: within("hang_after", config.hang_after, MILLISECOND..=DAY)?.unwrap_or(Duration::from_secs(1)),
            open_for,
            max_open_for: within("max_open_for", config.max_open_for, open_for..=DAY)?,
            probes: within("probes", config.probes, 1..=1_000)?.unwrap_or(3),
            ramp_up: within("ramp_up", config.ramp_up, Duration::ZERO..=HOUR)?.unwrap_or_default(),
            throttle: throttle.transpose().map_err(|error: ConfigError| error.at("throttle"))?,
        })
    }

    pub fn judges_shares(&self) -> bool {
        self.failure_percent.is_some() || self.slow_percent.is_some() || self.throttle.is_some()
    }

    /// The open time after `failed_rounds` rounds of probes. `chance` is uniform in `[0, 1)`.
    pub fn open_time(&self, failed_rounds: u32, chance: f64) -> Duration {
        let Some(longest) = self.max_open_for else { return self.open_for };
        let doubled = self.open_for.times(2u64.saturating_pow(failed_rounds)).min(longest);
        // Jitter keeps the proxies that opened together from probing together.
        doubled.scaled(1.0 - chance / 4.0).max(self.open_for)
    }
}

fn within<T: PartialOrd + Display>(
    field: &str,
    value: Option<T>,
    range: RangeInclusive<T>,
) -> Result<Option<T>, ConfigError> {
    let holds = value.as_ref().is_none_or(|value| range.contains(value));
    ensure(holds, field, format_args!("out of range; use {} to {}", range.start(), range.end()))?;
    Ok(value)
}

fn share(field: &str, percent: Option<Percent>) -> Result<Option<f64>, ConfigError> {
    ensure(percent != Some(Percent(0.0)), field, "would open on healthy traffic; use more than 0")?;
    Ok(percent.map(|percent| percent.0))
}

fn has_other_trigger(config: &RuleConfig) -> bool {
    config.slow_percent.is_some() || config.failure_count.is_some() || config.consecutive_failures.is_some()
}

/// A field that could have no effect is a mistake, and an outage is a bad time to learn of it.
fn check_contradictions(config: &RuleConfig) -> Result<(), ConfigError> {
    let forbid = |fields: &[(&str, bool)], problem: &str| {
        fields.iter().try_for_each(|(field, is_given)| ensure(!is_given, field, problem))
    };
    let (window, window_calls) = (("window", config.window.is_some()), ("window_calls", config.window_calls.is_some()));
    if config.throttle.is_some() {
        let fields = [
            ("failure_percent", config.failure_percent.is_some()),
            ("slow_percent", config.slow_percent.is_some()),
            ("slow_after", config.slow_after.is_some()),
            ("failure_count", config.failure_count.is_some()),
            ("consecutive_failures", config.consecutive_failures.is_some()),
            ("open_for", config.open_for.is_some()),
            ("max_open_for", config.max_open_for.is_some()),
            ("probes", config.probes.is_some()),
            ("ramp_up", config.ramp_up.is_some()),
            window_calls,
        ];
        forbid(&fields, "a rule with `throttle` never opens or closes; remove one of them")?;
    }
    match (config.slow_percent, config.slow_after) {
        (Some(_), None) => ensure(false, "slow_after", "missing; say how long a slow call takes, such as 500ms")?,
        (None, Some(_)) => ensure(false, "slow_percent", "missing; say what share of slow calls opens the breaker")?,
        _ => {}
    }
    if has_other_trigger(config) && config.failure_percent.is_none() && config.slow_percent.is_none() {
        let problem = "no trigger of this rule uses it; add `failure_percent` or remove it";
        forbid(&[("min_requests", config.min_requests.is_some())], problem)?;
        if config.failure_count.is_none() {
            forbid(&[window, window_calls], problem)?;
        }
    }
    ensure(!(window.1 && window_calls.1), "window_calls", "the rule also has `window`; keep one")?;
    ensure(config.reply.is_none() || config.fail_over.is_none(), "reply", "the rule also has `fail_over`; keep one")
}
