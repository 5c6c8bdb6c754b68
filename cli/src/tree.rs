//! A YAML or JSON file as it is written: every value knows its place, and scalars keep their
//! spelling until a [`Dialect`] says what they mean.

mod dialect;
mod json;
mod yaml;

use std::rc::Rc;

use seawall_core::config::{Node, Step, read};
use serde::de::DeserializeOwned;

pub use self::dialect::Dialect;
use crate::finding::Finding;

/// Deeper than any real file, and shallow enough for recursion.
const DEEPEST: usize = 100;

/// Counted from 1, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Unquoted YAML, whose type is up to the reader.
    Plain,
    Quoted,
    /// A `|` or `>` block.
    Block,
    /// A JSON number, boolean or null.
    Literal,
}

#[derive(Clone, Debug)]
pub enum Value {
    Scalar(Rc<str>, Style),
    List(Rc<[Tree]>),
    Map(Rc<[(Tree, Tree)]>),
}

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct Tree {
    pub at: Position,
    pub tag: Option<Rc<str>>,
    pub value: Value,
}

/// Moves a position in some text to where that text lies in the file.
pub type Placer<'a> = &'a dyn Fn(Position) -> Position;

/// The documents in `text`, without the empty ones.
pub fn parse(text: &str, is_json: bool, place: Placer<'_>) -> Result<Vec<Tree>, Finding> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if is_json { json::parse(text, place).map(|tree| vec![tree]) } else { yaml::parse(text, place) }
}

impl Tree {
    pub fn empty_map(at: Position) -> Self {
        Self { at, tag: None, value: Value::Map([].into()) }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar(text, _) => Some(text),
            _ => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    pub fn entries(&self) -> &[(Self, Self)] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// A field's key and value. As in protobuf's JSON, `vm_config` may be spelled `vmConfig`.
    pub fn entry(&self, name: &str) -> Option<&(Self, Self)> {
        let named = |test: &dyn Fn(&str) -> bool| self.entries().iter().rfind(|(key, _)| key.text().is_some_and(test));
        named(&|key| key == name).or_else(|| named(&|key| key.chars().eq(camel_case(name))))
    }

    /// The value at a dotted path of fields.
    pub fn get(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |tree, name| Some(&tree.entry(name)?.1))
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.get(path)?.text()
    }

    pub fn items_at(&self, path: &str) -> &[Self] {
        self.get(path).map_or(&[], Self::items)
    }

    /// Reads the value as the filters would.
    pub fn read<T: DeserializeOwned>(&self, dialect: Dialect) -> Option<T> {
        read(&self.to_node(dialect)).ok()
    }

    /// This value and all values inside it, in the file's order.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut rest = vec![self];
        std::iter::from_fn(move || {
            let next = rest.pop()?;
            rest.extend(next.items().iter().chain(next.entries().iter().map(|(_, value)| value)).rev());
            Some(next)
        })
    }

    /// Every value, at any depth, of a field with this name.
    pub fn find_all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Self> {
        self.descendants().filter_map(move |tree| Some(&tree.entry(name)?.1))
    }

    pub fn to_node(&self, dialect: Dialect) -> Node {
        match &self.value {
            Value::Scalar(text, style) => dialect.scalar(text, *style, self.tag.as_deref()),
            Value::List(items) => Node::List(items.iter().map(|item| item.to_node(dialect)).collect()),
            Value::Map(entries) => {
                Node::Map(entries.iter().map(|(key, value)| (dialect.key(key), value.to_node(dialect))).collect())
            }
        }
    }

    /// Where to point for a problem at `path`: at a scalar itself, and otherwise at its key. A path
    /// that leads nowhere gives the last place that it reached.
    pub fn locate<'a>(&self, path: impl Iterator<Item = &'a Step>, dialect: Dialect, wants_key: bool) -> Position {
        let (mut tree, mut label) = (self, self.at);
        for step in path {
            let next = match step {
                Step::Item(index) => tree.items().get(*index).map(|item| (item.at, item)),
                Step::Field(name) => {
                    tree.entries().iter().rfind(|(key, _)| dialect.key(key) == *name).map(|(key, to)| (key.at, to))
                }
            };
            let Some(next) = next else { return label };
            (label, tree) = next;
        }
        if wants_key || tree.text().is_none_or(str::is_empty) { label } else { tree.at }
    }
}

fn camel_case(name: &str) -> impl Iterator<Item = char> {
    name.split('_').enumerate().flat_map(|(word, text)| {
        text.chars().enumerate().map(move |(at, c)| if word > 0 && at == 0 { c.to_ascii_uppercase() } else { c })
    })
}
