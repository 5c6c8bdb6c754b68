//! The `degrade` section as users write it.

use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::status::StatusSet;
use seawall_core::{Audience, Duration, Percent, ReplyConfig, Rule, Size};
use serde::Deserialize;

/// Answers with the last good response, or a fallback, when the upstream cannot.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The first rule that matches applies. A rule takes only GET and HEAD unless it names methods.
    pub rules: Vec<Rule<RuleConfig>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    /// Who may share a stored copy: `everyone`, or a key such as `claim.sub`. Required.
    #[cfg_attr(feature = "schema", schemars(required))]
    pub audience: Option<Audience>,
    /// How long after it stops being fresh a copy may stand in. With 0s and no `fresh_for`, nothing
    /// is stored. Default: 1h.
    pub max_stale: Option<Duration>,
    /// The answer when there is no copy. Default: none, so the caller gets the original error.
    pub fallback: Option<ReplyConfig>,

    /// The upstream's statuses to answer in place of, from 400 up. Default: 500, 502, 503 and 504.
    pub statuses: Option<StatusSet>,
    /// The other failures to answer in place of. Default: all but `rate_limited` and `retry_budget`.
    pub triggers: Option<Vec<Trigger>>,
    /// Stop waiting for the upstream's headers after this long, if there is an answer. Default: never.
    pub slower_than: Option<Duration>,

    /// Answer without calling the upstream whenever there is a copy or a fallback. Default: false.
    #[serde(default)]
    pub always: bool,
    /// Answer this share of requests, picked at random, without calling the upstream. Default: 0.
    pub percent: Option<Percent>,
    /// Answer without calling the upstream while any of these rules, named like
    /// `circuit_breaker.checkout`, is open or shedding. Needs the bundle. Default: none.
    #[serde(default)]
    pub under_pressure: Vec<String>,

    /// Serve a copy this long without calling the upstream, and let concurrent callers share one
    /// upstream call. Default: never.
    pub fresh_for: Option<Duration>,
    /// After `fresh_for`, go on serving the copy this long while one caller fetches a new one.
    /// Default: what the response's `stale-while-revalidate` says, or else 0s.
    pub stale_while_revalidate: Option<Duration>,
    /// With `fresh_for`, the longest that a caller waits for another's upstream call. Default: 5s.
    pub max_wait: Option<Duration>,

    /// Query parameters to leave out of the cache key. A final `*` makes a prefix. Default: none.
    #[serde(default)]
    pub ignore_query: Vec<String>,
    /// While the upstream is healthy, a copy is replaced at most this often. Default: 1s.
    pub refresh_every: Option<Duration>,
    /// The largest body to store, up to 1MiB. Default: 256KiB.
    pub max_body: Option<Size>,
    /// The most that this rule's copies may take. Default: half of `max_memory`, split evenly among
    /// the rules that store.
    pub max_storage: Option<Size>,
    /// The most copies to keep track of, up to 1000000. Default: 100000.
    pub max_keys: Option<u32>,
}

/// A failure other than a status that the upstream sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    /// The proxy could not reach the upstream, or lost it before the response began.
    Reset,
    /// The proxy's timeout passed, or the request's deadline.
    Timeout,
    /// The circuit breaker refused the request.
    CircuitOpen,
    /// The load shedder refused the request.
    Overloaded,
    /// The request waited too long in the load shedder's queue.
    QueueTimeout,
    /// The request was a retry beyond the budget.
    RetryBudget,
    /// The rate limiter refused the request.
    RateLimited,
}

impl RuleConfig {
    pub(crate) fn stores(&self) -> bool {
        self.max_stale != Some(Duration::ZERO) || self.fresh_for.is_some()
    }
}
