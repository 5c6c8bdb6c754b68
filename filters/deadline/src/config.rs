//! The `deadline` section, as it is written.

use alloc::vec::Vec;

use seawall_core::{Duration, Percent, ReplyConfig, Rule};
use serde::Deserialize;

/// Gives each request a time budget, and keeps retries to a share of traffic.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The first matching rule applies.
    pub rules: Vec<Rule<RuleConfig>>,
}

/// A rule needs a `timeout`, a `retry_budget` or both.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RuleConfig {
    /// The longest that a request may take, from 2ms to 24h. It replaces the route's timeout, and a
    /// caller can only shorten it. Default: no deadline.
    pub timeout: Option<Duration>,
    /// Time kept back from the upstream, so that an answer still reaches the caller. Default: 0s.
    pub reserve: Option<Duration>,
    /// Shortens `timeout` to a multiple of the observed p99. Default: off.
    pub adaptive: Option<AdaptiveConfig>,
    /// Refuses retries beyond a share of first attempts. Default: off.
    pub retry_budget: Option<RetryBudgetConfig>,
    /// Changes the `deadline_exceeded` reply. Default: 504 with a problem document.
    pub reply: Option<ReplyConfig>,
}

/// A timeout that follows the last minute's latency.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AdaptiveConfig {
    /// How many times the p99 a request may take, from 1.5 to 100. Default: 3.
    pub multiplier: f64,
    /// The shortest that the timeout may become. Default: a tenth of `timeout`.
    pub floor: Option<Duration>,
}

impl Default for AdaptiveConfig {
    fn default() -> Self {
        Self { multiplier: 3.0, floor: None }
    }
}

/// How many of the requests that arrive may be retries.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct RetryBudgetConfig {
    /// Retries allowed for every 100 first attempts, from 0 to 100. Default: 20.
    pub percent: Percent,
    /// Retries allowed in a window on top of that, so that a quiet service can be retried. Default: 3.
    pub min_retries: u32,
    /// How long attempts are remembered, from 1s to 1h. Default: 10s.
    pub window: Duration,
    /// Changes the `retry_budget` reply. Default: 503 with a problem document.
    pub reply: Option<ReplyConfig>,
}

impl Default for RetryBudgetConfig {
    fn default() -> Self {
        Self { percent: Percent(20.0), min_retries: 3, window: Duration::from_secs(10), reply: None }
    }
}
