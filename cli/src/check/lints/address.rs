//! `ip` where the only address on offer is what the client wrote in X-Forwarded-For.

use super::{Context, Warnings, istio};
use crate::plugins::Site;

pub fn check(context: &Context<'_>) -> Warnings {
    let plugin = context.plugin;
    let is_trusting = context.is_true(&plugin.document, "trust_forwarded_for");
    let Some(used) = plugin.first_use(|attribute| attribute == "ip").filter(|_| !is_trusting) else {
        return Vec::new();
    };
    let warning = |cause| (used.at, format!("`ip` will be unverified for a request with X-Forwarded-For: {cause}"));
    cause(context).map(warning).into_iter().collect()
}

fn cause(context: &Context<'_>) -> Option<&'static str> {
    const BEHIND_A_PROXY: &str =
        "the host takes it from that header; set `trust_forwarded_for: true` if it skips just your own proxies";
    match &context.chain.site {
        Site::Envoy(listener) if listener.is_whole() => {
            let manager = &listener.manager;
            let hops = manager.get("xff_num_trusted_hops").and_then(|hops| hops.read::<u32>(context.plugin.dialect));
            if hops.unwrap_or(0) > 0 || !manager.items_at("original_ip_detection_extensions").is_empty() {
                return Some(BEHIND_A_PROXY);
            }
            (!context.is_true(manager, "use_remote_address")).then_some(
                "`use_remote_address` is off; turn it on at the edge, or set `trust_forwarded_for: true` behind your own proxy",
            )
        }
        Site::Istio => {
            let object = &context.plugin.wrapper;
            let targets = object.items_at("spec.targetRefs").iter().chain(object.get("spec.targetRef"));
            let is_gateway = istio::selects_a_gateway(object)
                || targets.into_iter().any(|target| target.text_at("kind") == Some("Gateway"));
            (!is_gateway).then_some(
                "a sidecar sees only that header; set `trust_forwarded_for: true` if all traffic comes through your gateway",
            )
        }
        Site::EnvoyGateway => {
            let mut policies = context.objects_of("ClientTrafficPolicy");
            policies.any(|policy| policy.get("spec.clientIPDetection").is_some()).then_some(BEHIND_A_PROXY)
        }
        _ => None,
    }
}
