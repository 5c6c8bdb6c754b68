//! An Envoy Gateway `EnvoyExtensionPolicy`.

use super::{Arguments, Failure, GATEWAY_API, emit};
use crate::plugins::Plugin;

const AUTHORIZATION_NOTE: &str = "\
# Envoy Gateway runs wasm before a SecurityPolicy's authorization, which a stored reply would skip.
# If you use both, add this to the EnvoyProxy's spec.filterOrder:
#   - { name: envoy.filters.http.wasm, after: envoy.filters.http.rbac }
";

pub fn render(arguments: &Arguments, plugin: &Plugin) -> Result<String, String> {
    let (kind, field, url) = match arguments.module().split_once("://") {
        Some(("oci", image)) => ("Image", "image", image),
        Some(("http" | "https", _)) => ("HTTP", "http", arguments.module()),
        _ => return Err("--module: Envoy Gateway fetches the module; give an oci:// or http(s):// URL".into()),
    };
    if arguments.fail == Failure::Reload {
        return Err("--fail: Envoy Gateway cannot reload a module; use open or closed".into());
    }
    let mut text = String::from(if plugin.document.get("degrade").is_some() { AUTHORIZATION_NOTE } else { "" });
    text += &arguments.object_head("gateway.envoyproxy.io/v1alpha1", "EnvoyExtensionPolicy");
    text += &arguments.target_refs(&["Gateway", "HTTPRoute", "GRPCRoute"].map(|kind| (kind, GATEWAY_API)))?;
    text += &format!("  wasm:\n    - name: {}\n", emit::text(&arguments.name));
    text += &format!("      code:\n        type: {kind}\n        {field}:\n          url: {}\n", emit::text(url));
    text.extend(arguments.sha256.as_deref().map(|digest| format!("          sha256: \"{digest}\"\n")));
    text += &format!("      failOpen: {}\n", arguments.fail == Failure::Open);
    Ok(text + "      config:\n" + &arguments.document(plugin, 8))
}
