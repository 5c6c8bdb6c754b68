//! The `circuit_breaker` section, as written.

use alloc::vec::Vec;
use core::fmt;

use seawall_core::key::KeyVisitor;
use seawall_core::status::StatusSet;
use seawall_core::{Duration, HeaderName, HeaderValue, Key, Percent, ReplyConfig, Rule};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// Stops calling an upstream that is failing, and finds out when it is back.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The first rule that matches applies.
    pub rules: Vec<Rule<RuleConfig>>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "CircuitBreakerRule"))]
#[serde(default, deny_unknown_fields)]
pub struct RuleConfig {
    /// Each value of the key has its own breaker; `rule` gives the rule just one. Default: `[cluster, lane]`.
    pub key: Option<Scope>,
    /// The most breakers that the rule keeps. Default: 10000.
    pub max_keys: Option<u32>,

    /// Opens when this share of the window's calls failed. Default: 50, if no other trigger is given.
    pub failure_percent: Option<Percent>,
    /// Opens when this share of the window's calls took `slow_after` or longer. Default: off.
    pub slow_percent: Option<Percent>,
    /// How long a wait for the response's headers is slow. Required with `slow_percent`.
    pub slow_after: Option<Duration>,
    /// Opens when the window holds this many failures. Default: off.
    pub failure_count: Option<u32>,
    /// Opens after this many failures in a row. Default: off.
    pub consecutive_failures: Option<u32>,
    /// Shares are judged only once the window holds this many calls. Default: 20, or `window_calls` if less.
    pub min_requests: Option<u32>,
    /// The window is the calls that ended in this much time, from 100ms to 1h. Default: 10s.
    pub window: Option<Duration>,
    /// The window is instead the last so many calls, up to 512. Default: off.
    pub window_calls: Option<u16>,

    /// What counts as a failure. Default: server errors, resets and timeouts.
    pub failures: Failures,
    /// A caller who gives up, or whose own deadline passes, counts as a failure only after waiting this long. Default: 1s.
    pub hang_after: Option<Duration>,

    /// How long the breaker stays open before it sends probes, up to 1d. Default: 5s.
    pub open_for: Option<Duration>,
    /// Doubles the open time after each round of probes that fails, with jitter, up to this. Default: off.
    pub max_open_for: Option<Duration>,
    /// How many calls a half-open breaker lets through, up to 1000. All must succeed. Default: 3.
    pub probes: Option<u16>,
    /// After closing, lets traffic back gradually over this time, up to 1h. Default: all at once.
    pub ramp_up: Option<Duration>,
    /// Refuses a share of calls that follows the upstream's health, in place of opening. Default: off.
    pub throttle: Option<Throttle>,
    /// Holds all of the rule's breakers `open` or `closed`. Default: neither.
    pub force: Option<Force>,

    /// What callers get while the breaker is open. Default: a 503 with a problem document.
    pub reply: Option<ReplyConfig>,
    /// Tags requests for a backup route in place of refusing them. Default: off.
    pub fail_over: Option<FailOver>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Failures {
    /// The upstream's HTTP statuses. Default: `[500, 502-599]`.
    pub statuses: Option<StatusSet>,
    /// The upstream's gRPC statuses, from 1 to 16. Default: `[2, 4, 13, 14, 15]`.
    pub grpc_statuses: Option<Vec<u8>>,
    /// Failed connections, resets, and a cluster with no healthy host. Default: true.
    pub resets: Option<bool>,
    /// The proxy's timeouts, and calls abandoned after `hang_after`. Default: true.
    pub timeouts: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Throttle {
    /// How many calls to send for each that the upstream accepts, from 1.1 to 100. Default: 2.
    pub multiplier: Option<f64>,
    /// The largest share to refuse, up to 99. The rest shows when the upstream is back. Default: 95.
    pub max_percent: Option<Percent>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FailOver {
    /// The request header to set. It is removed from every request that arrives. Default: `x-fail-over`.
    pub header: Option<HeaderName>,
    /// Default: the rule's name.
    pub value: Option<HeaderValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Force {
    Open,
    Closed,
}

/// Which requests share a breaker.
#[derive(Debug)]
pub enum Scope {
    Rule,
    Key(Key),
}

impl<'de> Deserialize<'de> for Scope {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ScopeVisitor)
    }
}

struct ScopeVisitor;

impl<'de> Visitor<'de> for ScopeVisitor {
    type Value = Scope;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("`rule`, or ")?;
        KeyVisitor.expecting(out)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Scope, E> {
        if text == "rule" { Ok(Scope::Rule) } else { KeyVisitor.visit_str(text).map(Scope::Key) }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Scope, A::Error> {
        KeyVisitor.visit_seq(list).map(Scope::Key)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Scope, A::Error> {
        KeyVisitor.visit_map(map).map(Scope::Key)
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Scope {
    fn schema_name() -> alloc::borrow::Cow<'static, str> {
        "CircuitBreakerScope".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "anyOf": [{ "const": "rule" }, generator.subschema_for::<Key>()] })
    }
}
