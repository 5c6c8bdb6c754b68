//! Plugins in Istio's and Envoy Gateway's objects, and in Envoy files kept in a ConfigMap.

use std::cmp::Reverse;

use super::{Chain, Found, Plugin, Site, envoy};
use crate::source::{Source, is_json};
use crate::tree::{Dialect, Tree};

pub fn add_plugins(found: &mut Found, source: &Source) {
    let mut workloads: Vec<Vec<Plugin>> = Vec::new();
    for object in found.objects.clone() {
        match object.text_at("kind") {
            Some("WasmPlugin" | "TrafficExtension") => {
                let Some(plugin) = istio_plugin(&object) else { continue };
                match workloads.iter_mut().find(|chain| is_same_traffic(&chain[0].wrapper, &object)) {
                    Some(chain) => chain.push(plugin),
                    None => workloads.push(vec![plugin]),
                }
            }
            Some("EnvoyExtensionPolicy") => {
                let plugins: Vec<_> = object.items_at("spec.wasm").iter().filter_map(gateway_plugin).collect();
                found.chains.extend((!plugins.is_empty()).then_some(Chain { site: Site::EnvoyGateway, plugins }));
            }
            Some("EnvoyFilter") => envoy::add_plugins(found, source, &object, Dialect::Kubernetes),
            Some("ConfigMap") => add_files(found, source, &object),
            _ => {}
        }
    }
    for mut plugins in workloads {
        plugins.sort_by_key(|plugin| istio_order(&plugin.wrapper));
        found.chains.push(Chain { site: Site::Istio, plugins });
    }
}

fn plugin(name: Option<&str>, url: Option<&str>, wrapper: &Tree, field: &str) -> Option<Plugin> {
    let document = wrapper.get(field).cloned().unwrap_or(Tree::empty_map(wrapper.at));
    Some(Plugin::new(name, url, wrapper.clone(), document, Dialect::Kubernetes)).filter(Plugin::is_seawall)
}

fn istio_plugin(object: &Tree) -> Option<Plugin> {
    let wasm = if object.text_at("kind") == Some("WasmPlugin") { "spec" } else { "spec.wasm" };
    let (name, url) = (object.text_at("metadata.name"), object.get(wasm)?.text_at("url"));
    let mut plugin = plugin(name, url, object, &format!("{wasm}.pluginConfig"))?;
    plugin.rounds_numbers = true;
    Some(plugin)
}

fn gateway_plugin(wasm: &Tree) -> Option<Plugin> {
    plugin(wasm.text_at("name"), wasm.text_at("code.image.url").or(wasm.text_at("code.http.url")), wasm, "config")
}

/// Whether a workload label is one that Istio's charts or its Gateway API controller put on a gateway.
pub fn is_gateway_label(name: &str, value: &str) -> bool {
    let is_chart_name = ["ingress", "ingressgateway", "egressgateway"].contains(&value.trim_start_matches("istio-"));
    name.ends_with("/gateway-name") || (is_chart_name && (name == "istio" || value.starts_with("istio-")))
}

fn is_same_traffic(one: &Tree, other: &Tree) -> bool {
    let read = |object: &Tree, field| object.get(field).map(|value| value.to_node(Dialect::Kubernetes));
    ["metadata.namespace", "spec.selector", "spec.targetRef", "spec.targetRefs", "spec.match"]
        .into_iter()
        .all(|field| read(one, field) == read(other, field))
}

/// Istio orders plugins by phase, then by falling priority.
fn istio_order(object: &Tree) -> (usize, Reverse<i32>) {
    let phase = ["AUTHN", "AUTHZ", "STATS"].into_iter().position(|phase| object.text_at("spec.phase") == Some(phase));
    let priority = object.get("spec.priority").and_then(|priority| priority.read(Dialect::Kubernetes));
    (phase.unwrap_or(usize::MAX), Reverse(priority.unwrap_or(0)))
}

fn add_files(found: &mut Found, source: &Source, config_map: &Tree) {
    for (name, file) in config_map.get("data").map_or(&[][..], Tree::entries) {
        if !file.text().is_some_and(|text| text.contains("filters.http.wasm")) {
            continue;
        }
        match source.documents_in(file, name.text().is_some_and(is_json)) {
            Ok(documents) => {
                documents.iter().take(1).for_each(|first| envoy::add_plugins(found, source, first, Dialect::Envoy))
            }
            Err(finding) => found.findings.push(finding),
        }
    }
}
