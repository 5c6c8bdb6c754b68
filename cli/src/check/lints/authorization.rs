//! A stored or replayed reply is sent without asking the filters that come later.

use super::{Context, Warnings};
use crate::plugins::{Site, filter_type};

/// Each section that answers with an earlier response, and the field of a rule that makes it do so.
const REPLAYING: [(&str, &str); 2] = [("degrade", "audience"), ("idempotency", "audience")];

const GUARDS: [&str; 6] = ["api_key_auth", "basic_auth", "ext_authz", "jwt_authn", "oauth2", "rbac"];

pub fn check(context: &Context<'_>) -> Warnings {
    let Some((guard, mend)) = later_guard(context) else { return Vec::new() };
    let warning = |(section, field)| {
        context.plugin.rules_of(section).find(|rule| rule.fields.get(field).is_some())?;
        let (key, _) = context.plugin.document.entry(section)?;
        Some((
            key.at,
            format!("{section} can send a stored reply to a caller whom {guard} has not yet checked; {mend}"),
        ))
    };
    REPLAYING.into_iter().filter_map(warning).collect()
}

fn later_guard(context: &Context<'_>) -> Option<(&'static str, &'static str)> {
    match context.chain.site {
        Site::Istio => matches!(context.plugin.wrapper.text_at("spec.phase"), Some("AUTHN" | "AUTHZ"))
            .then_some(("Istio's authorization", "set `phase: STATS`")),
        Site::EnvoyGateway => {
            let authorizes =
                context.objects_of("SecurityPolicy").any(|policy| policy.get("spec.authorization").is_some());
            let mut moves = context.objects_of("EnvoyProxy").flat_map(|proxy| proxy.items_at("spec.filterOrder"));
            let is_moved = moves.any(|step| {
                let is = |field, filter| {
                    step.text_at(field).and_then(|name| name.strip_prefix("envoy.filters.http.")) == Some(filter)
                };
                (is("name", "wasm") && (is("after", "rbac") || is("before", "router")))
                    || (is("name", "rbac") && is("before", "wasm"))
            });
            (authorizes && !is_moved).then_some((
                "the SecurityPolicy's authorization",
                "add { name: envoy.filters.http.wasm, after: envoy.filters.http.rbac } to the EnvoyProxy's filterOrder",
            ))
        }
        _ => {
            let guard = context
                .neighbours()
                .1
                .iter()
                .find_map(|filter| GUARDS.into_iter().find(|&guard| guard == filter_type(filter)))?;
            Some((guard, "move that filter ahead of this one"))
        }
    }
}
