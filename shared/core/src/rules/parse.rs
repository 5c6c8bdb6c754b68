//! Reads the common fields of a rule and lets the filter's type read the rest of the same map.
//! `#[serde(flatten)]` would lose both the error's path and the refusal of unknown fields.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

use serde::de::value::StrDeserializer;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

use super::{Mode, Rule, RuleId};
use crate::{ConfigError, Match};

const COMMON_FIELDS: [&str; 3] = ["name", "mode", "match"];

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Rule<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(RuleVisitor(PhantomData))
    }
}

struct RuleVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for RuleVisitor<T> {
    type Value = Rule<T>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a rule")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Rule<T>, A::Error> {
        let mut fields = Fields { map, own: &[], name: None, mode: Mode::default(), matcher: Match::default() };
        let body = T::deserialize(&mut fields)?;
        let name = fields.name.ok_or_else(|| Error::missing_field("name"))?;
        Ok(Rule { id: RuleId::default(), name, mode: fields.mode, matcher: fields.matcher, body })
    }
}

/// The rule's map with the common fields taken out as they pass.
struct Fields<A> {
    map: A,
    own: &'static [&'static str],
    name: Option<String>,
    mode: Mode,
    matcher: Match,
}

impl<'de, A: MapAccess<'de>> Deserializer<'de> for &mut Fields<A> {
    type Error = A::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_map(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        own: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.own = own;
        visitor.visit_map(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Fields<A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        while let Some(field) = self.map.next_key_seed(KnownField(self.own))? {
            match field.as_str() {
                "name" => self.name = Some(self.map.next_value()?),
                "mode" => self.mode = self.map.next_value()?,
                "match" => self.matcher = self.map.next_value()?,
                own => return seed.deserialize(StrDeserializer::new(own)).map(Some),
            }
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

struct KnownField(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for KnownField {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<String, D::Error> {
        let field = String::deserialize(from)?;
        let known: Vec<&str> = COMMON_FIELDS.iter().chain(self.0).copied().collect();
        match known.contains(&field.as_str()) {
            true => Ok(field),
            false => Err(Error::custom(ConfigError::unknown("field", &field, &known))),
        }
    }
}
