//! Builds a tree from JSON. serde_json gives each value as a slice of the text, which places it.

use std::fmt;

use seawall_core::config::Node;
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Placer, Position, Style, Tree, Value};
use crate::finding::Finding;

pub fn parse(text: &str, place: Placer<'_>) -> Result<Tree, Finding> {
    let mut builder = Builder { rest: text, at: Position::START, place };
    // Raw values skip the checks on depth, escapes and numbers, so read it in full first.
    serde_json::from_str::<Node>(text).and_then(|_| builder.tree(serde_json::from_str(text)?)).map_err(|error| {
        let at = place(Position { line: error.line().max(1), column: error.column().max(1) });
        let report = error.to_string();
        Finding::error("syntax", at, format!("not JSON: {}", report.split(" at line ").next().unwrap_or_default()))
    })
}

struct Builder<'a> {
    rest: &'a str,
    /// Where `rest` begins.
    at: Position,
    place: Placer<'a>,
}

impl Builder<'_> {
    fn tree(&mut self, raw: &RawValue) -> serde_json::Result<Tree> {
        let text = raw.get();
        let at = self.advance_to(text);
        let value = match text.as_bytes().first() {
            Some(b'{') => {
                let entries = serde_json::Deserializer::from_str(text).deserialize_map(Entries)?.into_iter();
                let entries = entries.map(|(key, value)| Ok((self.tree(key)?, self.tree(value)?)));
                Value::Map(entries.collect::<serde_json::Result<_>>()?)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text)?;
                Value::List(items.into_iter().map(|item| self.tree(item)).collect::<Result<_, _>>()?)
            }
            Some(b'"') => Value::Scalar(serde_json::from_str::<String>(text)?.into(), Style::Quoted),
            _ => Value::Scalar(text.into(), Style::Literal),
        };
        Ok(Tree { at, tag: None, value })
    }

    fn advance_to(&mut self, slice: &str) -> Position {
        let (passed, rest) = self.rest.split_at(slice.as_ptr().addr() - self.rest.as_ptr().addr());
        self.rest = rest;
        for letter in passed.chars() {
            let Position { line, column } = self.at;
            self.at = match letter {
                '\n' => Position { line: line + 1, column: 1 },
                _ => Position { line, column: column + 1 },
            };
        }
        (self.place)(self.at)
    }
}

struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(&'de RawValue, &'de RawValue)>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
