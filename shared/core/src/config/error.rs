use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Display, Write};

use serde::de::{Expected, Unexpected};

use super::Node;

/// The most characters of a user's text that an error repeats.
const LONGEST_QUOTE: usize = 80;

/// One step of the path from the document to a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Field(String),
    Item(usize),
}

/// Why a configuration was rejected. It displays as one line: `path = value: problem; mend`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    /// Innermost first, because the path grows as the error travels outward.
    steps: Vec<Step>,
    value: Option<String>,
    problem: String,
}

/// Rejects the value of `field` unless `holds`.
pub fn ensure(holds: bool, field: &str, problem: impl Display) -> Result<(), ConfigError> {
    if holds { Ok(()) } else { Err(ConfigError::new(problem).at(field)) }
}

impl ConfigError {
    /// `problem` says what is wrong and then, after a semicolon, what to write instead.
    pub fn new(problem: impl Display) -> Self {
        Self { steps: Vec::new(), value: None, problem: problem.to_string() }
    }

    /// Places the error inside `field`.
    #[must_use]
    pub fn at(mut self, field: &str) -> Self {
        self.steps.push(Step::Field(field.into()));
        self
    }

    /// Places the error inside a list's item.
    #[must_use]
    pub fn at_item(mut self, index: usize) -> Self {
        self.steps.push(Step::Item(index));
        self
    }

    /// Looks up the value that the error is about in the whole document.
    #[must_use]
    pub fn with_value_from(mut self, document: &Node) -> Self {
        let node = self.path().try_fold(document, |node, step| node.child(step));
        self.value = node.and_then(Node::quote);
        self
    }

    /// Outermost step first.
    pub fn path(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().rev()
    }

    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// The problem with a word that is none of `known`.
    pub fn unknown(what: &str, word: &str, known: &[&str]) -> String {
        match closest(word, known) {
            Some(likely) => format!("unknown {what}; did you mean `{likely}`?"),
            None if known.is_empty() => format!("unknown {what}; remove it"),
            None => format!("unknown {what}; use one of {}", known.join(", ")),
        }
    }
}

impl Display for ConfigError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.path().enumerate() {
            match step {
                Step::Field(name) if depth == 0 => write_one_line(out, &shortened(name))?,
                Step::Field(name) => write_one_line(out, &format!(".{}", shortened(name)))?,
                Step::Item(index) => write!(out, "[{index}]")?,
            }
        }
        if self.steps.is_empty() {
            out.write_str("the configuration")?;
        }
        if let Some(value) = &self.value {
            out.write_str(" = ")?;
            write_one_line(out, &shortened(value))?;
        }
        out.write_str(": ")?;
        write_one_line(out, &self.problem)
    }
}

fn shortened(text: &str) -> String {
    let mut kept: String = text.chars().take(LONGEST_QUOTE).collect();
    if kept.len() < text.len() {
        kept.push_str("...");
    }
    kept
}

/// Escapes control characters, so that a user's text cannot forge a log line.
fn write_one_line(out: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    text.chars().try_for_each(|letter| match letter.is_control() {
        true => write!(out, "{}", letter.escape_default()),
        false => out.write_char(letter),
    })
}

impl core::error::Error for ConfigError {}

impl serde::de::Error for ConfigError {
    fn custom<T: Display>(problem: T) -> Self {
        Self::new(problem)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(match found {
            Unexpected::Bool(_) => format!(
                "expected {expected}; YAML reads a bare true, false, yes, no, y, n, on or off \
                 as a boolean, so quote it if you meant the word"
            ),
            Unexpected::Float(_) => format!(
                "expected {expected}; a number with a fraction or over 15 digits loses its \
                 spelling, so quote it if you meant the text"
            ),
            Unexpected::Seq => format!("expected {expected}, not a list"),
            Unexpected::Map => format!("expected {expected}, not a map"),
            _ => format!("expected {expected}"),
        })
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::new(format_args!("out of range; expected {expected}"))
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::new(Self::unknown("value", word, known))
    }

    fn unknown_field(word: &str, known: &'static [&'static str]) -> Self {
        Self::new(Self::unknown("field", word, known))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new("missing; add this field").at(field)
    }
}

/// The known word that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = shortened(word).to_ascii_lowercase();
    let (edits, likely) = known.iter().map(|&other| (edit_distance(&word, other), other)).min()?;
    (edits <= likely.len().div_ceil(3)).then_some(likely)
}

fn edit_distance(from: &str, to: &str) -> usize {
    let mut row: Vec<usize> = (1..=to.len()).collect();
    let mut distance = to.len();
    for (done, letter) in from.bytes().enumerate() {
        let mut diagonal = done;
        distance = done.saturating_add(1);
        for (above, other) in row.iter_mut().zip(to.bytes()) {
            let replaced = diagonal.saturating_add(usize::from(letter != other));
            diagonal = *above;
            distance = replaced.min(distance.min(*above).saturating_add(1));
            *above = distance;
        }
    }
    distance
}
