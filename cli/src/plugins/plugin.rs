//! One Seawall document, and the module that will get it.

use std::cell::OnceCell;
use std::rc::Rc;

use seawall_all::FILTERS;
use seawall_core::config::{Node, closest};
use seawall_core::feature::KEY_FIELDS;
use seawall_core::{ConfigError, Kind, Match, Mode};
use seawall_sim::Proxy;

use crate::finding::Finding;
use crate::tree::{Dialect, Tree};

/// The sections, in the order that a request meets them.
pub fn sections() -> impl Iterator<Item = &'static str> {
    FILTERS.iter().map(|kind| kind.section)
}

#[derive(Clone, Debug)]
pub struct Plugin {
    pub name: Option<String>,
    /// The file or URL of the module.
    pub module: Option<String>,
    /// The host's own description of the plugin, which holds the document.
    pub wrapper: Tree,
    pub document: Tree,
    pub dialect: Dialect,
    /// Whether the document passes through a protobuf Struct, where every number is a double.
    pub rounds_numbers: bool,
    /// Read once, because a `match` can hold a long list or a regex.
    rules: OnceCell<Rc<[RuleText]>>,
}

/// A rule as it is written, for a document that loads.
#[derive(Debug)]
pub struct RuleText {
    pub section: &'static str,
    pub name: String,
    pub mode: Mode,
    pub matcher: Match,
    pub fields: Tree,
}

impl Plugin {
    pub fn new(name: Option<&str>, module: Option<&str>, wrapper: Tree, document: Tree, dialect: Dialect) -> Self {
        Self {
            name: name.map(Into::into),
            module: module.map(Into::into),
            wrapper,
            document,
            dialect,
            rounds_numbers: false,
            rules: OnceCell::new(),
        }
    }

    /// `rate-limit` for `/etc/rate-limit.wasm` or `oci://example.com/seawall/rate-limit:1.0`.
    fn module_name(&self) -> Option<&str> {
        self.module.as_deref()?.split('?').next()?.rsplit('/').next()?.split(['.', ':', '@']).next()
    }

    fn single_filter(&self) -> Option<&'static Kind> {
        let name = self.module_name()?;
        let name = name.strip_prefix("seawall-").unwrap_or(name);
        FILTERS.iter().find(|kind| kind.section.replace('_', "-") == name)
    }

    /// Other people's plugins stand in the same places, so one is ours only by a sign: the name of
    /// its module, its own name, or a section with rules.
    pub fn is_seawall(&self) -> bool {
        let is_named = |name: Option<&str>| name.is_some_and(|name| name.contains("seawall"));
        let known: Vec<&str> = sections().collect();
        let is_section = |(key, value): &(Tree, Tree)| {
            key.text().and_then(|key| closest(key, &known)).is_some() && value.get("rules").is_some()
        };
        is_named(self.module_name())
            || is_named(self.name.as_deref())
            || (self.single_filter().is_some() && is_named(self.module.as_deref()))
            || self.document.entries().iter().any(is_section)
    }

    /// The document as the module will get it.
    pub fn node(&self) -> Node {
        let mut document = self.document.to_node(self.dialect);
        if self.rounds_numbers {
            round_numbers(&mut document);
        }
        document
    }

    /// Runs any document on the module's own filters.
    pub fn run(&self, document: &Node) -> Result<Proxy, ConfigError> {
        Proxy::from_document(self.single_filter().map_or(FILTERS, std::slice::from_ref), document, 1, 0)
    }

    pub fn load(&self) -> Result<Proxy, Finding> {
        self.run(&self.node()).map_err(|error| {
            let is_about_key = ["unknown field", "given twice"].iter().any(|start| error.problem().starts_with(start));
            Finding::error("config", self.document.locate(error.path(), self.dialect, is_about_key), error.to_string())
        })
    }

    /// The sections that the document has, in order, each with its key.
    pub fn sections(&self) -> impl Iterator<Item = (&'static str, &Tree)> {
        sections().filter_map(|section| Some((section, &self.document.entry(section)?.0)))
    }

    /// The rules that are not disabled, in the order that a request meets them.
    pub fn rules(&self) -> impl Iterator<Item = &RuleText> {
        self.rules.get_or_init(|| sections().flat_map(|section| self.read_rules(section)).collect()).iter()
    }

    pub fn rules_of(&self, section: &'static str) -> impl Iterator<Item = &RuleText> {
        self.rules().filter(move |rule| rule.section == section)
    }

    /// Each enforced `compare_body: content`.
    pub fn body_comparisons(&self) -> impl Iterator<Item = &Tree> {
        let enforced = self.rules_of("idempotency").filter(|rule| rule.mode == Mode::Enforce);
        enforced.filter_map(|rule| rule.fields.get("compare_body")).filter(|how| how.text() == Some("content"))
    }

    fn read_rules(&self, section: &'static str) -> impl Iterator<Item = RuleText> {
        let written = self.document.get(section).map_or(&[][..], |fields| fields.items_at("rules"));
        let rules = written.iter().map(move |fields| {
            let mut matcher: Match = fields.get("match").and_then(|all| all.read(self.dialect)).unwrap_or_default();
            match section {
                "degrade" => matcher.default_to_methods(&["GET", "HEAD"]),
                "idempotency" => matcher.default_to_methods(&seawall_idempotency::DEFAULT_METHODS),
                _ => {}
            }
            RuleText {
                section,
                name: fields.get("name").and_then(|name| name.read(self.dialect)).unwrap_or_default(),
                mode: fields.get("mode").and_then(|mode| mode.read(self.dialect)).unwrap_or_default(),
                matcher,
                fields: fields.clone(),
            }
        });
        rules.filter(|rule| rule.mode != Mode::Disabled)
    }

    /// Where the document first reads an attribute for which `is_wanted` holds: as a key in any
    /// `match`, or as the value of a field that names attributes.
    pub fn first_use(&self, is_wanted: impl Fn(&str) -> bool) -> Option<&Tree> {
        let is_wanted = |tree: &&Tree| tree.text().is_some_and(&is_wanted);
        let is_rule = |tree: &Tree| tree.get("name").is_some();
        let inside = sections().filter_map(|section| self.document.get(section)).flat_map(Tree::descendants);
        inside.filter(|tree| !tree.entries().is_empty()).find_map(|map| {
            // A rule's own `lane` is the one that it gives.
            let condition = map.entries().iter().map(|(key, _)| key).find(is_wanted).filter(|_| !is_rule(map));
            let named = KEY_FIELDS.iter().filter_map(|field| map.get(field)).flat_map(Tree::descendants);
            condition
                .filter(|key| key.text() != Some("lane") || map.get("percent").is_none())
                .or(named.into_iter().find(is_wanted))
        })
    }
}

impl RuleText {
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.section, self.name)
    }
}

fn round_numbers(node: &mut Node) {
    match node {
        Node::Whole(number) => *node = Node::number(*number as f64),
        Node::List(items) => items.iter_mut().for_each(round_numbers),
        Node::Map(fields) => fields.iter_mut().for_each(|(_, value)| round_numbers(value)),
        _ => {}
    }
}
