//! Whose allowance a request spends.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use seawall_core::config::ensure;
use seawall_core::recording::push_part;
use seawall_core::state::Record;
use seawall_core::{Attribute, ConfigError, Counter, Direction, Exchange, Key, KeyValue, Setup, Table};
use siphasher::sip128::SipHasher24;

use crate::Scope;

const MOST_SEPARATE_LANES: usize = 16;

/// The lanes whose traffic is not real. The rest share allowances, or a canary release would double
/// every limit.
pub struct SeparateLanes(Vec<String>);

pub struct Keys {
    own: Key,
    /// For requests that lack the rule's own key. Those without a verified address share one value.
    fallback: Key,
    fell_back: Counter,
}

/// An error holds the value that stands in for a missing key.
type OwnOrFallback<'a> = Result<KeyValue<'a>, KeyValue<'a>>;

#[derive(Clone, Copy)]
pub struct Client {
    /// A digest, because the request's headers are gone before its slot is given back.
    pub key: u128,
    is_in_separate_lane: bool,
}

/// Separate lanes have a table of their own, so that a load test's keys cannot crowd out real ones.
pub struct Tables<R> {
    common: Table<R>,
    separate: Table<R>,
}

impl SeparateLanes {
    pub fn new(names: Option<Vec<String>>) -> Result<Self, ConfigError> {
        let names = names.unwrap_or_else(|| vec!["loadtest".into()]);
        let mend = "too many; list 16 or fewer, or add `lane` to a rule's `key`";
        ensure(names.len() <= MOST_SEPARATE_LANES, "separate_lanes", mend).map(|()| Self(names))
    }

    /// The request's lane, if it is one of these. An empty list costs no hostcall.
    pub fn of(&self, request: &Exchange<'_>) -> Option<&[u8]> {
        self.0.iter().map(String::as_bytes).find(|name| request.lane() == Some(name))
    }
}

impl Keys {
    pub fn new(own: Key, setup: &mut Setup<'_>) -> Self {
        let mut fallback = vec![Attribute::Ip];
        // A rule that keeps lanes apart does so for anonymous requests too.
        fallback.extend(own.attributes().find(|attribute| **attribute == Attribute::Lane).cloned());
        Self { own, fallback: Key::all_of(fallback), fell_back: setup.counter("missing_keys", &[]) }
    }

    fn value<'a>(&self, request: &'a Exchange<'_>) -> OwnOrFallback<'a> {
        self.own.value(request).ok_or_else(|| {
            request.count(self.fell_back);
            self.fallback.partial_value(request)
        })
    }
}

impl Client {
    /// `None` if the host fails.
    pub fn new(
        keys: Option<&Keys>,
        scope: Scope,
        request: &Exchange<'_>,
        separate_lane: Option<&[u8]>,
    ) -> Option<Self> {
        let key = match (keys.map(|keys| keys.value(request)), separate_lane) {
            (value, lane) if scope == Scope::Fleet => fleet_digest(value, lane, request.direction()),
            (None, None) => 0,
            identity => request.digest(&identity).ok()?,
        };
        Some(Self { key, is_in_separate_lane: separate_lane.is_some() })
    }
}

/// Every proxy and release must agree on this. It also keeps tokens and addresses out of the server.
fn fleet_digest(value: Option<OwnOrFallback<'_>>, lane: Option<&[u8]>, direction: Direction) -> u128 {
    // A call that leaves one sidecar and enters another must not be counted twice. Other listeners
    // often have no direction, and count as inbound.
    let mut bytes = vec![u8::from(direction == Direction::Outbound), matches!(value, Some(Err(_))).into()];
    push_part(&mut bytes, lane.unwrap_or_default());
    if let Some(Ok(value) | Err(value)) = value {
        value.encode(&mut bytes);
    }
    SipHasher24::new().hash(&bytes).as_u128()
}

impl<R: Record> Tables<R> {
    pub fn new(layout: &str, max_keys: u32, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        Ok(Self {
            common: setup.table(layout, max_keys)?,
            separate: setup.table(&format!("lanes/{layout}"), max_keys)?,
        })
    }

    pub fn of(&self, client: Client) -> &Table<R> {
        if client.is_in_separate_lane { &self.separate } else { &self.common }
    }
}
