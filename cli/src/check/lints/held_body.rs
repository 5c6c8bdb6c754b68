//! `compare_body: content` reads the body of a held request, which Envoy shows only if told to.

use super::{Context, Warnings};
use crate::tree::Dialect;

pub fn check(context: &Context<'_>) -> Warnings {
    let plugin = context.plugin;
    let is_envoy_filter = plugin.wrapper.get("configuration").is_some();
    let mend = if is_envoy_filter && !context.is_true(&plugin.wrapper, "allow_on_headers_stop_iteration") {
        "set `allow_on_headers_stop_iteration: true` beside the plugin's `vm_config`, or use `length`"
    } else if !is_envoy_filter && plugin.dialect == Dialect::Kubernetes {
        "this host cannot set `allow_on_headers_stop_iteration`, so use `length`"
    } else {
        // It is set, or this is a bare document, for which `seawall render` sets it.
        return Vec::new();
    };
    let message = format!("Envoy will not show the body, so every request with a key and a body gets 503; {mend}");
    plugin.body_comparisons().map(|written| (written.at, message.clone())).collect()
}
