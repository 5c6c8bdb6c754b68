//! The `rate_limit` section as it is written.

use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::{Attribute, Duration, Key, Match, Percent, ReplyConfig, Rule};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "RateLimit"))]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Every rule that matches a request applies to it. A refusal charges none of them.
    pub rules: Vec<Rule<RuleConfig>>,
    /// Canary lanes that get allowances of their own in every rule. All other lanes share theirs.
    /// Default: `[loadtest]`.
    pub separate_lanes: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "RateLimitRule"))]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    /// Whose allowance a request spends. A request without it is limited by its `ip`.
    /// Default: one allowance for all matching requests.
    pub key: Option<Key>,
    /// How many requests may pass in each `per`, or be in flight at once for `concurrency`.
    /// Required, unless the rule has `deny` or `obey_retry_after`.
    pub limit: Option<u32>,
    /// The period of `limit`, 1ms or longer. Required, except for `concurrency`.
    pub per: Option<Duration>,
    /// How many requests a bucket lets through at once after a rest. Default: `limit` for
    /// `token_bucket`, and 1 for `leaky_bucket` or with both `warm_up` and `max_wait`.
    pub burst: Option<u32>,
    /// Default: `token_bucket`, or `fixed_window` with `scope: fleet`.
    pub algorithm: Option<Algorithm>,
    /// How long a request may wait for its allowance, up to 5m. Required for `leaky_bucket`.
    /// Default: 0s, which refuses at once.
    pub max_wait: Option<Duration>,
    /// How long a bucket takes under load to reach its full rate after being idle. Default: no time.
    pub warm_up: Option<Duration>,
    /// How many times slower a cold bucket is, above 1 and up to 100. Default: 3.
    pub cold_factor: Option<f64>,
    /// How much of the allowance a request spends. Default: 1.
    pub cost: Option<u32>,
    /// An attribute that gives the cost. Without a positive number there, `cost` applies. Default: none.
    pub cost_from: Option<Attribute>,
    /// Other limits for listed keys or plans. The first that matches applies. Default: none.
    #[serde(default)]
    pub overrides: Vec<OverrideConfig>,
    /// Requests that this rule does not limit. Default: none.
    pub allow: Option<Match>,
    /// Requests to refuse with 403, even if `allow` matches. Default: none.
    pub deny: Option<Match>,
    /// After the upstream answers 429, holds the key's requests off for as long as its `Retry-After`
    /// asks, up to this long. Default: never.
    pub obey_retry_after: Option<Duration>,
    /// When to send `RateLimit` and `RateLimit-Policy`. Default: `refusals`.
    pub ratelimit_headers: Option<When>,
    /// When to send `X-RateLimit-Limit`, `-Remaining` and `-Reset`. Default: `never`.
    pub x_ratelimit_headers: Option<When>,
    /// Whose requests count together. Default: `proxy`.
    pub scope: Option<Scope>,
    /// With `scope: fleet`: how much of a key's remaining allowance each proxy may spend while the
    /// service does not answer. 0 refuses with 503. Default: 100.
    pub fallback_percent: Option<Percent>,
    /// How many keys the rule, and each override, remembers. Default: 100000.
    pub max_keys: Option<u32>,
    /// Replaces the 429, or the 403 of a rule that only denies. Default: a problem document.
    pub reply: Option<ReplyConfig>,
}

/// Another limit for some of a rule's requests. It has the rule's key and algorithm.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "RateLimitOverride"))]
#[serde(deny_unknown_fields)]
pub struct OverrideConfig {
    /// Owns the override's allowances across reloads. Unique in its rule.
    pub name: String,
    /// Which requests get this limit.
    #[serde(rename = "match")]
    pub matcher: Match,
    /// In place of the rule's `limit`.
    pub limit: u32,
    /// Default: the rule's `per`.
    pub per: Option<Duration>,
    /// Default: as for a rule, from this `limit`.
    pub burst: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    /// A steady rate, with bursts.
    TokenBucket,
    /// Delays requests to an even pace.
    LeakyBucket,
    /// Counts in periods of the UTC clock.
    FixedWindow,
    /// Like `fixed_window`, but the last period's count fades out instead of vanishing.
    SlidingWindow,
    /// Caps the requests in flight.
    Concurrency,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// This proxy's, on all its workers.
    Proxy,
    /// Those of every proxy that uses `fleet.rate_limit_service`.
    Fleet,
}

/// Which responses carry a set of headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum When {
    Never,
    Refusals,
    Always,
}
