//! The dashboard and the alerts, against real Prometheus.

use seawall_harness::{Envoy, Etcd, Example, Prometheus, Request, eventually, promtool};
use serde_json::Value;

use crate::labels::assert_all_are_labelled;
use crate::{read, user};

/// The dashboard's row for features that the demo does not use.
const OPTIONAL_ROW: &str = "Where configured";

/// Those features, and names that could confuse a label's pattern.
const EXTRAS: &str = "
plans:
  sale.day: { rate_limit.per-user: { burst: 1000 } }
# etcd fails every call for a rate limit.
fleet: { etcd: { cluster: etcd, prefix: /shop }, rate_limit_service: { cluster: etcd, domain: shop } }
deadline:
  rules:
    - { name: outcome, timeout: 1m, mode: shadow }
    - { name: lane, timeout: 1m, adaptive: { floor: 1m }, retry_budget: {} }
idempotency:
  rules: [{ name: pay, match: { path: /pay }, audience: everyone, store: etcd, compare_body: length }]
canary:
  inherited_lanes: [state, lane]";

fn alert_names() -> Vec<String> {
    read("monitoring/alerts.yaml").lines().filter_map(|line| Some(line.split_once("- alert: ")?.1.into())).collect()
}

#[test]
fn promtool_passes_the_alerts_and_each_is_tested_and_documented() {
    assert!(promtool("check config monitoring/prometheus.yaml").contains("SUCCESS"));
    assert!(promtool("test rules monitoring/alerts.test.yaml").contains("SUCCESS"));
    let (tests, manual) = (read("monitoring/alerts.test.yaml"), read("docs/operations.md"));
    for name in alert_names() {
        assert!(tests.contains(&format!("- alertname: {name}\n")) && manual.contains(&format!("`{name}`")), "{name}");
    }
}

async fn start(example: Example, shop: &Envoy) -> Envoy {
    // Envoy publishes histograms only when it flushes.
    let example = example.replace("\nadmin:", "\nstats_flush_interval: 0.5s\nadmin:").workers(2);
    example.upstream(10001, shop.listener(0).address()).upstream(10002, shop.listener(1).address()).start().await
}

fn demo_with_everything(etcd: &Etcd) -> Example {
    let cluster = "
    - name: etcd
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: { http2_protocol_options: {} }
      load_assignment:
        cluster_name: etcd
        endpoints:
          - lb_endpoints: [{ endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 2379 } } } }]";
    let indented = |depth: usize, text: &str| text.replace('\n', &format!("\n{:depth$}", ""));
    Example::new("demo.yaml")
        .replace(&indented(28, "\ncanary:"), &indented(28, EXTRAS))
        .replace("percent: 10", &indented(34, "percent: 10\nguard: { latency_margin: 1h }"))
        .replace(
            "- name: per-user",
            &indented(
                32,
                "- { name: shared, scope: fleet, match: { path: /pay }, limit: 100000, per: 1h }\n- name: per-user",
            ),
        )
        .replace("burst: 20", &indented(34, "burst: 20\nmax_keys: 1"))
        .replace("concurrency: 4", &indented(34, "concurrency: 4\npriorities: { critical: { path: /report } }"))
        .replace("\n  clusters:", &format!("\n  clusters:{cluster}"))
        // The canary fails, and its guard acts before its breaker does.
        .replace("route: { cluster: shop-v2 }", "direct_response: { status: 500 }")
        .replace("consecutive_failures: 5", "consecutive_failures: 100")
        .upstream(2379, etcd.addresses()[0])
}

/// A flood, a crowd and some browsing, as in the demo's tour.
async fn visit(envoy: &Envoy) {
    envoy.load(30, 2, |_| user("/", "mallory")).await;
    envoy.load(30, 30, |id| user("/report", id)).await;
    envoy.load(300, 4, |id| user(["/", "/catalog"][id % 2], id)).await;
    envoy.send(user("/catalog/mine", "bob").header("authorization", "Bearer bob")).await;
    envoy
        .load(40, 8, |id| Request::post("/pay").header("x-user-id", id.to_string()).header("idempotency-key", "1"))
        .await;
}

