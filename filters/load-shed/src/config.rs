//! The `load_shed` section.

use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::{
    Attribute, ConfigError, Duration, Exchange, HeaderName, HeaderValue, Key, Match, Mode, Percent, ReplyConfig, Rule,
};
use serde::Deserialize;
use serde::de::{Deserializer, Error};

use crate::gate::Policy;
use crate::priority::Priority;

const MOST_CONCURRENCY: u32 = 1_000_000;
const LONGEST_QUEUE: u32 = 100_000;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "LoadShed"))]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The callers whose `x-seawall-priority` header is believed. Default: none.
    pub trust_priority_from: Option<Match>,
    /// The first rule that matches applies. Each has its own slots and queue.
    pub rules: Vec<Rule<RuleConfig>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "LoadShedRule"))]
#[serde(default, deny_unknown_fields)]
pub struct RuleConfig {
    /// How many requests may be at the upstream at once: `auto` (the default), or a number.
    pub concurrency: Concurrency,
    /// A request that has waited this long is dropped. Default: 100ms.
    pub max_queue_age: Duration,
    /// How many requests may wait, on all workers together. 0 refuses at once. Default: 1000.
    pub max_queue: u32,
    /// A header in which an earlier hop wrote when it got the request. The time since then counts
    /// toward `max_queue_age`.
    pub queued_since: Option<Attribute>,
    /// Which requests are `critical`, `high` or `low`. All others are `normal`.
    pub priorities: Priorities,
    /// Who shares the slots fairly when there are too few. Default: nobody is told apart.
    pub key: Option<Key>,
    /// Refuses this share of all requests, least important first, but none that is critical.
    pub refuse_percent: Percent,
    /// Sheds load while the upstream's ORCA reports show more CPU in use than this.
    pub max_cpu_percent: Option<Percent>,
    /// Sheds load while the upstream's ORCA reports show more memory in use than this.
    pub max_memory_percent: Option<Percent>,
    /// Tags the excess with a header for a route to match, in place of refusing it.
    pub divert: Option<Divert>,
    /// A request that is still unanswered stops counting after this long. Default: 30s, or with
    /// `auto` ten times the longer of the upstream's latency and `max_queue_age`.
    pub slot_timeout: Option<Duration>,
    /// Replaces the refusal.
    pub reply: Option<ReplyConfig>,
}

impl Default for RuleConfig {
    fn default() -> Self {
        Self {
            concurrency: Concurrency(None),
            max_queue_age: Duration::from_millis(100),
            max_queue: 1_000,
            queued_since: None,
            priorities: Priorities::default(),
            key: None,
            refuse_percent: Percent(0.0),
            max_cpu_percent: None,
            max_memory_percent: None,
            divert: None,
            slot_timeout: None,
            reply: None,
        }
    }
}

impl RuleConfig {
    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let ages = Duration::from_millis(1)..=Duration::from_secs(600);
        ensure(
            ages.contains(&self.max_queue_age),
            "max_queue_age",
            "out of range; use 1ms to 10m, or `max_queue: 0` for no queue",
        )?;
        ensure(self.max_queue <= LONGEST_QUEUE, "max_queue", format_args!("too large; use {LONGEST_QUEUE} or less"))?;
        let is_header = matches!(self.queued_since, None | Some(Attribute::Header(_)));
        ensure(is_header, "queued_since", "not a header; name one, such as header.x-request-start")?;
        let is_long_enough = self.slot_timeout.is_none_or(|timeout| timeout >= Duration::from_millis(1));
        ensure(is_long_enough, "slot_timeout", "too short; use 1ms or more")?;
        for (field, most) in
            [("max_cpu_percent", self.max_cpu_percent), ("max_memory_percent", self.max_memory_percent)]
        {
            ensure(
                most.is_none_or(|most| most.0 > 1.0),
                field,
                "too small; this is a percentage, so write 80 for four fifths",
            )?;
        }
        Ok(())
    }

    pub(crate) fn policy(&self, mode: Mode) -> Policy {
        Policy {
            concurrency: self.concurrency.0,
            max_queue_age: self.max_queue_age,
            // Holding a request would change it.
            max_queue: if mode == Mode::Enforce { self.max_queue } else { 0 },
            slot_timeout: self.slot_timeout,
            fair: self.key.is_some(),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Priorities {
    pub critical: Option<Match>,
    pub high: Option<Match>,
    /// Exceptions to `low`.
    pub normal: Option<Match>,
    pub low: Option<Match>,
}

impl Priorities {
    /// The highest that matches.
    pub(crate) fn of(&self, request: &Exchange<'_>) -> Priority {
        let classes = [
            (&self.critical, Priority::Critical),
            (&self.high, Priority::High),
            (&self.normal, Priority::Normal),
            (&self.low, Priority::Low),
        ];
        let found = classes.into_iter().find(|(class, _)| class.as_ref().is_some_and(|class| class.matches(request)));
        found.map_or(Priority::Normal, |(_, priority)| priority)
    }
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Divert {
    /// The request header to set. A caller's own is removed.
    pub header: HeaderName,
    pub value: HeaderValue,
}

/// `None` is `auto`.
#[derive(Clone, Copy, Debug)]
pub struct Concurrency(pub Option<u32>);

impl<'de> Deserialize<'de> for Concurrency {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let text = String::deserialize(from)?;
        match text.trim().parse() {
            Ok(number @ 1..=MOST_CONCURRENCY) => Ok(Self(Some(number))),
            _ if text == "auto" => Ok(Self(None)),
            _ => Err(Error::custom(format_args!(
                "not a concurrency; use `auto` or a whole number from 1 to {MOST_CONCURRENCY}"
            ))),
        }
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Concurrency {
    fn schema_name() -> alloc::borrow::Cow<'static, str> {
        "Concurrency".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": ["integer", "string"], "minimum": 1, "maximum": MOST_CONCURRENCY, "pattern": "^(auto|[0-9]+)$" })
    }
}
