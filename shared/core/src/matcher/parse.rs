//! Reads a `match`. What a condition may hold depends on its attribute, so the attribute is
//! handed down as a seed.

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

use hashbrown::HashSet;
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor};

use super::pattern::Pattern;
use super::range::{Ranges, Scale};
use super::{Condition, Conditions, IpSet, Match};
use crate::headers::is_token;
use crate::{Attribute, path};

impl<'de> Deserialize<'de> for Match {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(MatchVisitor)
    }
}

struct MatchVisitor;

impl<'de> Visitor<'de> for MatchVisitor {
    type Value = Match;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a map from attributes to conditions, such as {path: {prefix: /api}}, or a list of such maps")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Match, A::Error> {
        let mut conditions = Conditions::new();
        while let Some(attribute) = map.next_key()? {
            let condition = map.next_value_seed(ConditionOn(&attribute))?;
            conditions.push((attribute, condition));
        }
        conditions.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        Ok(Match(vec![conditions]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Match, A::Error> {
        let mut alternatives = Vec::new();
        while let Some(Match(more)) = list.next_element()? {
            alternatives.extend(more);
        }
        if alternatives.is_empty() {
            return Err(Error::custom("an empty list matches nothing; remove it to match everything"));
        }
        Ok(Match(alternatives))
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Operator {
    Prefix,
    Glob,
    Regex,
    Number,
    Version,
    Present,
    Not,
}

struct ConditionOn<'a>(&'a Attribute);

impl ConditionOn<'_> {
    /// Builds the condition for a value or a list of values, which `read` feeds to its argument.
    fn values<E>(&self, read: impl FnOnce(EachText<'_>) -> Result<(), E>) -> Result<Condition, E> {
        if *self.0 == Attribute::Ip {
            let mut networks = IpSet::default();
            read(EachText(&mut |text| Ok(networks.insert(text)?)))?;
            return Ok(Condition::InNetworks(networks));
        }
        let mut values = HashSet::new();
        read(EachText(&mut |text| as_requests_spell(self.0, text).map(|value| _ = values.insert(value))))?;
        Ok(Condition::OneOf(values))
    }

    fn operand<'de, A: MapAccess<'de>>(&self, operator: Operator, map: &mut A) -> Result<Condition, A::Error> {
        let attribute = self.0;
        Ok(match operator {
            Operator::Present => Condition::Present(map.next_value()?),
            Operator::Not => Condition::Not(Box::new(map.next_value_seed(ConditionOn(attribute))?)),
            _ if *attribute == Attribute::Ip => {
                return Err(Error::custom("an address is not matched as text; list CIDR ranges, as in [10.8.0.0/16]"));
            }
            Operator::Prefix if *attribute == Attribute::Path => Condition::UnderPath(texts(map, path_prefix)?),
            Operator::Prefix => Condition::Prefix(texts(map, |text| as_requests_spell(attribute, text))?),
            Operator::Glob => Condition::Pattern(texts(map, |text| Pattern::glob(attribute, text))?),
            Operator::Regex => Condition::Pattern(texts(map, |text| Pattern::regex(attribute, text))?),
            Operator::Number => Condition::InRanges(map.next_value_seed(Ranges(Scale::Number))?),
            Operator::Version => Condition::InRanges(map.next_value_seed(Ranges(Scale::Version))?),
        })
    }
}

impl<'de> DeserializeSeed<'de> for ConditionOn<'_> {
    type Value = Condition;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Condition, D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ConditionOn<'_> {
    type Value = Condition;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("text, a list, or a map with prefix, glob, regex, number, version, present or not")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Condition, E> {
        self.values(|each| each.visit_str(text))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Condition, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Condition, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Condition, E> {
        match self.0 {
            // A claim is JSON, where a boolean has one spelling. A header could have been `on`.
            Attribute::Claim(_) => self.visit_str(&value.to_string()),
            _ => Err(E::invalid_type(Unexpected::Bool(value), &"text")),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Condition, A::Error> {
        self.values(|each| each.visit_seq(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Condition, A::Error> {
        let mut parts = Vec::new();
        while let Some(operator) = map.next_key()? {
            parts.push(self.operand(operator, &mut map)?);
        }
        match <[Condition; 1]>::try_from(parts) {
            Ok([only]) => Ok(only),
            Err(parts) if parts.is_empty() => {
                Err(Error::custom("an empty condition; write {present: true} for any value"))
            }
            Err(parts) => Ok(Condition::All(parts)),
        }
    }
}

/// Reads the next value of `map` as one text or a list, and converts each.
fn texts<'de, A: MapAccess<'de>, T>(
    map: &mut A,
    convert: impl Fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, A::Error> {
    let mut converted = Vec::new();
    map.next_value_seed(EachText(&mut |text| convert(text).map(|item| converted.push(item))))?;
    Ok(converted)
}

/// Hands one text, or each of a list, to a function while the error's path still points at it.
struct EachText<'a>(&'a mut dyn FnMut(&str) -> Result<(), String>);

impl<'de> DeserializeSeed<'de> for EachText<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for EachText<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("text")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        (self.0)(text).map_err(E::custom)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<(), E> {
        self.visit_str(&number.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(EachText(self.0))?.is_some() {}
        Ok(())
    }
}

/// Spells a configured value as [`Exchange::attribute`](crate::Exchange::attribute) would, or
/// says why no request could ever have it.
fn as_requests_spell(attribute: &Attribute, text: &str) -> Result<Box<[u8]>, String> {
    let problem = match attribute {
        Attribute::Path if !text.starts_with('/') => "a path begins with a slash; write it like /api",
        Attribute::Path if text.contains(['?', '#']) => "`path` excludes the query; match it with query.NAME",
        Attribute::Path if text.contains('*') => "this would match a literal `*`; write {glob: ...} for a wildcard",
        Attribute::Path => return Ok(path::normalise(text.as_bytes()).into()),
        Attribute::Method if !is_token(text) => "not a method; for several, write a list such as [GET, POST]",
        Attribute::Method => return Ok(text.as_bytes().to_ascii_uppercase().into()),
        Attribute::Host if text.contains('*') => "this would match a literal `*`; write {glob: ...} for a wildcard",
        Attribute::Host if text.contains('/') || (text.contains(':') && !text.ends_with(']')) => {
            "`host` is the name alone; remove the scheme, port and path"
        }
        Attribute::Host => return Ok(text.as_bytes().to_ascii_lowercase().into()),
        Attribute::Direction if !matches!(text, "inbound" | "outbound") => "unknown direction; use inbound or outbound",
        Attribute::Port if text.parse::<u16>().is_err() => "not a port; use a number up to 65535",
        _ => return Ok(text.as_bytes().into()),
    };
    Err(problem.into())
}

fn path_prefix(text: &str) -> Result<Box<[u8]>, String> {
    let prefix = as_requests_spell(&Attribute::Path, text)?;
    Ok(prefix.strip_suffix(b"/").unwrap_or(&prefix).into())
}
