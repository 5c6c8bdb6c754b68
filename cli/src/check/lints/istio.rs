//! Istio counts a gateway's listeners as CLIENT, so a plugin for SERVER traffic never runs there.

use super::{Context, Warnings};
use crate::plugins::is_gateway_label;
use crate::tree::Tree;

pub fn check(context: &Context<'_>) -> Warnings {
    let object = &context.plugin.wrapper;
    let traffic = object.items_at("spec.match");
    let is_server_only = traffic.iter().all(|part| part.text_at("mode") == Some("SERVER"));
    let message = "SERVER matches none of a gateway's traffic; use CLIENT_AND_SERVER";
    let first = traffic.first().filter(|_| is_server_only && selects_a_gateway(object));
    first.map(|part| (part.at, message.into())).into_iter().collect()
}

pub fn selects_a_gateway(object: &Tree) -> bool {
    let labels = object.get("spec.selector.matchLabels").map_or(&[][..], Tree::entries);
    labels.iter().filter_map(|(name, value)| name.text().zip(value.text())).any(|(name, to)| is_gateway_label(name, to))
}
