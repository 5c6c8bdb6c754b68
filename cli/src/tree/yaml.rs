//! Builds trees from libyaml's events.

use std::collections::HashMap;

use libyaml_safer::{Event, EventData, Mark, Parser, ScalarStyle};

use super::{DEEPEST, Placer, Position, Style, Tree, Value};
use crate::finding::Finding;

/// How many values the aliases of one file may stand for. A few lines can otherwise name billions.
const MOST_ALIASED_VALUES: usize = 2_000_000;

pub fn parse(text: &str, place: Placer<'_>) -> Result<Vec<Tree>, Finding> {
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes());
    let mut builder = Builder { parser, text, place, anchors: HashMap::new(), aliased_values: 0 };
    let mut documents = Vec::new();
    loop {
        match builder.event()?.data {
            EventData::DocumentStart { .. } => {
                documents.extend(builder.tree(0)?.filter(|tree| tree.text() != Some("")))
            }
            EventData::StreamEnd => return Ok(documents),
            _ => builder.anchors.clear(),
        }
    }
}

struct Builder<'a> {
    parser: Parser<&'a [u8]>,
    text: &'a str,
    place: Placer<'a>,
    anchors: HashMap<String, Tree>,
    aliased_values: usize,
}

impl Builder<'_> {
    fn position(&self, mark: Mark) -> Position {
        (self.place)(Position { line: mark.line as usize + 1, column: mark.column as usize + 1 })
    }

    fn event(&mut self) -> Result<Event, Finding> {
        self.parser.parse().map_err(|error| {
            let mark = error.problem_mark().unwrap_or_default();
            let line = self.text.lines().nth(mark.line as usize).unwrap_or_default();
            let mend = match error.context().zip(error.context_mark()) {
                _ if line.trim_start_matches(' ').starts_with('\t') => "; indent with spaces, not tabs".into(),
                _ if line.contains('\u{a0}') => "; replace the no-break spaces on this line with plain ones".into(),
                Some((context, from)) => format!(", {context} from line {}", self.position(from).line),
                None => String::new(),
            };
            Finding::error("syntax", self.position(mark), format!("not YAML: {}{mend}", error.problem()))
        })
    }

    /// `None` at the end of a list or map.
    fn tree(&mut self, depth: usize) -> Result<Option<Tree>, Finding> {
        let event = self.event()?;
        let at = self.position(event.start_mark);
        if depth > DEEPEST {
            return Err(too_deep(at));
        }
        let (anchor, tag, value) = match event.data {
            EventData::Alias { anchor } => return self.alias(&anchor, at, depth).map(Some),
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let style = match style {
                    ScalarStyle::Plain => Style::Plain,
                    ScalarStyle::Literal | ScalarStyle::Folded => Style::Block,
                    _ => Style::Quoted,
                };
                (anchor, tag, Value::Scalar(value.into(), style))
            }
            EventData::SequenceStart { anchor, tag, .. } => (anchor, tag, Value::List(self.children(depth)?.into())),
            EventData::MappingStart { anchor, tag, .. } => {
                let children = self.children(depth)?;
                let entries = children.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone()));
                (anchor, tag, Value::Map(entries.collect()))
            }
            _ => return Ok(None),
        };
        let tree = Tree { at, tag: tag.map(Into::into), value };
        self.anchors.extend(anchor.map(|name| (name, tree.clone())));
        Ok(Some(tree))
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Tree>, Finding> {
        std::iter::from_fn(|| self.tree(depth + 1).transpose()).collect()
    }

    fn alias(&mut self, name: &str, at: Position, depth: usize) -> Result<Tree, Finding> {
        let unknown = format!("no anchor `&{name}` comes before this; define it, or quote text that begins with `*`");
        let tree = self.anchors.get(name).ok_or_else(|| Finding::error("syntax", at, unknown))?;
        let (values, height) = measure(tree);
        self.aliased_values += values;
        if self.aliased_values > MOST_ALIASED_VALUES {
            let message = format!("aliases stand for over {MOST_ALIASED_VALUES} values; use fewer");
            return Err(Finding::error("syntax", at, message));
        }
        if depth + height > DEEPEST { Err(too_deep(at)) } else { Ok(tree.clone()) }
    }
}

/// The number of values in a tree, with long text counting as several, and its height.
fn measure(tree: &Tree) -> (usize, usize) {
    let children = tree.items().iter().chain(tree.entries().iter().flat_map(|(key, value)| [key, value]));
    let own = 1 + tree.text().map_or(0, str::len) / 64;
    children.map(measure).fold((own, 0), |(values, height), (more, below)| (values + more, height.max(below + 1)))
}

fn too_deep(at: Position) -> Finding {
    Finding::error("syntax", at, format!("nested over {DEEPEST} deep; flatten it"))
}
