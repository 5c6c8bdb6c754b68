//! The services under `fleet` speak gRPC, which their clusters must carry over HTTP/2.

use super::{Context, Warnings};
use crate::tree::Tree;

pub fn check(context: &Context<'_>) -> Warnings {
    let clusters = context.listener().map_or(&[][..], |listener| listener.root.items_at("static_resources.clusters"));
    let warning = |(_, service): &(Tree, Tree)| {
        let name = service.get("cluster")?;
        let cluster = clusters.iter().find(|cluster| cluster.text_at("name") == name.text())?;
        let message = format!(
            "the cluster on line {} speaks HTTP/1.1, and gRPC needs HTTP/2; give its HttpProtocolOptions \
             `explicit_http_config: {{ http2_protocol_options: {{}} }}`",
            cluster.at.line
        );
        (!may_speak_http2(cluster)).then_some((name.at, message))
    };
    context.plugin.document.get("fleet").map_or(&[][..], Tree::entries).iter().filter_map(warning).collect()
}

fn may_speak_http2(cluster: &Tree) -> bool {
    let has = |field| cluster.find_all(field).next().is_some();
    // A filter's own call has no downstream protocol to copy, and counts as HTTP/1.1.
    (has("http2_protocol_options") && !has("use_downstream_protocol_config")) || has("auto_config")
}
