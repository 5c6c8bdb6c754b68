//! The `canary` section as it is written.

use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::{Duration, HeaderName, Key, Match, Percent, Rule, UnixTime};
use serde::Deserialize;

const LONGEST_LANE_NAME: usize = 63;

/// Puts each request in a lane, the same one at every hop.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The request header, and the `baggage` member, that carries the lane. Default: `x-lane`.
    pub header: Option<HeaderName>,
    /// The lane of a request that no rule takes. Default: `stable`.
    pub default_lane: Option<LaneName>,
    /// The callers whose lane is kept, in place of the rules' choice. Default: none.
    pub inherit_from: Option<Match>,
    /// Whether the lane is written to W3C `baggage` and inherited from it. Default: true.
    pub baggage: Option<bool>,
    /// Whether each lane's errors and latency are measured. Default: true.
    pub response_metrics: Option<bool>,
    /// Inherited lanes that no rule here names, to give them metrics of their own. Default: none.
    #[serde(default)]
    pub inherited_lanes: Vec<LaneName>,
    /// The first rule that takes the request wins. Default: none.
    #[serde(default)]
    pub rules: Vec<Rule<RuleConfig>>,
}

/// Whom to put in a lane.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    /// The lane of the requests that the rule takes. Give this or `lanes`.
    pub lane: Option<LaneName>,
    /// Up to 16 lanes that share the rule's users by weight, for an A/B/n test.
    pub lanes: Option<Vec<WeightedLane>>,
    /// The share of users to take, in steps of 0.01. Default: 100, or 0 with `schedule` or `opt_in`.
    pub percent: Option<Percent>,
    /// What tells users apart. A request without it is not taken. Default: none.
    pub key: Option<Key>,
    /// Rules with the same salt pick the same users. Default: the rule's name.
    pub salt: Option<String>,
    /// Changes to `percent` by the clock, earliest first. A live switch of `percent` suspends them.
    /// Default: none.
    #[serde(default)]
    pub schedule: Vec<Step>,
    /// Gives a request without `key` a random id in a cookie. Default: none.
    pub anonymous: Option<Anonymous>,
    /// Requests that the rule takes whatever the percentage. Default: none.
    pub opt_in: Option<Match>,
    /// Requests that the rule never takes. Default: none.
    pub opt_out: Option<Match>,
    /// Withdraws a lane that does worse than the default lane; `{}` for the defaults. Default: none.
    pub guard: Option<GuardConfig>,
}

/// One of a rule's several lanes.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct WeightedLane {
    /// May be the default lane, as a control group.
    pub lane: LaneName,
    /// Its part of the rule's users, against the sum of the weights. Default: 1.
    pub weight: Option<u16>,
    /// Requests that get this lane whatever the percentage and the weights. Default: none.
    pub opt_in: Option<Match>,
}

/// One change of percentage.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// When the change begins, such as `2030-03-01T09:00:00Z`.
    pub at: Timestamp,
    /// The percentage to reach.
    pub percent: Percent,
    /// How long to take over it, at an even pace. Default: at once.
    pub over: Option<Duration>,
}

/// The cookie that holds an anonymous visitor's id.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Anonymous {
    /// The cookie's name.
    pub cookie: String,
    /// How long a browser keeps it. Default: 365d.
    pub max_age: Option<Duration>,
    /// Shares it with this domain's subdomains. Default: only the host that set it.
    pub domain: Option<String>,
}

/// When a lane counts as worse than the default lane.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GuardConfig {
    /// How many of its requests a lane gets before it can be withdrawn. Default: 20.
    pub min_requests: Option<u32>,
    /// A lane may take this many times as long as the default lane, plus the margin. Default: 1.5.
    pub latency_ratio: Option<f64>,
    /// See `latency_ratio`. Default: 10ms.
    pub latency_margin: Option<Duration>,
    /// How long until a withdrawn lane is tried again. Default: until the rule changes.
    pub withdraw_for: Option<Duration>,
}

/// Up to 63 letters, digits, dashes, dots and underscores.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct LaneName(pub(crate) String);

impl LaneName {
    /// Such a name needs no escaping in a header, in `baggage` or in a log.
    pub(crate) fn is_valid(name: &[u8]) -> bool {
        name.len() <= LONGEST_LANE_NAME
            && name.first().is_some_and(u8::is_ascii_alphanumeric)
            && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte))
    }
}

impl TryFrom<String> for LaneName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        Self::is_valid(name.as_bytes()).then_some(Self(name)).ok_or(
            "not a usable lane; use up to 63 letters, digits, dashes, dots and underscores, beginning with a letter or digit",
        )
    }
}

/// An RFC 3339 time with its offset, such as `2030-03-01T09:00:00Z`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct Timestamp(#[cfg_attr(feature = "schema", schemars(with = "String"))] pub UnixTime);

impl TryFrom<String> for Timestamp {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time = chrono::DateTime::parse_from_rfc3339(text.trim()).map_err(
            |_| "not a time; write it with seconds and a zone, like 2030-03-01T09:00:00Z or 2030-03-01T10:00:00+01:00",
        )?;
        let nanos = time.timestamp_nanos_opt().and_then(|nanos| nanos.try_into().ok());
        nanos.map(UnixTime::from_nanos).map(Self).ok_or("out of range; use a year from 1970 to 2261")
    }
}
