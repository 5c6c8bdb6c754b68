//! An Istio `WasmPlugin`.

use super::{Arguments, GATEWAY_API, Traffic, emit};
use crate::plugins::{Plugin, is_gateway_label};

pub fn render(arguments: &Arguments, plugin: &Plugin) -> Result<String, String> {
    let mut text = arguments.object_head("extensions.istio.io/v1alpha1", "WasmPlugin");
    if !arguments.target.is_empty() {
        text += &arguments.target_refs(&[("Gateway", GATEWAY_API), ("Service", "")])?;
    } else if !arguments.selector.is_empty() {
        text += "  selector:\n    matchLabels:\n";
        text.extend(
            arguments
                .selector
                .iter()
                .map(|(name, value)| format!("      {}: {}\n", emit::text(name), emit::text(value))),
        );
    }
    // Istio counts a gateway's listeners as CLIENT, so SERVER would leave a gateway unfiltered.
    let is_gateway = arguments.target.iter().any(|(kind, _)| kind.eq_ignore_ascii_case("Gateway"))
        || arguments.selector.iter().any(|(name, value)| is_gateway_label(name, value));
    let usual = if is_gateway { Traffic::Both } else { Traffic::Inbound };
    let mode = match arguments.traffic.unwrap_or(usual) {
        Traffic::Inbound => "SERVER",
        Traffic::Outbound => "CLIENT",
        Traffic::Both => "CLIENT_AND_SERVER",
    };
    text += &format!("  match:\n    - mode: {mode}\n  url: {}\n", emit::text(&url(arguments.module())?));
    text.extend(arguments.sha256.as_deref().map(|digest| format!("  sha256: \"{digest}\"\n")));
    text += "  # After authentication and authorization.\n  phase: STATS\n";
    text += &format!("  failStrategy: {}\n", arguments.failure_policy("FAIL_CLOSE"));
    Ok(text + "  pluginConfig:\n" + &arguments.document(plugin, 4))
}

fn url(module: &str) -> Result<String, String> {
    match module.split_once("://") {
        Some(("oci" | "http" | "https" | "file", _)) => Ok(module.into()),
        None if module.starts_with('/') => Ok(format!("file://{module}")),
        _ => Err("--module: give an oci:// or http(s):// URL, or an absolute path in the proxy's container".into()),
    }
}
