//! Finds the Seawall documents in a file, and what stands around each.

mod envoy;
mod kubernetes;
mod plugin;

use clap::ValueEnum;

pub use self::envoy::{Listener, filter_type};
pub use self::kubernetes::is_gateway_label;
pub use self::plugin::{Plugin, RuleText, sections};
use crate::finding::Finding;
use crate::source::{Source, is_json};
use crate::tree::{Dialect, Position, Tree};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Host {
    Envoy,
    Istio,
    EnvoyGateway,
}

impl Host {
    pub fn dialect(self) -> Dialect {
        if self == Self::Envoy { Dialect::Envoy } else { Dialect::Kubernetes }
    }
}

/// What a chain of plugins is part of.
#[derive(Debug)]
pub enum Site {
    /// A bare document, or a filter without its listener.
    Alone,
    Envoy(Listener),
    Istio,
    EnvoyGateway,
}

/// The plugins that one request passes through, in order.
#[derive(Debug)]
pub struct Chain {
    pub site: Site,
    pub plugins: Vec<Plugin>,
}

#[derive(Debug, Default)]
pub struct Found {
    pub chains: Vec<Chain>,
    /// Every Kubernetes object in the file.
    pub objects: Vec<Tree>,
    /// What was wrong before any filter could be asked.
    pub findings: Vec<Finding>,
}

impl Found {
    /// A bare document is read as `host` would read it.
    pub fn search(source: &Source, host: Host) -> Self {
        let mut found = Self::default();
        match source.documents() {
            Ok(documents) if documents.is_empty() => found.add_bare(&Tree::empty_map(Position::START), host),
            Ok(documents) => found.add_documents(source, &documents, host),
            Err(finding) => found.findings.push(finding),
        }
        kubernetes::add_plugins(&mut found, source);
        found
    }

    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.chains.iter().flat_map(|chain| &chain.plugins)
    }

    fn add_documents(&mut self, source: &Source, documents: &[Tree], host: Host) {
        for (index, document) in documents.iter().enumerate() {
            let has_section = sections().any(|section| document.entry(section).is_some());
            if document.get("apiVersion").is_some() && document.get("kind").is_some() {
                let object = Dialect::Kubernetes.settle(document, &mut self.findings);
                self.objects.extend(object.items_at("items").iter().cloned().chain([object.clone()]));
            } else if !has_section && envoy::is_envoy_file(document) {
                let known = self.chains.len();
                envoy::add_plugins(self, source, document, Dialect::Envoy);
                let is_ours = self.chains.len() > known;
                if is_ours && source.has_byte_order_mark && is_json(&source.name) {
                    let message = "Envoy refuses JSON that begins with a byte order mark; save it as UTF-8 without one";
                    self.findings.push(Finding::error("syntax", Position::START, message));
                }
                if is_ours && index > 0 {
                    let message = "Envoy reads only a file's first document; give this one a file of its own";
                    self.findings.push(Finding::warning("later-document", document.at, message));
                }
            } else {
                self.add_bare(document, host);
            }
        }
    }

    fn add_bare(&mut self, document: &Tree, host: Host) {
        let mut findings = Vec::new();
        let document = host.dialect().settle(document, &mut findings);
        // A bare document reaches its host through `seawall render`, which applies merge keys.
        self.findings.extend(findings.into_iter().filter(|finding| finding.code != "merge-key"));
        let plugin = Plugin::new(None, None, document.clone(), document, host.dialect());
        self.chains.push(Chain { site: Site::Alone, plugins: vec![plugin] });
    }
}
