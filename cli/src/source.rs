//! A file's text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::finding::Finding;
use crate::tree::{self, Position, Style, Tree, Value};

const LARGEST_MIB: u64 = 64;
/// The code of a finding that says nothing about the file's content.
pub const UNREADABLE: &str = "unreadable";

pub struct Source {
    pub name: String,
    pub has_byte_order_mark: bool,
    text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(name: String, text: &str) -> Self {
        let has_byte_order_mark = text.starts_with('\u{feff}');
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1));
        Self {
            name,
            has_byte_order_mark,
            text: text.into(),
            line_starts: starts.filter(|&start| start < text.len()).collect(),
        }
    }

    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self, Finding> {
        let is_stdin = path == Path::new("-");
        let input: io::Result<Box<dyn Read>> =
            if is_stdin { Ok(Box::new(io::stdin())) } else { File::open(path).map(|file| Box::new(file) as _) };
        let refuse = |problem: String| Finding::error("file", Position::START, problem);
        let mut bytes = Vec::new();
        input
            .and_then(|input| input.take((LARGEST_MIB << 20) + 1).read_to_end(&mut bytes))
            .map_err(|error| Finding::error(UNREADABLE, Position::START, format!("cannot be read: {error}")))?;
        if bytes.len() as u64 > LARGEST_MIB << 20 {
            return Err(refuse(format!("over {LARGEST_MIB} MiB; split it")));
        }
        // Without a byte order mark, UTF-16 shows in the zero half of its first letter.
        if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, ..] | [_, 0, ..]) {
            return Err(refuse("this is UTF-16, which Windows PowerShell's `>` writes; save it as UTF-8".into()));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            let before = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
            let at = Position { line: before.matches('\n').count() + 1, column };
            Finding::error("file", at, "this letter is in another encoding, such as Latin-1; save the file as UTF-8")
        })?;
        Ok(Self::new(if is_stdin { "<stdin>".into() } else { path.display().to_string() }, text))
    }

    pub fn line(&self, number: usize) -> Option<&str> {
        self.text[*self.line_starts.get(number.checked_sub(1)?)?..].lines().next()
    }

    /// As for Envoy, the name says whether the file is JSON.
    pub fn documents(&self) -> Result<Vec<Tree>, Finding> {
        tree::parse(&self.text, is_json(&self.name), &|at| at)
    }

    /// Parses the text of a scalar. Positions are the file's wherever a line of that text stands
    /// in the file unchanged, and otherwise the scalar's own.
    pub fn documents_in(&self, scalar: &Tree, is_json: bool) -> Result<Vec<Tree>, Finding> {
        let text = scalar.text().unwrap_or_default();
        let first = scalar.at.line + usize::from(matches!(scalar.value, Value::Scalar(_, Style::Block)));
        let margin = |(index, inner): (usize, &str)| {
            let line = self.line(first + index)?;
            Some(line[..line.rfind(inner)?].chars().count())
        };
        let margins: Vec<Option<usize>> = text.lines().enumerate().map(margin).collect();
        tree::parse(text, is_json, &|at| match margins.get(at.line - 1) {
            Some(Some(margin)) => Position { line: first + at.line - 1, column: margin + at.column },
            _ => scalar.at,
        })
    }
}

pub fn is_json(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}
