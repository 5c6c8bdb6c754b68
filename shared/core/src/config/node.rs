use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use prost::Message;
use prost_types::value::Kind;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{ConfigError, Step};
use crate::state::tag;

/// Up to here a double holds every whole number.
const LARGEST_EXACT_DOUBLE: f64 = 9_007_199_254_740_991.0;

/// A document before it has types. Maps keep their order and any repeated keys.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Null,
    Bool(bool),
    Whole(i128),
    Fraction(f64),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    /// Reads a plugin's configuration: JSON text, or a `google.protobuf.Struct` in binary.
    pub fn parse(bytes: &[u8]) -> Result<Self, ConfigError> {
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        if text.trim_ascii().is_empty() {
            return Ok(Self::Map(Vec::new()));
        }
        // Both forms can begin with a newline and a brace, so only parsing tells them apart.
        serde_json::from_slice(text).or_else(|json_error| match prost_types::Struct::decode(bytes) {
            Ok(fields) if !fields.fields.is_empty() => Ok(fields.into()),
            _ => Err(ConfigError::new(format_args!(
                "not JSON ({json_error}); give JSON in a google.protobuf.StringValue, \
                 or YAML under the `value` of a google.protobuf.Struct"
            ))),
        })
    }

    /// Protobuf has only doubles, so a whole one stands for the integer.
    pub fn number(number: f64) -> Self {
        match libm::trunc(number) == number && number.abs() <= LARGEST_EXACT_DOUBLE {
            true => Self::Whole(number as i128),
            false => Self::Fraction(number),
        }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        let Self::Map(fields) = self else { return None };
        fields.iter().find(|(found, _)| found == name).map(|(_, value)| value)
    }

    pub fn child(&self, step: &Step) -> Option<&Self> {
        match (self, step) {
            (Self::List(items), Step::Item(index)) => items.get(*index),
            (_, Step::Field(name)) => self.field(name),
            _ => None,
        }
    }

    /// Equal for nodes that say the same, in whatever order their maps came.
    pub(crate) fn fingerprint(&self) -> u64 {
        match self {
            Self::List(items) => items.iter().fold(0, |before, item| tag(&(before, item.fingerprint()))),
            Self::Map(fields) => {
                fields.iter().fold(1, |sum, (name, value)| sum.wrapping_add(tag(&(name, value.fingerprint()))))
            }
            scalar => tag(&scalar.quote()),
        }
    }

    pub fn child_mut(&mut self, step: &Step) -> Option<&mut Self> {
        match (self, step) {
            (Self::List(items), Step::Item(index)) => items.get_mut(*index),
            (Self::Map(fields), Step::Field(name)) => {
                fields.iter_mut().find(|(found, _)| found == name).map(|(_, value)| value)
            }
            _ => None,
        }
    }

    /// In a whole document, the name of each rule of a section.
    pub fn rule_names(&self, section: &str) -> Vec<String> {
        let Some(Self::List(rules)) = self.field(section).and_then(|fields| fields.field("rules")) else {
            return Vec::new();
        };
        rules
            .iter()
            .map(|rule| rule.field("name").and_then(|name| super::read(name).ok()).unwrap_or_default())
            .collect()
    }

    /// A scalar as an error shows it.
    pub(super) fn quote(&self) -> Option<String> {
        match self {
            Self::Bool(value) => Some(value.to_string()),
            Self::Whole(value) => Some(value.to_string()),
            Self::Fraction(value) => Some(value.to_string()),
            Self::Text(value) => Some(format!("\"{value}\"")),
            Self::Null | Self::List(_) | Self::Map(_) => None,
        }
    }
}

impl From<prost_types::Struct> for Node {
    fn from(map: prost_types::Struct) -> Self {
        Self::Map(map.fields.into_iter().map(|(name, value)| (name, value.into())).collect())
    }
}

impl From<prost_types::Value> for Node {
    fn from(value: prost_types::Value) -> Self {
        match value.kind {
            None | Some(Kind::NullValue(_)) => Self::Null,
            Some(Kind::BoolValue(value)) => Self::Bool(value),
            Some(Kind::NumberValue(value)) => Self::number(value),
            Some(Kind::StringValue(value)) => Self::Text(value),
            Some(Kind::ListValue(list)) => Self::List(list.values.into_iter().map(Self::from).collect()),
            Some(Kind::StructValue(map)) => map.into(),
        }
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Whole(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Whole(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        Ok(Node::number(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        core::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        core::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
