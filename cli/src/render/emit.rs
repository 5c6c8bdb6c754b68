//! Writes a document as YAML that means to one host what it meant where it was read.

use std::fmt::Write;

use seawall_core::config::Node;

use crate::plugins::Plugin;
use crate::tree::{Dialect, Tree, Value};

/// A list or map goes on one line if it fits in this many characters.
const WIDEST_INLINE: usize = 72;

pub fn document(plugin: &Plugin, to: Dialect, indent: usize) -> String {
    let mut writer = Writer { from: plugin.dialect, to, out: String::new() };
    writer.block(&plugin.document, indent, &" ".repeat(indent));
    writer.out
}

/// Text that stays text for every host.
pub fn text(text: &str) -> String {
    let stays_text = |dialect: Dialect| matches!(dialect.plain(text), Node::Text(_));
    if is_safe_unquoted(text) && stays_text(Dialect::Envoy) && stays_text(Dialect::Kubernetes) {
        text.into()
    } else {
        quoted(text)
    }
}

fn is_safe_unquoted(text: &str) -> bool {
    // Kubernetes reads a bare date as a time.
    let is_date = text.starts_with(|first: char| first.is_ascii_digit()) && text.contains('-');
    text.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '/')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter))
        && !is_date
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '\n' | '\t' | '\r' => quoted.extend(letter.escape_default()),
            // YAML forbids these, or takes them for line breaks.
            _ if letter.is_control() || "\u{2028}\u{2029}\u{feff}\u{fffe}\u{ffff}".contains(letter) => {
                let _ = write!(quoted, "\\u{:04x}", u32::from(letter));
            }
            _ => quoted.push(letter),
        }
    }
    quoted + "\""
}

struct Writer {
    from: Dialect,
    to: Dialect,
    out: String,
}

impl Writer {
    /// `lead` stands in place of the first line's indentation, and may hold a list's dash.
    fn block(&mut self, tree: &Tree, indent: usize, lead: &str) {
        let margin = " ".repeat(indent);
        let lead_of = |index| if index == 0 { lead } else { &margin };
        for (index, (key, value)) in tree.entries().iter().enumerate() {
            let key = text(&self.from.key(key));
            match self.inline(value) {
                Some(value) => _ = writeln!(self.out, "{}{key}: {value}", lead_of(index)),
                None => {
                    let _ = writeln!(self.out, "{}{key}:", lead_of(index));
                    self.block(value, indent + 2, &format!("{margin}  "));
                }
            }
        }
        for (index, item) in tree.items().iter().enumerate() {
            match self.inline(item) {
                Some(item) => _ = writeln!(self.out, "{}- {item}", lead_of(index)),
                None => self.block(item, indent + 2, &format!("{}- ", lead_of(index))),
            }
        }
    }

    /// `None` for a list or map that is too long, or that holds rules.
    fn inline(&self, tree: &Tree) -> Option<String> {
        let line = match &tree.value {
            Value::Scalar(written, _) => return Some(self.scalar(tree, written)),
            Value::Map(entries) if entries.is_empty() => "{}".into(),
            Value::Map(_) if tree.get("rules").or(tree.get("name")).is_some() => return None,
            Value::Map(entries) => {
                let entry = |(key, value): &(Tree, Tree)| {
                    Some(format!("{}: {}", text(&self.from.key(key)), self.inline(value)?))
                };
                format!("{{ {} }}", entries.iter().map(entry).collect::<Option<Vec<_>>>()?.join(", "))
            }
            Value::List(items) => {
                format!("[{}]", items.iter().map(|item| self.inline(item)).collect::<Option<Vec<_>>>()?.join(", "))
            }
        };
        (line.len() <= WIDEST_INLINE).then_some(line)
    }

    fn scalar(&self, tree: &Tree, written: &str) -> String {
        match tree.to_node(self.from) {
            Node::Bool(value) => value.to_string(),
            // A double would round a longer number, and the filters read it from text as well.
            Node::Whole(number) if i32::try_from(number).is_err() => quoted(&number.to_string()),
            Node::Whole(number) => number.to_string(),
            Node::Fraction(number) => number.to_string(),
            // Envoy keeps `2.5` as text, so it needs no quotes there.
            Node::Text(value) if is_safe_unquoted(written) && self.to.plain(written) == Node::Text(value.clone()) => {
                if matches!(tree.value, Value::Scalar(_, crate::tree::Style::Plain)) { value } else { text(&value) }
            }
            Node::Text(value) => text(&value),
            _ => "null".into(),
        }
    }
}
