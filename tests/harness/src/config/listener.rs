//! One listener, and the Envoy configuration that it becomes.

use serde_json::{Map, Value, json};

use super::socket_address;
use crate::plugin::WASM_FILTER;
use crate::process::{ACCESS_LOG, Folder};
use crate::{Plugin, Port, yaml};

const EXTENSIONS: &str = "type.googleapis.com/envoy.extensions";

#[derive(Debug)]
pub(crate) struct Listener {
    pub port: Port,
    pub direction: String,
    pub before: Vec<Value>,
    pub plugins: Vec<Plugin>,
    pub after: Vec<Value>,
    pub live: bool,
    pub routes: Vec<Value>,
    pub route_action: Value,
    pub virtual_host: Value,
    pub connection_manager: Value,
    pub filter_chain: Value,
    pub log_fields: Option<Map<String, Value>>,
}

impl Listener {
    pub fn new() -> Self {
        let log_fields = [
            ("method", "%REQ(:METHOD)%"),
            ("path", "%REQ(:PATH)%"),
            ("status", "%RESPONSE_CODE%"),
            ("details", "%RESPONSE_CODE_DETAILS%"),
            ("flags", "%RESPONSE_FLAGS%"),
            ("cluster", "%UPSTREAM_CLUSTER%"),
        ];
        Self {
            port: Port::reserve(),
            direction: "UNSPECIFIED".into(),
            before: Vec::new(),
            plugins: Vec::new(),
            after: Vec::new(),
            live: false,
            routes: Vec::new(),
            route_action: json!({ "cluster": "upstream" }),
            virtual_host: json!({}),
            connection_manager: json!({}),
            filter_chain: json!({}),
            log_fields: Some(log_fields.map(|(k, v)| (k.into(), v.into())).into_iter().collect()),
        }
    }

    /// The name and `typed_config` of each wasm filter that `plugin` becomes at position `index`.
    pub fn wasm_filters(&self, index: usize, plugin: &Plugin) -> Vec<(String, Value)> {
        let port = self.port.address().port();
        let name = |(module, config)| (format!("wasm_{port}_{index}_{module}"), config);
        plugin.filters().into_iter().enumerate().map(name).collect()
    }

    pub fn render(&self, folder: &Folder, has_upstream: bool) -> Value {
        let mut manager = json!({
            "@type": format!("{EXTENSIONS}.filters.network.http_connection_manager.v3.HttpConnectionManager"),
            "stat_prefix": "ingress",
            "upgrade_configs": [{ "upgrade_type": "websocket" }],
            "route_config": { "virtual_hosts": [self.render_virtual_host(has_upstream)] },
            "http_filters": self.render_filters(folder),
        });
        if let Some(fields) = &self.log_fields {
            manager["access_log"] = json!([{ "name": "file", "typed_config": {
                "@type": format!("{EXTENSIONS}.access_loggers.file.v3.FileAccessLog"),
                "path": folder.file(ACCESS_LOG),
                "log_format": { "json_format": fields },
            } }]);
        }
        yaml::merge(&mut manager, &self.connection_manager);
        let mut chain = json!({ "filters": [{ "name": "http", "typed_config": manager }] });
        yaml::merge(&mut chain, &self.filter_chain);
        json!({
            "name": format!("listener_{}", self.port.address().port()),
            "address": socket_address(self.port.address()),
            "traffic_direction": self.direction,
            "connection_balance_config": { "exact_balance": {} },
            "filter_chains": [chain],
        })
    }

    fn render_virtual_host(&self, has_upstream: bool) -> Value {
        let mut routes = self.routes.clone();
        if has_upstream || self.route_action["cluster"] != "upstream" {
            let action = &self.route_action;
            routes.push(json!({ "name": "default", "match": { "prefix": "/" }, "route": action }));
        }
        let mut host = json!({ "name": "all", "domains": ["*"], "routes": routes });
        yaml::merge(&mut host, &self.virtual_host);
        host
    }

    fn render_filters(&self, folder: &Folder) -> Vec<Value> {
        let mut filters = self.before.clone();
        let plugins = self.plugins.iter().enumerate();
        for (name, config) in plugins.flat_map(|(index, plugin)| self.wasm_filters(index, plugin)) {
            filters.push(if self.live {
                let path = folder.write(&format!("{name}.yaml"), &discovery_file(&name, &config));
                json!({ "name": name, "config_discovery": {
                    "config_source": { "path_config_source": { "path": path } },
                    "type_urls": [WASM_FILTER],
                } })
            } else {
                json!({ "name": name, "typed_config": config })
            });
        }
        filters.extend(self.after.iter().cloned());
        let router = json!({ "@type": format!("{EXTENSIONS}.filters.http.router.v3.Router") });
        filters.push(json!({ "name": "router", "typed_config": router }));
        filters
    }
}

/// What extension config discovery reads for one filter.
pub(crate) fn discovery_file(name: &str, config: &Value) -> String {
    yaml::render(&json!({ "resources": [{
        "@type": "type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig",
        "name": name,
        "typed_config": config,
    }] }))
}
