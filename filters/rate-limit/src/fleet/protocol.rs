//! `envoy.service.ratelimit.v3`, as far as envoyproxy/ratelimit and Limitador both speak it.
//!
//! A call has one descriptor and the request's `hits_addend`, because Limitador ignores a
//! descriptor's own. It has no limit override: Limitador ignores that too, and ratelimit makes
//! metrics for every key that has one.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use prost::Message;
use seawall_core::Duration;
use seawall_core::callout::Method;

use crate::{Config, Scope};

pub(crate) const SHOULD_RATE_LIMIT: Method =
    Method { service: "envoy.service.ratelimit.v3.RateLimitService", name: "ShouldRateLimit", metadata: &[] };

/// The descriptor's first entry, whose value is a [`ServerLimit`]'s name.
pub const RULE_ENTRY: &str = "rule";
/// Its second. Each value has a counter of its own.
pub const CLIENT_ENTRY: &str = "client";

/// The windows of envoyproxy/ratelimit, in seconds.
const UNITS: [(&str, u64); 6] =
    [("second", 1), ("minute", 60), ("hour", 3_600), ("day", 86_400), ("week", 604_800), ("month", 2_592_000)];

/// Limitador keeps a counter for one period from its first hit, so it is gone after two windows.
const FEWEST_SLOTS: u64 = 4;

pub(crate) const OK: i32 = 1;
pub(crate) const OVER_LIMIT: i32 = 2;

/// A limit that the server must be given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerLimit {
    /// `RULE` or `RULE/OVERRIDE`.
    pub name: String,
    pub limit: u32,
    pub seconds: u64,
    /// The shortest of ratelimit's windows that holds a whole number of ours.
    pub unit: &'static str,
    slots: u64,
}

impl ServerLimit {
    /// `None` if no unit suits `per`.
    pub(crate) fn new(rule: &str, chosen_override: Option<&str>, limit: u32, per: Duration) -> Option<Self> {
        let seconds = Some(per.as_secs()).filter(|seconds| Duration::from_secs(*seconds) == per)?;
        let (unit, length) = UNITS.into_iter().find(|(_, length)| length.is_multiple_of(seconds))?;
        let name = chosen_override.map_or(rule.into(), |name| format!("{rule}/{name}"));
        Some(Self { name, limit, seconds, unit, slots: length.checked_div(seconds)?.max(FEWEST_SLOTS) })
    }

    /// Those of a section that loads. Disabled rules are included, so that a switch can enable them.
    pub fn all(config: &Config) -> Vec<Self> {
        let of_rules = config.rules.iter().filter(|rule| rule.scope == Some(Scope::Fleet)).flat_map(|rule| {
            let overrides = rule.overrides.iter().map(|by| (Some(&*by.name), Some(by.limit), by.per.or(rule.per)));
            let limits = [(None, rule.limit, rule.per)].into_iter().chain(overrides);
            limits.filter_map(|(name, limit, per)| Self::new(&rule.name, name, limit?, per?))
        });
        of_rules.collect()
    }

    /// The window is part of the counter's name, since Limitador's own windows begin at a first hit
    /// that no other proxy sees. Names come round again, since it never forgets one.
    pub(crate) fn request(&self, domain: &str, key: u128, window_end: u64, hits: u32) -> Vec<u8> {
        let slot = window_end.checked_div(self.seconds).and_then(|window| window.checked_rem(self.slots)).unwrap_or(0);
        let entries = [(RULE_ENTRY, self.name.clone()), (CLIENT_ENTRY, format!("{key:032x}.{slot}"))];
        let entries = entries.into_iter().map(|(key, value)| Pair { key: key.into(), value }).collect();
        Request { domain: domain.into(), descriptors: vec![Descriptor { entries }], hits_addend: hits }.encode_to_vec()
    }
}

/// What a server said.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Answer {
    pub is_granted: bool,
    /// Only ratelimit answers with statuses. It counts a call and then compares, so its grants are
    /// exact, and a refused call uses up what was left. Limitador compares and then counts.
    pub counts_first: bool,
    /// Missing if the server has no such limit, or is a Limitador that sends no headers.
    pub count: Option<Count>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Count {
    pub limit: u32,
    pub remaining: u32,
}

impl Answer {
    pub fn read(message: &[u8]) -> Option<Self> {
        let response = Response::decode(message).ok().filter(|response| [OK, OVER_LIMIT].contains(&response.code))?;
        let header = |name: &str| {
            let header = response.headers.iter().find(|header| header.key.eq_ignore_ascii_case(name))?;
            header.value.split(',').next()?.parse().ok()
        };
        let count = match response.statuses.first() {
            Some(status) => status.current_limit.as_ref().map(|limit| (limit.requests_per_unit, status.remaining)),
            None => header("x-ratelimit-limit").zip(header("x-ratelimit-remaining")),
        };
        Some(Self {
            is_granted: response.code == OK,
            counts_first: !response.statuses.is_empty(),
            count: count.map(|(limit, remaining)| Count { limit, remaining }),
        })
    }
}

#[derive(Message)]
pub(crate) struct Request {
    #[prost(string, tag = "1")]
    pub domain: String,
    #[prost(message, repeated, tag = "2")]
    pub descriptors: Vec<Descriptor>,
    #[prost(uint32, tag = "3")]
    pub hits_addend: u32,
}

#[derive(Message)]
pub(crate) struct Descriptor {
    #[prost(message, repeated, tag = "1")]
    pub entries: Vec<Pair>,
}

/// A descriptor's entry, or a header.
#[derive(Message)]
pub(crate) struct Pair {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Message)]
pub(crate) struct Response {
    #[prost(int32, tag = "1")]
    pub code: i32,
    #[prost(message, repeated, tag = "2")]
    pub statuses: Vec<Status>,
    #[prost(message, repeated, tag = "3")]
    pub headers: Vec<Pair>,
}

#[derive(Message)]
pub(crate) struct Status {
    #[prost(message, optional, tag = "2")]
    pub current_limit: Option<CurrentLimit>,
    #[prost(uint32, tag = "3")]
    pub remaining: u32,
}

#[derive(Message)]
pub(crate) struct CurrentLimit {
    #[prost(uint32, tag = "1")]
    pub requests_per_unit: u32,
}
