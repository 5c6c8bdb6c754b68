//! The `rate_limit` section as it is written.

use alloc::vec::Vec;

use seawall_core::{Duration, Key, ReplyConfig, Rule};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// Every rule that matches a request applies to it.
    pub rules: Vec<Rule<RuleConfig>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    /// Whose allowance a request spends. Default: one allowance for all matching requests.
    pub key: Option<Key>,
    /// How many requests may pass in each `per`.
    pub limit: u32,
    /// The period of `limit`.
    pub per: Duration,
    /// How many requests may pass at once after a rest. Default: `limit`.
    pub burst: Option<u32>,
    /// Default: `token_bucket`.
    pub algorithm: Option<Algorithm>,
    /// How many keys the rule remembers. Default: 100000.
    pub max_keys: Option<u32>,
    /// Replaces the 429.
    pub reply: Option<ReplyConfig>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    TokenBucket,
}
