//! What each host's YAML reader makes of a file before Seawall sees it.

use std::collections::HashMap;

use seawall_core::config::Node;

use super::{Style, Tree, Value};
use crate::finding::Finding;

const STRING_TAG: &str = "tag:yaml.org,2002:str";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// yaml-cpp, as Envoy's `parseYamlNode` uses it.
    Envoy,
    /// go-yaml 2, as kubectl uses it.
    Kubernetes,
}

impl Dialect {
    pub fn reader(self) -> &'static str {
        match self {
            Self::Envoy => "Envoy",
            Self::Kubernetes => "Kubernetes",
        }
    }

    pub fn scalar(self, text: &str, style: Style, tag: Option<&str>) -> Node {
        let is_text = match (self, tag) {
            (_, None) => style != Style::Plain,
            // Envoy looks only for the tag that quotes imply, so even `!!str 5` is a number.
            (Self::Envoy, Some(tag)) => tag == "!",
            (Self::Kubernetes, Some(tag)) => tag == STRING_TAG || !tag.starts_with("tag:yaml.org,2002:"),
        };
        match style {
            Style::Literal => serde_json::from_str(text).unwrap_or(Node::Null),
            _ if is_text => Node::Text(text.into()),
            _ => self.plain(text),
        }
    }

    pub fn plain(self, text: &str) -> Node {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Node::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Node::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Node::Bool(false),
            _ => self.number(text).unwrap_or_else(|| Node::Text(text.into())),
        }
    }

    fn number(self, text: &str) -> Option<Node> {
        if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
            return None;
        }
        match self {
            // Fractions stay text, and integers past 32 bits become decimal text.
            Self::Envoy => {
                let number = i64::try_from(integer(text, &[("0x", 16), ("0", 8)])?).ok()?;
                Some(i32::try_from(number).map_or(Node::Text(number.to_string()), |small| Node::Whole(small.into())))
            }
            Self::Kubernetes => {
                let text = text.replace('_', "");
                let whole = integer(&text, &[("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]);
                let fraction = || text.parse().ok().filter(|number: &f64| number.is_finite()).map(Node::number);
                whole.filter(|number| number.unsigned_abs() <= u64::MAX.into()).map(Node::Whole).or_else(fraction)
            }
        }
    }

    /// A map's key as text. Kubernetes types it first, so `on` becomes `true`.
    pub fn key(self, key: &Tree) -> String {
        match (self, key.to_node(self)) {
            (Self::Kubernetes, Node::Bool(value)) => value.to_string(),
            (Self::Kubernetes, Node::Whole(value)) => value.to_string(),
            _ => key.text().unwrap_or_default().into(),
        }
    }

    /// Applies merge keys, and drops what the reader drops: all but the last of a repeated key,
    /// and for Envoy a key tagged `!ignore`.
    pub fn settle(self, tree: &Tree, findings: &mut Vec<Finding>) -> Tree {
        let value = match &tree.value {
            Value::Scalar(..) => return tree.clone(),
            Value::List(items) => Value::List(items.iter().map(|item| self.settle(item, findings)).collect()),
            Value::Map(entries) => Value::Map(self.settle_map(entries, findings).into()),
        };
        Tree { value, ..tree.clone() }
    }

    fn settle_map(self, entries: &[(Tree, Tree)], findings: &mut Vec<Finding>) -> Vec<(Tree, Tree)> {
        let mut kept: Vec<(Tree, Tree)> = Vec::new();
        let mut places = HashMap::new();
        let mut keep = |key: &Tree, value: &Tree| match *places.entry(self.key(key)).or_insert(kept.len()) {
            place if place < kept.len() => kept[place] = (key.clone(), value.clone()),
            _ => kept.push((key.clone(), value.clone())),
        };
        let mut written = HashMap::new();
        for (key, value) in entries {
            if self == Self::Envoy && key.tag.as_deref() == Some("!ignore") {
                continue;
            }
            let value = self.settle(value, findings);
            if matches!(&key.value, Value::Scalar(text, Style::Plain) if &**text == "<<") {
                if self == Self::Envoy {
                    let message =
                        "Envoy does not apply merge keys; write the fields out, or have `seawall render` do it";
                    findings.push(Finding::error("merge-key", key.at, message));
                }
                // In go-yaml 2 a merge replaces what came before it, and the first of a list wins.
                let sources = std::iter::once(&value).chain(value.items().iter().rev());
                sources.flat_map(Tree::entries).for_each(|(key, value)| keep(key, value));
                continue;
            }
            if let Some(line) = written.insert(self.key(key), key.at.line) {
                let message = format!("`{}` is also given on line {line}, which is then lost; keep one", self.key(key));
                findings.push(Finding::error("repeated-key", key.at, message));
            }
            keep(key, &value);
        }
        kept
    }
}

/// A signed integer in decimal, or after one of `prefixes` in its radix.
fn integer(text: &str, prefixes: &[(&str, u32)]) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let prefixed = prefixes.iter().find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, *radix)));
    let (digits, radix) = prefixed.filter(|_| unsigned != "0").unwrap_or((&unsigned, 10));
    let size = i128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['+', '-']))?;
    Some(if text.starts_with('-') { -size } else { size })
}
