//! An item of `http_filters`, or the same as a file for extension config discovery.

use super::{Arguments, emit};
use crate::plugins::Plugin;

pub fn render(arguments: &Arguments, plugin: &Plugin) -> Result<String, String> {
    if arguments.module().contains("://") {
        return Err("--module: Envoy loads the module from its own disk; give a path".into());
    }
    let (name, path) = (emit::text(&arguments.name), emit::text(arguments.module()));
    let (policy, document) = (arguments.failure_policy("FAIL_CLOSED"), arguments.document(plugin, 10));
    let held_body = plugin.body_comparisons().next().map_or("", |_| "\n      allow_on_headers_stop_iteration: true");
    let filter = format!(
        r#"name: {name}
  typed_config:
    "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
    config:
      name: {name}
      failure_policy: {policy}{held_body}
      vm_config:
        vm_id: {name}
        runtime: envoy.wasm.runtime.v8
        code: {{ local: {{ filename: {path} }} }}
      configuration:
        "@type": type.googleapis.com/google.protobuf.Struct
        value:
{document}"#
    );
    Ok(if arguments.discovery {
        format!("resources:\n- \"@type\": type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig\n  {filter}")
    } else {
        format!("# Add to http_filters, after authentication and authorization and before the router.\n- {filter}")
    })
}
