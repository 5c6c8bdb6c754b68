//! Describes an Envoy to start.

mod listener;

use std::collections::BTreeMap;
use std::net::SocketAddr;

use serde_json::{Value, json};

pub(crate) use self::listener::{Listener, discovery_file};
use crate::envoy::Launch;
use crate::process::Folder;
use crate::{Envoy, Plugin, yaml};

/// An Envoy with one listener that sends every request to the cluster `upstream`.
///
/// The listener speaks HTTP/1.1 and h2c, allows WebSockets, and spreads connections evenly over
/// the workers. Clusters speak whichever protocol the client did. All else is Envoy's default.
#[derive(Debug)]
#[must_use]
pub struct Config {
    first: Listener,
    others: Vec<Listener>,
    clusters: BTreeMap<String, Value>,
    bootstrap: Value,
    workers: usize,
}

impl Config {
    /// Envoy without Seawall.
    pub fn plain() -> Self {
        Self {
            first: Listener::new(),
            others: Vec::new(),
            clusters: BTreeMap::new(),
            bootstrap: json!({}),
            workers: Launch::WORKERS,
        }
    }

    /// Short for `Config::plain().plugin(Plugin::bundle(document))`.
    pub fn bundle(document: &str) -> Self {
        Self::plain().plugin(Plugin::bundle(document))
    }

    /// Short for `Config::plain().plugin(Plugin::modules(document))`: one module for each section.
    pub fn modules(document: &str) -> Self {
        Self::plain().plugin(Plugin::modules(document))
    }

    /// Adds a plugin after those already there.
    pub fn plugin(mut self, plugin: Plugin) -> Self {
        self.first.plugins.push(plugin);
        self
    }

    /// Loads the plugins' modules from this folder of the checkout in place of `dist`.
    pub fn modules_from(mut self, folder: &'static str) -> Self {
        self.first.plugins.iter_mut().for_each(|plugin| plugin.folder = folder);
        self
    }

    /// Adds an HTTP filter, in YAML, ahead of the plugins.
    pub fn filter_before(mut self, filter: &str) -> Self {
        self.first.before.push(yaml::parse(filter));
        self
    }

    /// Adds an HTTP filter, in YAML, between the plugins and the router.
    pub fn filter_after(mut self, filter: &str) -> Self {
        self.first.after.push(yaml::parse(filter));
        self
    }

    /// Loads the plugins by file-based extension config discovery, so that [`Envoy::push`] works.
    pub fn live(mut self) -> Self {
        self.first.live = true;
        self
    }

    /// Where requests go by default: an `&Upstream`, an `&Envoy` or an address.
    pub fn upstream(self, address: impl Into<SocketAddr>) -> Self {
        self.cluster("upstream", address)
    }

    /// Adds a cluster, for [`Config::route`] to name.
    pub fn cluster(self, name: &str, address: impl Into<SocketAddr>) -> Self {
        self.cluster_with(name, address, "{}")
    }

    /// Adds a cluster, with YAML merged into it.
    pub fn cluster_with(mut self, name: &str, address: impl Into<SocketAddr>, extra: &str) -> Self {
        let mut cluster = cluster(name, address.into());
        yaml::merge(&mut cluster, &yaml::parse(extra));
        self.clusters.insert(name.into(), cluster);
        self
    }

    /// Adds an HTTP/2 cluster for Seawall's own gRPC calls, with YAML merged into it.
    pub fn grpc_cluster(mut self, name: &str, addresses: &[SocketAddr], extra: &str) -> Self {
        let mut cluster = cluster(name, addresses[0]);
        let endpoints = addresses.iter().map(|&address| json!({ "endpoint": { "address": socket_address(address) } }));
        cluster["load_assignment"]["endpoints"][0]["lb_endpoints"] = endpoints.collect();
        let only_http2 =
            json!({ "use_downstream_protocol_config": null, "explicit_http_config": { "http2_protocol_options": {} } });
        yaml::merge(&mut cluster["typed_extension_protocol_options"][HTTP_OPTIONS], &only_http2);
        yaml::merge(&mut cluster, &yaml::parse(extra));
        self.clusters.insert(name.into(), cluster);
        self
    }

    /// Adds a route ahead of the default: `{ match: { prefix: /b }, route: { cluster: b } }`.
    pub fn route(mut self, route: &str) -> Self {
        self.first.routes.push(yaml::parse(route));
        self
    }

    /// Merges YAML into the default route's action, such as a `retry_policy`.
    pub fn route_action(mut self, action: &str) -> Self {
        yaml::merge(&mut self.first.route_action, &yaml::parse(action));
        self
    }

