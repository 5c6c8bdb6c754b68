//! `compare_body: content` reads the body of a held request, which Envoy shows only if told to.

use seawall_core::Mode;

use super::{Context, Warnings};
use crate::plugins::{RuleText, Site};

pub fn check(context: &Context<'_>) -> Warnings {
    let plugin = context.plugin;
    let mend = match context.chain.site {
        Site::Envoy(_) if !context.is_true(&plugin.wrapper, "allow_on_headers_stop_iteration") => {
            "set `allow_on_headers_stop_iteration: true` beside the plugin's `vm_config`, or use `length`"
        }
        Site::Istio | Site::EnvoyGateway => {
            "this resource cannot set `allow_on_headers_stop_iteration`, so use `length`"
        }
        _ => return Vec::new(),
    };
    let warning = |rule: &RuleText| {
        let written = rule.fields.get("compare_body").filter(|how| how.text() == Some("content"))?;
        let message = format!("Envoy will not show the body, so every request with a key and a body gets 503; {mend}");
        (rule.mode == Mode::Enforce).then_some((written.at, message))
    };
    plugin.rules_of("idempotency").filter_map(warning).collect()
}
