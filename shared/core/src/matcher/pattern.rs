//! Globs and regular expressions. Both match the whole value, in time linear in its length.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};

use regex::bytes::{Regex, RegexBuilder};

use crate::{Attribute, path};

/// The most memory that one compiled pattern may take, and as much again for its match cache.
const MEMORY_LIMIT: usize = 256 << 10;

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    fixed_segments: Option<Box<[u8]>>,
}

impl Pattern {
    pub(super) fn regex(attribute: &Attribute, source: &str) -> Result<Self, String> {
        // Alone first: `a)|(b` is only valid inside the anchors, which it would escape.
        compile(attribute, source)?;
        Ok(Self { regex: compile(attribute, &format!("^(?:{source})$"))?, fixed_segments: None })
    }

    /// In a path, `*` and `?` stay inside one segment and `**` crosses any number of them.
    pub(super) fn glob(attribute: &Attribute, glob: &str) -> Result<Self, String> {
        let is_path = *attribute == Attribute::Path;
        if is_path && !glob.starts_with(['/', '*']) {
            return Err("a path begins with a slash; write it like /api/*/items".into());
        }
        let glob =
            if is_path { String::from_utf8_lossy(&path::respell(glob.as_bytes())).into() } else { glob.to_string() };
        let wildcards: &[(&str, &str)] = match is_path {
            true => &[("/**/", "(?:/.*)?/"), ("**", ".*"), ("*", "[^/]*"), ("?", "[^/]")],
            false => &[("*", ".*"), ("?", ".")],
        };
        let (mut rest, ending) = match glob.strip_suffix("/**") {
            Some(parent) if is_path => (parent, "(?:/.*)?$"),
            _ => (glob.as_str(), "$"),
        };
        let mut source = String::from("(?s)^");
        while let Some(letter) = rest.chars().next() {
            let wildcard = wildcards.iter().find_map(|(sign, meaning)| Some((rest.strip_prefix(sign)?, meaning)));
            match wildcard {
                Some((_, meaning)) => source.push_str(meaning),
                None => source.push_str(&regex::escape(letter.encode_utf8(&mut [0; 4]))),
            }
            rest = wildcard.map(|(after, _)| after).or(rest.strip_prefix(letter)).unwrap_or_default();
        }
        source.push_str(ending);
        let before_wildcards = glob.split(['*', '?']).next().filter(|_| is_path);
        let fixed_segments =
            before_wildcards.and_then(|text| text.rsplit_once('/')).map(|(fixed, _)| fixed.as_bytes().into());
        Ok(Self { regex: compile(attribute, &source)?, fixed_segments })
    }

    /// The regular expression that it was compiled to.
    pub fn source(&self) -> &str {
        self.regex.as_str()
    }

    pub(super) fn matches(&self, text: &[u8]) -> bool {
        self.regex.is_match(text)
    }

    /// The leading path segments that every match has.
    pub(super) fn fixed_segments(&self) -> Option<&[u8]> {
        self.fixed_segments.as_deref()
    }
}

fn compile(attribute: &Attribute, source: &str) -> Result<Regex, String> {
    RegexBuilder::new(source)
        .unicode(false)
        .case_insensitive(matches!(attribute, Attribute::Host | Attribute::Method))
        .size_limit(MEMORY_LIMIT)
        .dfa_size_limit(MEMORY_LIMIT)
        .build()
        .map_err(|error| {
            let report = error.to_string();
            let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("not a usable pattern ({cause}); use RE2 syntax on bytes, with no look-around or back-references")
        })
}
