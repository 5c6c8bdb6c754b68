//! The `idempotency` section as users write it.

use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::status::StatusSet;
use seawall_core::{Audience, Duration, Key, ReplyConfig, Rule, Size};
use serde::Deserialize;

/// Runs a request once, however often it is retried.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The first rule that matches applies. A rule takes POST, PUT, PATCH and DELETE unless it names methods.
    pub rules: Vec<Rule<RuleConfig>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    /// Whose key it is: `everyone`, or a key such as `claim.sub`. Required.
    #[cfg_attr(feature = "schema", schemars(required))]
    pub audience: Option<Audience>,
    /// Where keys are kept. Required.
    #[cfg_attr(feature = "schema", schemars(required))]
    pub store: Option<Store>,
    /// How a retry's body is compared with the first. Required.
    #[cfg_attr(feature = "schema", schemars(required))]
    pub compare_body: Option<CompareBody>,

    /// What makes two requests the same one. Default: `header.idempotency-key`.
    pub id: Option<Key>,
    /// Refuse a request that has no `id`. Default: false, so it passes unprotected.
    #[serde(default)]
    pub required: bool,
    /// How long a key is kept after its request has ended, from 1s to 30d. Default: 24h.
    pub ttl: Option<Duration>,
    /// How long a request counts as in progress before its outcome is called unknown. Default: 1m.
    pub max_run_time: Option<Duration>,
    /// The cases in which a retry runs, although the first request may have. Default: none.
    #[serde(default)]
    pub run_again: Vec<RunAgain>,
    /// The statuses by which the upstream promises that it did nothing. They free the key. Default: none.
    pub free_on: Option<StatusSet>,

    /// The largest response body to keep, up to 1MiB. Default: 64KiB.
    pub max_body: Option<Size>,
    /// The most live keys that one proxy admits. Default: 100000, or 1000000 in etcd.
    pub max_keys: Option<u32>,
    /// The most of those for one caller, who gets the same share of `max_storage`. Default: a tenth.
    pub max_keys_per_caller: Option<u32>,
    /// The most that one proxy's kept responses may take. Default: half of `max_memory`, split evenly
    /// among the local rules, or 256MiB in etcd.
    pub max_storage: Option<Size>,

    /// The URL of your API's page on idempotency, for a `Link` header on refusals. Default: none.
    pub documentation: Option<String>,
    /// Replies to send in place of Seawall's. Default: none.
    #[serde(default)]
    pub replies: Replies,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Store {
    /// In this proxy's memory. It protects one proxy, until that restarts.
    Local,
    /// In `fleet.etcd`, for every proxy that has the same prefix.
    Etcd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CompareBody {
    /// By Content-Length and any digest header.
    Length,
    /// Byte for byte. Needs Envoy's `allow_on_headers_stop_iteration`.
    Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum RunAgain {
    /// The first request timed out or was reset, or its proxy died.
    OutcomeUnknown,
    /// The first request was answered, but the response could not be kept.
    AlreadyDone,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Replies {
    /// While the first request runs.
    pub in_progress: Option<ReplyConfig>,
    /// When nobody knows whether the first request ran.
    pub outcome_unknown: Option<ReplyConfig>,
    /// When the first request ran and its response was not kept.
    pub already_done: Option<ReplyConfig>,
    /// When the key was used for a different request.
    pub key_mismatch: Option<ReplyConfig>,
    /// When the request has no usable key or audience.
    pub key_missing: Option<ReplyConfig>,
    /// When the store is unreachable or full.
    pub store_unavailable: Option<ReplyConfig>,
}
