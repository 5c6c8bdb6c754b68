//! Something wrong at a place in a file.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::source::Source;
use crate::terminal::{Colour, Painter, printable};
use crate::tree::Position;

/// How much of a long line is shown on each side of the place.
const CONTEXT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub at: Position,
    pub severity: Severity,
    /// The kind of finding, for `--allow` and for scripts.
    pub code: &'static str,
    /// The problem and, after a semicolon, the mend.
    pub message: String,
}

impl Finding {
    pub fn error(code: &'static str, at: Position, message: impl Into<String>) -> Self {
        Self { at, severity: Severity::Error, code, message: message.into() }
    }

    pub fn warning(code: &'static str, at: Position, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, at, message) }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    fn label(&self) -> (&'static str, Colour) {
        if self.is_error() { ("error", Colour::Red) } else { ("warning", Colour::Yellow) }
    }

    /// One line in the form that editors jump to, then the source line with a caret under the place.
    pub fn show(&self, source: &Source, painter: Painter) -> String {
        let Position { line, column } = self.at;
        let (label, colour) = self.label();
        let (name, label) = (printable(&source.name), painter.paint(colour, label));
        let mut shown = format!("{name}:{line}:{column}: {label}: {} [{}]\n", printable(&self.message), self.code);
        if let Some(text) = source.line(line) {
            let skipped = (column - 1).saturating_sub(CONTEXT);
            let part = |from, count| printable(&text.chars().skip(from).take(count).collect::<String>());
            let (before, after) = (part(skipped, column - 1 - skipped), part(column - 1, CONTEXT));
            let before = before.trim_start();
            let margin = " ".repeat(before.chars().count());
            let _ = writeln!(shown, "{line:>6} | {before}{after}\n       | {margin}{}", painter.paint(colour, "^"));
        }
        shown
    }

    pub fn to_json(&self) -> Value {
        let Self { at: Position { line, column }, code, message, .. } = self;
        json!({ "severity": self.label().0, "code": code, "line": line, "column": column, "message": message })
    }
}
