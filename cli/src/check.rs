//! `seawall check`: what the filters would reject, and mistakes around them.

mod lints;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};

use self::lints::{Context, LINTS};
use crate::Outcome;
use crate::finding::Finding;
use crate::plugins::{Found, Host};
use crate::source::{Source, UNREADABLE};
use crate::terminal::{Colour, Painter, count, printable};

#[derive(clap::Args)]
pub struct Arguments {
    /// YAML or JSON files; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Whose YAML rules to read a bare document by
    #[arg(long = "for", value_enum, default_value = "envoy")]
    host: Host,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Leave out the warnings with this code
    #[arg(long, value_name = "CODE", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(LINTS.iter().map(|lint| lint.code).chain(["later-document"])))]
    allow: Vec<String>,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments, out: &mut dyn Write) -> Outcome {
    let (mut has_failed, mut is_incomplete) = (false, false);
    let mut reports = Vec::new();
    for path in &arguments.files {
        let mut checked = Checked::read(path, arguments.host);
        checked
            .findings
            .retain(|finding| finding.is_error() || !arguments.allow.iter().any(|code| code == finding.code));
        has_failed |= checked.errors() > 0 || (arguments.strict && !checked.findings.is_empty());
        is_incomplete |= checked.unreadable().is_some();
        if arguments.json {
            reports.push(checked.to_json());
        } else {
            let painter = Painter::of(&io::stdout());
            writeln!(out, "{}{}", checked.show_findings(painter), checked.summary(painter))?;
        }
    }
    if arguments.json {
        writeln!(out, "{:#}", json!({ "ok": !has_failed, "files": reports }))?;
    }
    Ok(ExitCode::from(if is_incomplete { 2 } else { u8::from(has_failed) }))
}

/// A file, its plugins, and all that is wrong with them.
pub struct Checked {
    source: Source,
    pub found: Found,
    findings: Vec<Finding>,
}

impl Checked {
    fn read(path: &Path, host: Host) -> Self {
        let source = match Source::read(path) {
            Ok(source) => source,
            Err(finding) => {
                let findings = vec![finding];
                return Self { source: Source::new(path.display().to_string(), ""), found: Found::default(), findings };
            }
        };
        let mut found = Found::search(&source, host);
        let mut findings = std::mem::take(&mut found.findings);
        for chain in &found.chains {
            for (index, plugin) in chain.plugins.iter().enumerate() {
                match plugin.load() {
                    Ok(_) => findings.extend(lints::run(&Context { chain, index, plugin, objects: &found.objects })),
                    Err(finding) => findings.push(finding),
                }
            }
        }
        // An anchor that is used twice is found twice.
        findings.sort();
        findings.dedup();
        Self { source, found, findings }
    }

    /// For the commands that go on to use a file: prints its findings to standard error, and gives
    /// `None` if any is an error.
    pub fn for_use(path: &Path, host: Host) -> Result<Option<Found>, String> {
        let checked = Self::read(path, host);
        if let Some(finding) = checked.unreadable() {
            return Err(format!("{} {}", checked.source.name, finding.message));
        }
        eprint!("{}", checked.show_findings(Painter::of(&io::stderr())));
        match checked.errors() {
            0 if checked.found.chains.is_empty() => {
                Err(format!("{} has no Seawall configuration", checked.source.name))
            }
            0 => Ok(Some(checked.found)),
            _ => Ok(None),
        }
    }

    fn unreadable(&self) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.code == UNREADABLE)
    }

    fn errors(&self) -> usize {
        self.findings.iter().filter(|finding| finding.is_error()).count()
    }

    fn rule_count(&self) -> usize {
        let sections = self.found.plugins().flat_map(|plugin| plugin.document.entries());
        sections.map(|(_, section)| section.items_at("rules").len()).sum()
    }

    fn show_findings(&self, painter: Painter) -> String {
        self.findings.iter().map(|finding| finding.show(&self.source, painter)).collect()
    }

    fn summary(&self, painter: Painter) -> String {
        let (errors, documents) = (self.errors(), self.found.plugins().count());
        let mut parts = match (errors, documents) {
            (0, 0) => vec!["no Seawall configuration".into()],
            (0, _) => {
                let size = format!("{} in {}", count(self.rule_count(), "rule"), count(documents, "document"));
                vec![painter.paint(Colour::Green, "ok"), size]
            }
            _ => vec![painter.paint(Colour::Red, &count(errors, "error"))],
        };
        parts.extend((self.findings.len() > errors).then(|| count(self.findings.len() - errors, "warning")));
        format!("{}: {}", printable(&self.source.name), parts.join(", "))
    }

    fn to_json(&self) -> Value {
        json!({
            "file": self.source.name,
            "documents": self.found.plugins().count(),
            "rules": self.rule_count(),
            "findings": self.findings.iter().map(Finding::to_json).collect::<Vec<_>>(),
        })
    }
}
