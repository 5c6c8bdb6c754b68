//! Filters in the wrong order, and attributes that nothing ahead of Seawall provides.

use super::{Context, Warnings};
use crate::plugins::{Plugin, Site, filter_type, sections};
use crate::tree::Tree;

pub fn check(context: &Context<'_>) -> Warnings {
    let rank = |section| sections().position(|other| other == section);
    let earlier = context.chain.plugins[..context.index].iter().flat_map(Plugin::sections);
    let last = earlier.map(|(section, _)| section).max_by_key(|&section| rank(section));
    let mut warnings = Warnings::new();
    if let (Some(last), Some((first, key))) = (last, context.plugin.sections().next())
        && rank(first) < rank(last)
    {
        let order = sections().collect::<Vec<_>>().join(" > ");
        warnings.push((key.at, format!("{first} runs after {last}; put the modules in the order {order}")));
    }
    if context.neighbours().0.iter().any(|filter| filter_type(filter) == "router") {
        warnings.push((context.plugin.wrapper.at, "comes after the router, which must be last; move it up".into()));
    }
    warnings
}

pub fn check_attributes(context: &Context<'_>) -> Warnings {
    type Cause = fn(&Context<'_>) -> Option<&'static str>;
    let causes: [(&str, Cause); 4] =
        [("claim", without_claims), ("lane", without_lane), ("direction", without_direction), ("peer", without_peer)];
    let warning = |(kind, cause): (&str, Cause)| {
        let cause = cause(context)?;
        let used = context.plugin.first_use(|attribute| attribute.split('.').next() == Some(kind))?;
        Some((used.at, format!("`{}` will always be absent: {cause}", used.text()?)))
    };
    causes.into_iter().filter_map(warning).collect()
}

fn without_claims(context: &Context<'_>) -> Option<&'static str> {
    if matches!(context.chain.site, Site::Istio) && context.plugin.wrapper.text_at("spec.phase") == Some("AUTHN") {
        return Some("this phase is ahead of authentication; set `phase: STATS`");
    }
    let is_verifier = |filter: &&Tree| filter_type(filter) == "jwt_authn" || is_discovered(filter);
    let (before, after) = context.neighbours();
    let mut verifiers = before.iter().filter(is_verifier).peekable();
    if verifiers.peek().is_some() {
        let shares =
            verifiers.any(|filter| is_discovered(filter) || filter.find_all("payload_in_metadata").next().is_some());
        return (!shares).then_some("jwt_authn keeps the token to itself; give its provider a `payload_in_metadata`");
    }
    let is_known = context.listener()?.is_whole() || after.iter().any(|filter| filter_type(filter) == "jwt_authn");
    is_known.then_some("no jwt_authn filter comes before this one; put one there")
}

fn without_lane(context: &Context<'_>) -> Option<&'static str> {
    let has_canary =
        context.chain.plugins[..=context.index].iter().any(|plugin| plugin.document.get("canary").is_some());
    let is_known = context.listener()?.is_whole() && !context.neighbours().0.iter().any(is_discovered);
    (is_known && !has_canary).then_some("no canary filter comes first; add a `canary` section")
}

fn without_direction(context: &Context<'_>) -> Option<&'static str> {
    let direction = context.listener()?.listener.as_ref()?.text_at("traffic_direction");
    direction
        .is_none_or(|direction| direction.eq_ignore_ascii_case("unspecified"))
        .then_some("the listener has none; set its `traffic_direction`")
}

fn without_peer(context: &Context<'_>) -> Option<&'static str> {
    let has_tls = context.listener()?.listener.as_ref()?.find_all("transport_socket").next().is_some();
    (!has_tls).then_some("the listener has no TLS; give it a `transport_socket` that asks for a client certificate")
}

/// A filter whose configuration is in another file could be anything.
fn is_discovered(filter: &Tree) -> bool {
    filter.get("config_discovery").is_some()
}
