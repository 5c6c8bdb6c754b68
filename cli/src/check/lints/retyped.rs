//! Unquoted text that reaches Seawall as a number with another spelling, such as the id `007`.

use seawall_core::config::Node;

use super::{Context, Warnings};
use crate::tree::{Style, Tree, Value};

pub fn check(context: &Context<'_>) -> Warnings {
    let dialect = context.plugin.dialect;
    let warning = |tree: &Tree| {
        let Value::Scalar(written, Style::Plain) = &tree.value else { return None };
        let read = match tree.to_node(dialect) {
            Node::Whole(number) => number.to_string(),
            Node::Text(text) => text,
            _ => return None,
        };
        let message =
            format!("{} reads {written} as {read}; write {read}, or quote it if it is text", dialect.reader());
        // Nobody is surprised that 1_000 is 1000, or 50.0 is 50.
        (read != written.replace('_', "").trim_end_matches(".0") && read != **written).then_some((tree.at, message))
    };
    context.plugin.document.descendants().filter_map(warning).collect()
}
