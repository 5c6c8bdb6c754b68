use alloc::boxed::Box;
use alloc::vec::Vec;

use hashbrown::HashSet;

use super::IpSet;
use super::pattern::Pattern;
use super::range::Range;
use crate::{Value, path};

/// A list longer than this is not copied into the rule index.
const MOST_ANCHORS: usize = 64;

/// A test of one attribute. Only `Present(false)` and `Not` hold for an absent one.
#[derive(Clone, Debug)]
pub enum Condition {
    OneOf(HashSet<Box<[u8]>>),
    InNetworks(IpSet),
    Prefix(Vec<Box<[u8]>>),
    /// Prefixes that end on a segment boundary, kept without a trailing slash.
    UnderPath(Vec<Box<[u8]>>),
    Pattern(Vec<Pattern>),
    InRanges(Vec<Range>),
    Present(bool),
    Not(Box<Condition>),
    All(Vec<Condition>),
}

impl Condition {
    pub fn holds(&self, value: Option<&Value<'_>>) -> bool {
        match (self, value) {
            (Self::Present(wanted), _) => value.is_some() == *wanted,
            (Self::Not(inner), _) => !inner.holds(value),
            (Self::All(parts), _) => parts.iter().all(|part| part.holds(value)),
            (_, None) => false,
            (Self::InNetworks(networks), Some(value)) => matches!(value, Value::Ip(ip) if networks.contains(*ip)),
            (Self::OneOf(values), Some(value)) => value.any(|text| values.contains(text)),
            (Self::Prefix(prefixes), Some(value)) => value.any(|text| prefixes.iter().any(|p| text.starts_with(p))),
            (Self::UnderPath(prefixes), Some(value)) => {
                value.any(|text| prefixes.iter().any(|p| path::is_under(text, p)))
            }
            (Self::Pattern(patterns), Some(value)) => value.any(|text| patterns.iter().any(|p| p.matches(text))),
            (Self::InRanges(ranges), Some(value)) => value.any(|text| ranges.iter().any(|r| r.contains(text))),
        }
    }

    /// Texts such that the condition can hold only for a value equal to one of them or, for a
    /// path, under one of them. `None` if there is no short list of those.
    pub(crate) fn anchors(&self) -> Option<Vec<&[u8]>> {
        match self {
            Self::OneOf(values) if values.len() <= MOST_ANCHORS => Some(values.iter().map(|value| &**value).collect()),
            Self::UnderPath(prefixes) => Some(prefixes.iter().map(|prefix| &**prefix).collect()),
            Self::Pattern(patterns) => patterns.iter().map(Pattern::fixed_segments).collect(),
            Self::All(parts) => parts.iter().find_map(Self::anchors),
            _ => None,
        }
    }
}
