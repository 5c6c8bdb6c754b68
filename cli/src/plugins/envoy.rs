//! Plugins in a bootstrap, a discovery file, a config dump, or any part of one.

use super::{Chain, Found, Plugin, Site};
use crate::finding::Finding;
use crate::source::Source;
use crate::tree::{Dialect, Tree};

/// Fields, at any depth, that show a file to be Envoy's.
const SIGNS: [&str; 14] = [
    "@type",
    "admin",
    "clusters",
    "dynamic_resources",
    "http_filters",
    "layered_runtime",
    "listeners",
    "load_assignment",
    "resources",
    "route_config",
    "static_resources",
    "stats_config",
    "virtual_hosts",
    "vm_config",
];

/// An HTTP connection manager with Seawall among its filters.
#[derive(Debug)]
pub struct Listener {
    /// The whole document.
    pub root: Tree,
    /// `None` in an excerpt that begins further in.
    pub listener: Option<Tree>,
    pub manager: Tree,
    /// For each plugin of the chain, its index in `http_filters`.
    pub places: Vec<usize>,
}

impl Listener {
    pub fn filters(&self) -> &[Tree] {
        self.manager.items_at("http_filters")
    }

    /// False for an excerpt, from which nothing can be concluded about what is absent.
    pub fn is_whole(&self) -> bool {
        self.manager.get("stat_prefix").is_some()
    }

    /// `None` if the routes are not in this file.
    pub fn routes(&self) -> Option<Vec<&Tree>> {
        let hosts = self.manager.get("route_config.virtual_hosts")?.items();
        Some(hosts.iter().flat_map(|host| host.items_at("routes")).collect())
    }

    /// `None` if there may be others than those in this file.
    pub fn clusters(&self) -> Option<Vec<&str>> {
        let listed =
            self.root.get("static_resources").filter(|_| self.root.get("dynamic_resources.cds_config").is_none());
        Some(listed?.items_at("clusters").iter().filter_map(|cluster| cluster.text_at("name")).collect())
    }
}

/// The short name of an HTTP filter's type, such as `jwt_authn`.
pub fn filter_type(filter: &Tree) -> &str {
    let names = ["typed_config.type_url", "typed_config.@type", "name"].into_iter().filter_map(|at| filter.text_at(at));
    names.filter_map(|name| name.split_once("filters.http.")?.1.split('.').next()).next().unwrap_or_default()
}

pub fn is_envoy_file(document: &Tree) -> bool {
    SIGNS.iter().any(|sign| document.find_all(sign).next().is_some())
}

pub fn add_plugins(found: &mut Found, source: &Source, document: &Tree, dialect: Dialect) {
    let mut findings = Vec::new();
    let root = dialect.settle(document, &mut findings);
    let known = found.chains.len();
    Search { found, source, root: &root, dialect }.visit(&root, None);
    // How a file without Seawall is written is not our business.
    if found.chains.len() > known {
        found.findings.extend(findings);
    }
}

struct Search<'a> {
    found: &'a mut Found,
    source: &'a Source,
    root: &'a Tree,
    dialect: Dialect,
}

impl Search<'_> {
    fn visit(&mut self, tree: &Tree, listener: Option<&Tree>) {
        if let Some(filters) = tree.get("http_filters") {
            let plugin_of = |(place, filter): (usize, &Tree)| {
                Some((place, self.plugin(filter.descendants().find(|inner| is_plugin_config(inner))?)?))
            };
            let (places, plugins): (_, Vec<_>) = filters.items().iter().enumerate().filter_map(plugin_of).unzip();
            let listener =
                Listener { root: self.root.clone(), listener: listener.cloned(), manager: tree.clone(), places };
            self.found.chains.extend((!plugins.is_empty()).then_some(Chain { site: Site::Envoy(listener), plugins }));
        } else if is_plugin_config(tree) {
            let plugin = self.plugin(tree);
            self.found.chains.extend(plugin.map(|plugin| Chain { site: Site::Alone, plugins: vec![plugin] }));
        } else {
            let is_listener = tree.get("filter_chains").or(tree.get("default_filter_chain")).is_some();
            for child in tree.items().iter().chain(tree.entries().iter().map(|(_, value)| value)) {
                self.visit(child, if is_listener { Some(tree) } else { listener });
            }
        }
    }

    /// `None` if it is somebody else's, or its document cannot be read.
    fn plugin(&mut self, config: &Tree) -> Option<Plugin> {
        let module =
            config.text_at("vm_config.code.local.filename").or(config.text_at("vm_config.code.remote.http_uri.uri"));
        let value = config.get("configuration.value").or(config.get("vm_config.configuration.value"));
        let written = value.cloned().unwrap_or(Tree::empty_map(config.at));
        let mut plugin = Plugin::new(config.text_at("name"), module, config.clone(), written, self.dialect);
        match self.unwrap_document(config, &mut plugin) {
            Ok(()) => plugin.is_seawall().then_some(plugin),
            Err(finding) => {
                let text = plugin.document.text().unwrap_or_default();
                let looks_ours = text.contains("rules") && super::sections().any(|section| text.contains(section));
                self.found.findings.extend((plugin.is_seawall() || looks_ours).then_some(finding));
                None
            }
        }
    }

    fn unwrap_document(&self, config: &Tree, plugin: &mut Plugin) -> Result<(), Finding> {
        let Some(any) = config.get("configuration") else {
            let message = "has no `configuration`; put Seawall's document there, beside `vm_config` and not inside it";
            return Err(Finding::error("config", config.at, message));
        };
        if let Some((key, name)) = section_outside_value(config).or(section_outside_value(any)) {
            let message = format!("`{name}` is outside the document; indent it under `configuration.value`");
            return Err(Finding::error("config", key.at, message));
        }
        let kind = any.text_at("@type").and_then(|url| url.rsplit('/').next());
        let problem = match (kind, plugin.document.text()) {
            (Some("google.protobuf.Struct"), None) if any.get("value").is_some() => {
                plugin.rounds_numbers = true;
                return Ok(());
            }
            (Some("google.protobuf.StringValue"), Some(_)) => {
                let documents = self.source.documents_in(&plugin.document, true).map_err(|mut finding| {
                    finding.message += "; a StringValue takes JSON, and a google.protobuf.Struct takes YAML";
                    finding
                })?;
                plugin.document = documents.into_iter().next().unwrap_or(Tree::empty_map(any.at));
                return Ok(());
            }
            _ if any.get("value").is_none() => "has no `value`; put the document under `value`, beside \"@type\"",
            (_, Some(_)) => "`value` is text; set \"@type\" to type.googleapis.com/google.protobuf.StringValue",
            (_, None) => "`value` is a map; set \"@type\" to type.googleapis.com/google.protobuf.Struct",
        };
        Err(Finding::error("config", any.at, format!("configuration: {problem}")))
    }
}

fn section_outside_value(map: &Tree) -> Option<(&Tree, &'static str)> {
    super::sections().chain(["fleet", "plans"]).find_map(|name| Some((&map.entry(name)?.0, name)))
}

fn is_plugin_config(tree: &Tree) -> bool {
    tree.get("vm_config").or(tree.get("configuration.@type")).is_some()
}
