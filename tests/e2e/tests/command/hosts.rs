//! What `render` writes runs in Envoy: as it is, and as Istio and Envoy Gateway translate it.

use std::process::Command;

use seawall_harness::{Client, Config, Example, Plugin, Reply, Request, Upstream, eventually, repository, seawall};
use serde_json::{Value, json};

const MODULE: &str = "dist/rate-limit.wasm";
const TYPES: &str = "type.googleapis.com";

/// The id would be 7 if it lost its quotes on the way.
const BY_ADDRESS: &str = "
rate_limit:
  rules: [{ name: clients, match: { header.x-id: '007' }, key: ip, limit: 3, per: 24h }]";

async fn render(document: &str, options: &str) -> String {
    let ran = seawall(&["render", "-"].into_iter().chain(options.split(' ')).collect::<Vec<_>>(), document).await;
    assert_eq!(ran.code, 0, "{ran:#?}");
    ran.out
}

fn parse(yaml: &str) -> Value {
    serde_yaml_ng::from_str(yaml).unwrap()
}

/// How many of five requests pass, from a client that claims this address.
async fn passed(proxy: &Client, path: &str, forwarded_for: &str) -> usize {
    let request = |_| Request::get(path).header("x-id", "007").header("x-forwarded-for", forwarded_for);
    proxy.load(5, 5, request).await.status(200)
}

#[tokio::test]
async fn an_envoy_filter_runs_where_it_is_pasted() {
    const ROUTER: &str = "                  - name: envoy.filters.http.router";
    let rendered = render(BY_ADDRESS, &format!("--for envoy --name limits --module {MODULE}")).await;
    let indented: String = rendered.lines().map(|line| format!("{}{line}\n", " ".repeat(18))).collect();
    let upstream = Upstream::start(Reply::ok()).await;
    let example = Example::new("load-shed.yaml").replace("max_queue_age: 100ms", "max_queue_age: 60s");
    let envoy = example.replace(ROUTER, &(indented + ROUTER)).upstream(8080, &upstream).workers(2).start().await;
    assert_eq!(passed(&envoy, "/", "192.0.2.1").await, 3);
}

#[tokio::test]
async fn a_discovery_file_runs() {
    // Inside the checkout, where Envoy in Docker sees it too.
    let path = repository().join(format!(".cache/rendered-{}.yaml", std::process::id()));
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, render(BY_ADDRESS, &format!("--for envoy --discovery --module {MODULE}")).await).unwrap();
    let filter = json!({ "name": "seawall", "config_discovery": {
        "config_source": { "path_config_source": { "path": path } },
        "type_urls": [format!("{TYPES}/envoy.extensions.filters.http.wasm.v3.Wasm")],
    } });
    let upstream = Upstream::start(Reply::ok()).await;
    let envoy = Config::plain().filter_before(&filter.to_string()).upstream(&upstream).workers(2).try_start().await;
    std::fs::remove_file(path).unwrap();
    assert_eq!(passed(&envoy.unwrap(), "/", "192.0.2.1").await, 3);
}

/// As istiod and its agent make it: JSON text, no `vm_id`, a name from the object's, and a local file.
async fn istio_plugin(document: &str, name: &str) -> Plugin {
    let object = parse(&render(document, &format!("--for istio -n shop --name {name} --traffic both")).await);
    let (head, spec) = (&object["metadata"], &object["spec"]);
    let name = format!("{}.{}", head["namespace"].as_str().unwrap(), head["name"].as_str().unwrap());
    let plugin = Plugin::file(MODULE, &spec["pluginConfig"].to_string()).json().name(&name).vm_id("");
    plugin.settings(&json!({ "failure_policy": spec["failStrategy"] }).to_string())
}

