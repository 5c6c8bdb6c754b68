//! Lanes, fail-overs and diversions only set a header. A route has to act on it.

use seawall_core::Mode;

use super::{Context, Warnings};
use crate::plugins::{Listener, Plugin, filter_type};
use crate::tree::Tree;

struct Tag<'a> {
    what: &'static str,
    header: &'a str,
    value: &'a Tree,
}

pub fn check(context: &Context<'_>) -> Warnings {
    let Some(listener) = context.listener() else { return Vec::new() };
    if listener.routes().is_none() {
        return Vec::new();
    }
    // A lane may be for a later hop, whose listener is in the same file.
    let routes: Vec<&Tree> = listener.root.find_all("routes").flat_map(Tree::items).collect();
    let warning = |Tag { what, header, value }: Tag<'_>| {
        let text = value.text()?;
        let message = format!("no route uses the {what} `{text}`; add one that matches the header `{header}: {text}`");
        let is_used =
            routes.iter().any(|route| may_route_on(route, header, text)) || is_read_by_a_filter(listener, header);
        (!is_used).then_some((value.at, message))
    };
    tags(context.plugin).into_iter().filter_map(warning).collect()
}

fn tags(plugin: &Plugin) -> Vec<Tag<'_>> {
    let header = plugin.document.text_at("canary.header").unwrap_or("x-lane");
    let default_lane = plugin.document.text_at("canary.default_lane").unwrap_or("stable");
    let mut tags = Vec::new();
    for rule in plugin.rules().filter(|rule| rule.mode == Mode::Enforce) {
        let fields = &rule.fields;
        if rule.section == "canary" {
            let shares = fields.get("lanes").into_iter().flat_map(|lanes| {
                lanes
                    .entries()
                    .iter()
                    .map(|(lane, _)| lane)
                    .chain(lanes.items().iter().filter_map(|share| share.get("lane")))
            });
            let lanes = fields.get("lane").into_iter().chain(shares).filter(|lane| lane.text() != Some(default_lane));
            tags.extend(lanes.map(|value| Tag { what: "lane", header, value }));
        }
        for (field, what) in [("fail_over", "fail-over tag"), ("divert", "diversion tag")] {
            let Some(tag) = fields.get(field) else { continue };
            let header = tag.text_at("header").unwrap_or("x-fail-over");
            tags.extend(tag.get("value").or(fields.get("name")).map(|value| Tag { what, header, value }));
        }
    }
    tags
}

fn mentions(tree: &Tree, header: &str) -> bool {
    tree.descendants()
        .filter_map(Tree::text)
        .any(|text| text.to_ascii_lowercase().contains(&header.to_ascii_lowercase()))
}

fn may_route_on(route: &Tree, header: &str, value: &str) -> bool {
    let accepts = |matcher: &Tree| {
        let exact = matcher.text_at("string_match.exact").or(matcher.text_at("exact_match"));
        matcher.text_at("name").is_some_and(|name| name.eq_ignore_ascii_case(header))
            && (exact.is_none_or(|exact| exact == value) || matcher.get("invert_match").is_some())
    };
    route.items_at("match.headers").iter().any(accepts)
        || route.get("route").is_some_and(|action| mentions(action, header))
}

/// Such as header_to_metadata, which picks a subset of a cluster.
fn is_read_by_a_filter(listener: &Listener, header: &str) -> bool {
    listener.filters().iter().any(|filter| filter_type(filter) != "wasm" && mentions(filter, header))
}
