//! Clusters and routes that are named but not defined.

use seawall_core::config::closest;

use super::{Context, Warnings};
use crate::tree::Tree;

pub fn check_clusters(context: &Context<'_>) -> Warnings {
    let Some(listener) = context.listener() else { return Vec::new() };
    let Some(known) = listener.clusters() else { return Vec::new() };
    let in_routes = listener.routes().unwrap_or_default().into_iter().flat_map(|route| {
        let weighted = route.items_at("route.weighted_clusters.clusters").iter().filter_map(|share| share.get("name"));
        route.find_all("cluster").chain(weighted)
    });
    undefined("cluster", exact_values(context, "cluster").chain(in_routes), &known)
}

pub fn check_routes(context: &Context<'_>) -> Warnings {
    let Some(routes) = context.listener().and_then(|listener| listener.routes()) else { return Vec::new() };
    let known: Vec<&str> = routes.iter().filter_map(|route| route.text_at("name")).collect();
    undefined("route", exact_values(context, "route"), &known)
}

/// The values of every field with this name, such as a condition's.
fn exact_values<'a>(context: &Context<'a>, field: &'a str) -> impl Iterator<Item = &'a Tree> {
    context.plugin.document.find_all(field).flat_map(|value| std::iter::once(value).chain(value.items()))
}

fn undefined<'a>(what: &str, names: impl Iterator<Item = &'a Tree>, known: &[&str]) -> Warnings {
    let warning = |name: &Tree| {
        let text = name.text().filter(|text| !known.contains(text))?;
        let mend = closest(text, known)
            .map_or("define it or correct the name".into(), |likely| format!("did you mean `{likely}`?"));
        Some((name.at, format!("no {what} is named `{text}`; {mend}")))
    };
    names.filter_map(warning).collect()
}
