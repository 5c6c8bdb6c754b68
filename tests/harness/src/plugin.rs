//! A Seawall document and the way that it is loaded.

use serde_json::{Value, json};

use crate::{repository, yaml};

pub(crate) const WASM_FILTER: &str = "type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm";

/// The sections that have a module, in the order of the chain.
const SECTIONS: [&str; 7] =
    ["canary", "rate_limit", "deadline", "idempotency", "degrade", "circuit_breaker", "load_shed"];

#[derive(Clone, Debug)]
enum Packaging {
    File(String),
    ModulePerSection,
}

/// A Seawall document in YAML, and the module or modules that run it.
#[derive(Clone, Debug)]
pub struct Plugin {
    packaging: Packaging,
    /// Stands in for `dist`.
    pub(crate) folder: &'static str,
    document: String,
    as_json: bool,
    settings: Value,
}

impl Plugin {
    /// Runs the document in `dist/seawall.wasm`.
    pub fn bundle(document: &str) -> Self {
        Self::file("dist/seawall.wasm", document)
    }

    /// Runs each section in its own module, chained in order, each with its own `vm_id`. Other
    /// top-level keys go to all of them. The top level must be in block style.
    pub fn modules(document: &str) -> Self {
        Self { packaging: Packaging::ModulePerSection, ..Self::bundle(document) }
    }

    /// Gives the whole document to one module, whose path is relative to the checkout.
    pub fn file(path: &str, document: &str) -> Self {
        Self {
            packaging: Packaging::File(path.into()),
            document: yaml::dedent(document),
            folder: "dist",
            as_json: false,
            settings: json!({}),
        }
    }

    /// Sends JSON in a `StringValue`, as Istio does, in place of a `Struct`. A document that is
    /// already JSON goes as written.
    pub fn json(self) -> Self {
        Self { as_json: true, ..self }
    }

    /// The plugin's name. The default is `seawall`.
    pub fn name(self, name: &str) -> Self {
        self.set(&json!({ "name": name }))
    }

    /// The default is the module's file name. Istio's is empty.
    pub fn vm_id(self, vm_id: &str) -> Self {
        self.set(&json!({ "vm_config": { "vm_id": vm_id } }))
    }

    /// Merges YAML into Envoy's `PluginConfig`, such as `failure_policy: FAIL_OPEN`.
    pub fn settings(self, settings: &str) -> Self {
        self.set(&yaml::parse(settings))
    }

    fn set(mut self, settings: &Value) -> Self {
        yaml::merge(&mut self.settings, settings);
        self
    }

    pub(crate) fn with_document(&self, document: &str) -> Self {
        Self { document: yaml::dedent(document), ..self.clone() }
    }

    /// The `typed_config` of each HTTP filter that this plugin becomes.
    pub(crate) fn filters(&self) -> Vec<Value> {
        match &self.packaging {
            Packaging::File(path) => vec![self.filter(path, &self.document)],
            Packaging::ModulePerSection => split(&self.document)
                .iter()
                .map(|(section, document)| self.filter(&format!("dist/{}.wasm", section.replace('_', "-")), document))
                .collect(),
        }
    }

    fn filter(&self, path: &str, document: &str) -> Value {
        let path = path.strip_prefix("dist/").map_or(path.into(), |name| format!("{}/{name}", self.folder));
        let module = repository().join(&path);
        assert!(module.exists(), "{path} is missing: run `make {path}`");
        let mut config = json!({
            "name": "seawall",
            "vm_config": {
                "vm_id": module.file_stem().and_then(|stem| stem.to_str()),
                "runtime": "envoy.wasm.runtime.v8",
                "code": { "local": { "filename": path } },
            },
            "configuration": self.configuration(document),
        });
        yaml::merge(&mut config, &self.settings);
        json!({ "@type": WASM_FILTER, "config": config })
    }

    fn configuration(&self, document: &str) -> Value {
        let (kind, value) = if !self.as_json {
            ("Struct", yaml::verbatim(document))
        } else if document.starts_with("{\"") {
            ("StringValue", document.into())
        } else {
            ("StringValue", yaml::parse(document).to_string().into())
        };
        json!({ "@type": format!("type.googleapis.com/google.protobuf.{kind}"), "value": value })
    }
}

/// One document for each section present. Splits the text, so that scalars stay as written.
fn split(document: &str) -> Vec<(&'static str, String)> {
    let mut owner = None;
    let mut lines = Vec::new();
    for line in document.lines() {
        if line.starts_with(char::is_alphabetic) {
            owner = SECTIONS.into_iter().find(|&section| line.split(':').next() == Some(section));
        }
        lines.push((owner, line));
    }
    let part = |section| {
        let kept = lines.iter().filter(|(owner, _)| owner.is_none_or(|owner| owner == section));
        (section, kept.map(|(_, line)| format!("{line}\n")).collect())
    };
    let present = |section: &&str| lines.iter().any(|(owner, _)| *owner == Some(*section));
    let parts: Vec<_> = SECTIONS.into_iter().filter(present).map(part).collect();
    assert!(!parts.is_empty(), "no section starts a line of:\n{document}");
    parts
}