#[tokio::test]
async fn an_istio_sidecar_keeps_plugins_and_directions_apart() {
    let trusting = format!("trust_forwarded_for: true{BY_ADDRESS}");
    let (cart, other) = (istio_plugin(&trusting, "cart").await, istio_plugin(BY_ADDRESS, "other").await);
    let upstream = Upstream::start(Reply::ok()).await;
    // Istio delivers plugins by discovery, leaves `use_remote_address` off, and keeps few stats.
    let listener = |plugin: &Plugin, direction| {
        Config::plain().plugin(plugin.clone()).live().direction(direction).upstream(&upstream)
    };
    let kept = ["cluster_manager", "listener_manager", "server", "wasm"].map(|prefix| json!({ "prefix": prefix }));
    let stats = json!({ "stats_config": { "stats_matcher": { "inclusion_list": { "patterns": kept } } } });
    let sidecar =
        listener(&cart, "inbound").listener(listener(&cart, "outbound")).listener(listener(&other, "inbound"));
    let envoy = sidecar.bootstrap(&stats.to_string()).workers(2).start().await;

    let mut counts = Vec::new();
    for listener in [0, 1, 2].map(|index| envoy.listener(index)) {
        counts.push([passed(listener, "/", "192.0.2.1").await, passed(listener, "/", "192.0.2.2").await]);
    }
    // The plugin that does not trust the header pools both clients.
    assert_eq!(counts, [[3, 3], [3, 3], [3, 0]]);
    let view = seawall(&["top", &envoy.admin().address().to_string(), "--once", "-i", "100ms"], "").await;
    assert!(view.out.contains("rate_limit.clients"), "{view:#?}");
}

#[tokio::test]
async fn envoy_gateway_fetches_the_module_and_runs_it_on_its_routes() {
    const POLICY: &str = "envoyextensionpolicy/shop/seawall/wasm/0";
    let sum = Command::new("sha256sum").arg(repository().join(MODULE)).output().unwrap().stdout;
    let sum = String::from_utf8_lossy(&sum[..64]);
    let options =
        format!("--for envoy-gateway --target HTTPRoute/cart --module https://example.com/seawall.wasm --sha256 {sum}");
    let wasm = parse(&render(BY_ADDRESS, &options).await)["spec"]["wasm"][0].take();

    // As Envoy Gateway makes it: off but for the policy's routes, and served by the controller.
    let name = format!("envoy.filters.http.wasm/{POLICY}");
    let source = json!({ "uri": "http://envoy-gateway/module.wasm", "cluster": "wasm_cluster", "timeout": "60s" });
    let code = json!({ "remote": { "http_uri": source, "sha256": wasm["code"]["http"]["sha256"] } });
    let filter = json!({ "name": name, "disabled": true, "typed_config": {
        "@type": format!("{TYPES}/envoy.extensions.filters.http.wasm.v3.Wasm"),
        "config": {
            "name": wasm["name"],
            "fail_open": wasm["failOpen"],
            "vm_config": { "vm_id": POLICY, "runtime": "envoy.wasm.runtime.v8", "code": code },
            "configuration": { "@type": format!("{TYPES}/google.protobuf.StringValue"), "value": wasm["config"].to_string() },
        },
    } });
    let on = json!({ name: { "@type": format!("{TYPES}/envoy.config.route.v3.FilterConfig"), "config": {} } });
    let route = json!({
        "match": { "path_separated_prefix": "/cart" },
        "route": { "cluster": "upstream" },
        "typed_per_filter_config": on,
    });
    let controller = Upstream::start(Reply::ok().body(std::fs::read(repository().join(MODULE)).unwrap())).await;
    let upstream = Upstream::start(Reply::ok()).await;
    let config = Config::plain().filter_before(&filter.to_string()).route(&route.to_string()).use_remote_address();
    let envoy = config.cluster("wasm_cluster", &controller).upstream(&upstream).workers(2).start().await;
    eventually("the module has loaded", async || !envoy.stats("seawall.rate_limit").await.is_empty()).await;

    let mut counts = Vec::new();
    for (path, claimed) in [("/other", "192.0.2.1"), ("/cart", "192.0.2.1"), ("/cart", "192.0.2.2")] {
        counts.push(passed(&envoy, path, claimed).await);
    }
    assert_eq!(counts, [5, 3, 0]);
}
