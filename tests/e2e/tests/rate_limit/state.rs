//! Who owns an allowance, and how long it lasts.

use seawall_e2e::{passes, user};
use seawall_harness::{Config, Plugin, Reply, Upstream};

fn document(limit: u32, other: u32) -> String {
    format!(
        "rate_limit:
          rules:
            - {{ name: other, match: {{ path: /other }}, limit: {other}, per: 1s }}
            - {{ name: user, key: header.x-user-id, limit: {limit}, per: 1d }}"
    )
}

#[tokio::test]
async fn allowances_outlive_pushes_and_belong_to_one_plugin() {
    let upstream = Upstream::start(Reply::ok()).await;
    let plugin = |name| Plugin::modules(&document(5, 1)).name(name).vm_id("");
    let neighbour = Config::plain().plugin(plugin("neighbour")).upstream(&upstream);
    let envoy = Config::plain().plugin(plugin("own")).upstream(&upstream).live().listener(neighbour).start().await;

    assert_eq!(passes(&envoy, 9, user("/", "ada")).await, 5);
    assert_eq!(passes(envoy.listener(1), 9, user("/", "ada")).await, 5);

    envoy.push(&document(5, 2)).await;
    assert_eq!(passes(&envoy, 9, user("/", "ada")).await, 0);

    envoy.push(&document(2, 2)).await;
    assert_eq!(passes(&envoy, 9, user("/", "bob")).await, 2);

    let log = envoy.try_push(&document(0, 2)).await.unwrap_err();
    assert!(log.contains("rate_limit.rules[1].limit = 0"), "{log}");
    assert_eq!(passes(&envoy, 9, user("/", "bob")).await, 0);
    assert_eq!(passes(&envoy, 9, user("/", "cy")).await, 2);
}

#[tokio::test]
async fn a_load_test_leaves_real_allowances_alone() {
    let upstream = Upstream::start(Reply::ok()).await;
    let document = "
        canary: { rules: [{ name: generator, lane: loadtest, match: { ip: [127.0.0.2] } }] }
        rate_limit: { rules: [{ name: user, key: header.x-user-id, limit: 5, per: 1d }] }";
    let envoy = Config::modules(document).upstream(&upstream).start().await;

    assert_eq!(passes(&envoy.source([127, 0, 0, 2]), 9, user("/", "ada")).await, 5);
    assert_eq!(passes(&envoy, 9, user("/", "ada")).await, 5);
    assert_eq!(passes(&envoy, 9, user("/", "ada").header("x-lane", "loadtest")).await, 0);
}
