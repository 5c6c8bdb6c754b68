//! Ranges of numbers and of versions. Both compare digits as text, so no id is too long to be exact.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use smallvec::SmallVec;

use crate::config::Node;
use crate::path::split_once;

/// How a value is read and ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scale {
    Number,
    Version,
}

/// A range as the configuration writes it. Give one end or both.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ends {
    min: Option<Node>,
    above: Option<Node>,
    max: Option<Node>,
    below: Option<Node>,
}

#[derive(Clone, Debug)]
struct End {
    value: String,
    is_included: bool,
}

#[derive(Clone, Debug)]
pub struct Range {
    scale: Scale,
    low: Option<End>,
    high: Option<End>,
}

impl Range {
    fn new(scale: Scale, ends: Ends) -> Result<Self, String> {
        let low = scale.end([("min", ends.min), ("above", ends.above)])?;
        let high = scale.end([("max", ends.max), ("below", ends.below)])?;
        match (&low, &high) {
            (None, None) => Err("an empty range; give `min` or `above`, `max` or `below`, or one of each".into()),
            (Some(low), Some(high))
                if !is_before(
                    scale.compare(low.value.as_bytes(), high.value.as_bytes()),
                    low.is_included && high.is_included,
                ) =>
            {
                Err("nothing lies in this range; make its lower end less than its upper".into())
            }
            _ => Ok(Self { scale, low, high }),
        }
    }

    /// False for text that is not a number, or not a version.
    pub(super) fn contains(&self, text: &[u8]) -> bool {
        let Self { scale, low, high } = self;
        low.as_ref().is_none_or(|low| is_before(scale.compare(low.value.as_bytes(), text), low.is_included))
            && high.as_ref().is_none_or(|high| is_before(scale.compare(text, high.value.as_bytes()), high.is_included))
    }
}

/// Reads one range, or a list of them.
#[derive(Clone, Copy)]
pub(super) struct Ranges(pub Scale);

impl<'de> DeserializeSeed<'de> for Ranges {
    type Value = Vec<Range>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Vec<Range>, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Ranges {
    type Value = Vec<Range>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a range such as {min: 2, below: 3}, or a list of them")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Vec<Range>, A::Error> {
        let ends = Ends::deserialize(MapAccessDeserializer::new(map))?;
        Ok(vec![Range::new(self.0, ends).map_err(Error::custom)?])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<Range>, A::Error> {
        let mut ranges = Vec::new();
        while let Some(more) = list.next_element_seed(self)? {
            ranges.extend(more);
        }
        Ok(ranges)
    }
}

fn is_before(order: Option<Ordering>, or_equal: bool) -> bool {
    order == Some(Ordering::Less) || (or_equal && order == Some(Ordering::Equal))
}

impl Scale {
    /// One end of a range, from the field that includes it and the field that does not.
    fn end(self, fields: [(&str, Option<Node>); 2]) -> Result<Option<End>, String> {
        let (field, node, is_included) = match fields {
            [(_, None), (_, None)] => return Ok(None),
            [(field, Some(node)), (_, None)] => (field, node, true),
            [(_, None), (field, Some(node))] => (field, node, false),
            [(one, _), (other, _)] => return Err(format!("both `{one}` and `{other}`; keep one")),
        };
        let value = match node {
            Node::Text(text) => text.trim().into(),
            Node::Whole(number) => number.to_string(),
            Node::Fraction(number) if self == Self::Number && libm::trunc(number) != number => number.to_string(),
            // As a JSON number, version 2.10 has become 2.1, and a long id has been rounded.
            Node::Fraction(_) => return Err(format!("`{field}` loses digits as a bare number; quote it")),
            _ => String::new(),
        };
        match (self.compare(value.as_bytes(), value.as_bytes()), self) {
            (Some(_), _) => Ok(Some(End { value, is_included })),
            (None, Self::Number) => Err(format!("`{field}` is not a number; write it like 1000 or -2.5")),
            (None, Self::Version) => Err(format!("`{field}` is not a version; write it like 2.10 or 3.0.1-rc.1")),
        }
    }

    fn compare(self, one: &[u8], other: &[u8]) -> Option<Ordering> {
        Some(match self {
            Self::Number => Number::read(one)?.compare(&Number::read(other)?),
            Self::Version => Version::read(one)?.compare(&Version::read(other)?),
        })
    }
}

/// A whole number without its leading zeros. The derived order, length first, is the numeric one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Digits<'a>(usize, &'a [u8]);

impl<'a> Digits<'a> {
    fn read(mut text: &'a [u8]) -> Option<Self> {
        if text.is_empty() || !text.iter().all(u8::is_ascii_digit) {
            return None;
        }
        while let [b'0', rest @ ..] = text {
            text = rest;
        }
        Some(Self(text.len(), text))
    }
}

struct Number<'a> {
    is_negative: bool,
    /// The whole part, and the fraction without its trailing zeros.
    size: (Digits<'a>, &'a [u8]),
}

impl<'a> Number<'a> {
    fn read(text: &'a [u8]) -> Option<Self> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let (whole, mut fraction) = split_once(unsigned, b'.');
        if whole.len() < unsigned.len() {
            Digits::read(fraction)?;
        }
        while let [rest @ .., b'0'] = fraction {
            fraction = rest;
        }
        let size = (Digits::read(whole)?, fraction);
        Some(Self { is_negative: unsigned.len() < text.len() && size != Default::default(), size })
    }

    fn compare(&self, other: &Self) -> Ordering {
        let by_size = self.size.cmp(&other.size);
        other.is_negative.cmp(&self.is_negative).then(if self.is_negative { by_size.reverse() } else { by_size })
    }
}

/// Ordered as Semantic Versioning 2.0 orders them (section 11), but with any number of parts,
/// because apps report two or four as often as three.
struct Version<'a> {
    /// Without trailing zeros, so that 2 and 2.0.0 are equal.
    release: SmallVec<[Digits<'a>; 4]>,
    prerelease: &'a [u8],
}

impl<'a> Version<'a> {
    fn read(text: &'a [u8]) -> Option<Self> {
        let (text, _build) = split_once(text.strip_prefix(b"v").unwrap_or(text), b'+');
        let (release, prerelease) = split_once(text, b'-');
        let mut release: SmallVec<_> = parts(release).map(Digits::read).collect::<Option<_>>()?;
        while release.last() == Some(&Digits::default()) {
            release.pop();
        }
        Some(Self { release, prerelease })
    }

    fn compare(&self, other: &Self) -> Ordering {
        // A number comes before a word, as Ok does before Err.
        let labels = |version: &Self| parts(version.prerelease).map(|part| Digits::read(part).ok_or(part));
        self.release
            .cmp(&other.release)
            .then(self.prerelease.is_empty().cmp(&other.prerelease.is_empty()))
            .then_with(|| labels(self).cmp(labels(other)))
    }
}

fn parts(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'.')
}