    /// The default route's timeout, in seconds: `0.5s`.
    pub fn route_timeout(self, timeout: &str) -> Self {
        self.route_action(&format!("timeout: {timeout}"))
    }

    /// Merges YAML into the virtual host, such as a CORS policy in `typed_per_filter_config`.
    pub fn virtual_host(mut self, settings: &str) -> Self {
        yaml::merge(&mut self.first.virtual_host, &yaml::parse(settings));
        self
    }

    /// Merges YAML into the HTTP connection manager, such as `xff_num_trusted_hops: 1`.
    pub fn connection_manager(mut self, settings: &str) -> Self {
        yaml::merge(&mut self.first.connection_manager, &yaml::parse(settings));
        self
    }

    /// Merges YAML into the filter chain, such as a `transport_socket`.
    pub fn filter_chain(mut self, settings: &str) -> Self {
        yaml::merge(&mut self.first.filter_chain, &yaml::parse(settings));
        self
    }

    /// Makes the peer's address the client's, whatever `X-Forwarded-For` says.
    pub fn use_remote_address(self) -> Self {
        self.connection_manager("use_remote_address: true")
    }

    /// The listener's `traffic_direction`: `INBOUND` or `OUTBOUND`.
    pub fn direction(mut self, direction: &str) -> Self {
        self.first.direction = direction.to_uppercase();
        self
    }

    /// Adds a field to the access log: `log_field("lane", "%FILTER_STATE(wasm.lane:PLAIN)%")`.
    pub fn log_field(mut self, name: &str, format: &str) -> Self {
        self.first.log_fields.get_or_insert_default().insert(name.into(), format.into());
        self
    }

    /// For measurements, where the log would be part of the cost.
    pub fn without_access_log(mut self) -> Self {
        self.first.log_fields = None;
        self
    }

    /// Merges YAML into the bootstrap, such as `stats_config`.
    pub fn bootstrap(mut self, settings: &str) -> Self {
        yaml::merge(&mut self.bootstrap, &yaml::parse(settings));
        self
    }

    /// The default is 4.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Adds the listeners and clusters of `other` to this Envoy. See [`Envoy::listener`].
    pub fn listener(mut self, other: Config) -> Self {
        self.others.push(other.first);
        self.others.extend(other.others);
        self.clusters.extend(other.clusters);
        self
    }

    /// Where the listener will be, so that another listener's cluster can point at it.
    pub fn address(&self) -> SocketAddr {
        self.first.port.address()
    }

    /// Starts Envoy and waits until it serves.
    pub async fn start(self) -> Envoy {
        self.try_start().await.unwrap_or_else(|log| panic!("Envoy did not start:\n{log}"))
    }

    /// Like [`Config::start`], but a refused configuration gives Envoy's log.
    pub async fn try_start(self) -> Result<Envoy, String> {
        let folder = Folder::new();
        let listeners: Vec<_> = std::iter::once(self.first).chain(self.others).collect();
        let has_upstream = self.clusters.contains_key("upstream");
        let rendered: Vec<_> = listeners.iter().map(|l| l.render(&folder, has_upstream)).collect();
        let clusters: Vec<_> = self.clusters.into_values().collect();
        let mut bootstrap = json!({
            "node": { "id": "test", "cluster": "test" },
            "static_resources": { "listeners": rendered, "clusters": clusters },
        });
        yaml::merge(&mut bootstrap, &self.bootstrap);
        let launch = Launch {
            bootstrap: yaml::render(&bootstrap),
            addresses: listeners.iter().map(|listener| listener.port.address()).collect(),
            admin: None,
            workers: self.workers,
            folder,
            listeners,
            ports: Vec::new(),
        };
        launch.start().await
    }
}

pub(crate) fn socket_address(address: SocketAddr) -> Value {
    json!({ "socket_address": { "address": address.ip().to_string(), "port_value": address.port() } })
}

const HTTP_OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";

fn cluster(name: &str, address: SocketAddr) -> Value {
    let endpoint = json!({ "endpoint": { "address": socket_address(address) } });
    json!({
        "name": name,
        "connect_timeout": "30s",
        "load_assignment": { "cluster_name": name, "endpoints": [{ "lb_endpoints": [endpoint] }] },
        "typed_extension_protocol_options": { HTTP_OPTIONS: {
            "@type": format!("type.googleapis.com/{HTTP_OPTIONS}"),
            "use_downstream_protocol_config": {
                "http_protocol_options": {},
                "http2_protocol_options": {},
            },
        } },
    })
}
