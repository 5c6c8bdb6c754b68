//! A serde deserializer over a [`Node`]. It notes the path to an error, and takes a scalar in
//! whichever spelling a YAML reader left it, as long as the meaning is plain.

use alloc::string::{String, ToString};
use core::iter::Enumerate;
use core::slice::Iter;

use hashbrown::HashSet;
use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor};

use super::{ConfigError, Node};

pub fn read<'de, T: Deserialize<'de>>(node: &Node) -> Result<T, ConfigError> {
    T::deserialize(Reader(node))
}

struct Reader<'a>(&'a Node);

impl Reader<'_> {
    fn mismatch(&self, expected: &str) -> ConfigError {
        let found = match self.0 {
            Node::Null => return ConfigError::new("has no value; give it one or remove it"),
            Node::Bool(value) => Unexpected::Bool(*value),
            Node::Fraction(value) if expected == "text" => Unexpected::Float(*value),
            Node::List(_) => Unexpected::Seq,
            Node::Map(_) => Unexpected::Map,
            _ => Unexpected::Other("value"),
        };
        ConfigError::invalid_type(found, &expected)
    }

    fn whole(&self, least: i128, most: i128) -> Result<i128, ConfigError> {
        let number = match self.0 {
            Node::Whole(number) => Some(*number),
            Node::Text(text) => text.trim().parse().ok().or_else(|| match Node::number(text.parse().ok()?) {
                Node::Whole(number) => Some(number),
                _ => None,
            }),
            _ => None,
        };
        match number.ok_or_else(|| self.mismatch("a whole number"))? {
            number if number < least => Err(ConfigError::new(format_args!("too small; use {least} or more"))),
            number if number > most => Err(ConfigError::new(format_args!("too large; use {most} or less"))),
            number => Ok(number),
        }
    }
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $type:ty),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
            visitor.$visit(self.whole(<$type>::MIN.into(), <$type>::MAX.into())? as $type)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        match self.0 {
            Node::Null => Err(self.mismatch("a value")),
            Node::Bool(value) => visitor.visit_bool(*value),
            Node::Whole(value) => match u64::try_from(*value) {
                Ok(value) => visitor.visit_u64(value),
                Err(_) => visitor.visit_i64(*value as i64),
            },
            Node::Fraction(value) => visitor.visit_f64(*value),
            Node::Text(value) => visitor.visit_str(value),
            Node::List(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Node::Map(fields) => visitor.visit_map(Fields::new(fields)?),
        }
    }

    whole_numbers!(
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_i32 visit_i32 i32, deserialize_i64 visit_i64 i64
    );

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        let number = match self.0 {
            Node::Whole(number) => Some(*number as f64),
            Node::Fraction(number) => Some(*number),
            Node::Text(text) => text.trim().parse().ok(),
            _ => None,
        };
        visitor.visit_f64(number.filter(|number| number.is_finite()).ok_or_else(|| self.mismatch("a number"))?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        let value = match self.0 {
            Node::Bool(value) => Some(*value),
            Node::Text(text) => text.parse().ok(),
            _ => None,
        };
        visitor.visit_bool(value.ok_or_else(|| self.mismatch("true or false"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        match self.0 {
            Node::Text(text) => visitor.visit_str(text),
            Node::Whole(number) => visitor.visit_string(number.to_string()),
            _ => Err(self.mismatch("text")),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, ConfigError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        match self.0 {
            Node::List(_) => self.deserialize_any(visitor),
            _ => Err(self.mismatch("a list, such as [a, b] or lines that begin with a dash")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        match self.0 {
            Node::Map(_) => self.deserialize_any(visitor),
            _ => Err(self.mismatch("a map of fields")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, ConfigError> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, words: &[&str], visitor: V) -> Result<V::Value, ConfigError> {
        match self.0 {
            Node::Text(word) => visitor.visit_enum(StrDeserializer::new(word)),
            Node::Map(fields) if fields.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Fields::new(fields)?))
            }
            _ => Err(ConfigError::new(format_args!("expected one of {}", words.join(", ")))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        i8 i16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

struct Items<'a>(Enumerate<Iter<'a, Node>>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = ConfigError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ConfigError> {
        let read = |(index, item)| seed.deserialize(Reader(item)).map_err(|error| error.at_item(index));
        self.0.next().map(read).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

struct Fields<'a> {
    rest: Iter<'a, (String, Node)>,
    current: Option<&'a (String, Node)>,
}

impl<'a> Fields<'a> {
    fn new(fields: &'a [(String, Node)]) -> Result<Self, ConfigError> {
        let mut seen = HashSet::with_capacity(fields.len());
        match fields.iter().find(|(name, _)| !seen.insert(name)) {
            Some((name, _)) => Err(ConfigError::new("given twice; keep one").at(name)),
            None => Ok(Self { rest: fields.iter(), current: None }),
        }
    }
}

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = ConfigError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ConfigError> {
        self.current = self.rest.next();
        let Some((name, _)) = self.current else { return Ok(None) };
        seed.deserialize(StrDeserializer::<ConfigError>::new(name)).map(Some).map_err(|error| error.at(name))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ConfigError> {
        let (name, value) = self.current.ok_or_else(|| ConfigError::new("a value without a field"))?;
        seed.deserialize(Reader(value)).map_err(|error| error.at(name))
    }
}