/// Each query, and whether the demo has what it needs.
fn dashboard_queries() -> Vec<(String, bool)> {
    let dashboard: Value = serde_json::from_str(&read("monitoring/dashboard.json")).unwrap();
    let (mut queries, mut is_in_demo) = (Vec::new(), true);
    for panel in dashboard["panels"].as_array().unwrap() {
        if panel["type"] == "row" {
            is_in_demo = panel["title"] != OPTIONAL_ROW;
        } else {
            let targets = panel["targets"].as_array().unwrap().iter();
            queries.extend(targets.map(|target| (target["expr"].as_str().unwrap().to_owned(), is_in_demo)));
        }
    }
    for variable in dashboard["templating"]["list"].as_array().unwrap().iter().filter(|it| it["type"] == "query") {
        let arguments = variable["query"].as_str().unwrap().strip_prefix("label_values(").unwrap();
        let (series, label) = arguments.trim_end_matches(')').rsplit_once(", ").unwrap();
        queries.push((format!(r#"{series} and on ({label}) up{{{label}!=""}}"#), true));
    }
    queries
}

async fn has_data(prometheus: &Prometheus, query: &str) -> bool {
    prometheus.query(query).await.iter().any(|(_, value)| value.is_finite())
}

async fn visit_until_data(envoy: &Envoy, prometheus: &Prometheus, query: &str) {
    eventually(&format!("{query} has data"), async || {
        has_data(prometheus, query).await || {
            visit(envoy).await;
            false
        }
    })
    .await;
}

#[tokio::test]
async fn every_dashboard_query_has_data_and_real_trouble_raises_the_alerts() {
    let (shop, etcd) = (Example::new("demo-service.yaml").workers(1).start().await, Etcd::start(1).await);
    let demo = start(Example::new("demo.yaml"), &shop).await;
    let full = start(demo_with_everything(&etcd), &shop).await;
    let prometheus = Prometheus::start(&[&demo, &full]).await;
    for (name, value) in [("plans.sale.day", ""), ("rate_limit.per-user.limit", "6"), ("rate_limit.nobody.limit", "1")]
    {
        etcd.put(&format!("/shop/switches/{name}"), &format!(r#"{{"version":1,"value":"{value}"}}"#)).await;
    }
    full.wait_for_stat("seawall.switches_invalid", 1).await;
    // A rate needs a sample from before the traffic.
    eventually("both are scraped", async || prometheus.query("seawall_host_errors").await.len() == 2).await;

    let filled_in = |(query, is_in_demo): (String, bool)| {
        let instance = if is_in_demo { &demo } else { &full }.admin().address().to_string();
        query.replace("$job", "envoy").replace("$instance", &instance).replace("$__rate_interval", "5m")
    };
    let queries: Vec<_> = dashboard_queries().into_iter().map(filled_in).collect();
    assert!(queries.len() > 30);

    // On a busy machine one crowd may not queue, and a broken shop would have no queue at all.
    for query in queries.iter().filter(|query| query.starts_with("histogram_quantile")) {
        visit_until_data(&demo, &prometheus, query).await;
    }
    visit(&full).await;
    shop.send(Request::post("/break")).await;
    demo.load(100, 2, |id| user("/catalog", id)).await;
    for query in &queries {
        eventually(&format!("{query} has data"), async || has_data(&prometheus, query).await).await;
    }
    assert_all_are_labelled(&demo).await;
    assert_all_are_labelled(&full).await;
    assert!(has_data(&prometheus, r#"seawall_switched{filter="plans", rule="sale_day"} == 1"#).await);

    let raised = |name: &str| format!(r#"last_over_time(ALERTS{{alertname="{name}"}}[5m])"#);
    visit_until_data(&demo, &prometheus, &raised("SeawallBreakerOpen")).await;
    shop.send(Request::post("/heal")).await;
    drop(etcd);
    // Envoy cannot be made to fail a hostcall; the dashboard has shown that the metric is there.
    for name in alert_names().iter().filter(|name| *name != "SeawallHostErrors") {
        visit_until_data(&full, &prometheus, &raised(name)).await;
    }
}
