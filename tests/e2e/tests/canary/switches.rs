//! A live switch of `percent`, through real etcd.

use seawall_harness::{Config, Etcd, Request, eventually};

use crate::{Versions, answerer, user};

const DOCUMENT: &str = "
    fleet: { etcd: { cluster: etcd, prefix: /shop } }
    canary:
      rules:
        - name: ramp
          lane: canary
          match: { path: /ramp }
          key: header.x-user-id
          schedule: [{ at: 2020-01-01T00:00:00Z, percent: 100 }]
          opt_in: { header.x-canary: always }
        - name: split
          match: { path: /split }
          key: header.x-user-id
          lanes: [{ lane: canary, weight: 3 }, { lane: stable, weight: 1 }]
        - { name: staff, lane: canary, match: { path: /staff } }";

#[tokio::test]
async fn a_switched_percent_overrules_a_schedule_and_keeps_the_weights() {
    let (versions, etcd) = (Versions::start().await, Etcd::start(1).await);
    let config = versions.behind(Config::modules(DOCUMENT)).grpc_cluster("etcd", &etcd.addresses(), "{}");
    let envoy = config.workers(1).start().await;
    let members = async |path| {
        let responses = envoy.load(200, 4, |id| user(path, id)).await.responses;
        (0..200).filter(|&id| responses[id].text() == "canary").collect::<Vec<usize>>()
    };
    let settles_at = async |path, counts: std::ops::RangeInclusive<usize>| {
        let count = async || members(path).await.len();
        eventually(&format!("{counts:?} users of {path} meet the canary"), async || counts.contains(&count().await))
            .await;
    };
    let key = |rule: &str| format!("/shop/switches/canary.{rule}.percent");
    let switch =
        async |rule, percent: u32| etcd.put(&key(rule), &format!(r#"{{"version":1,"value":"{percent}"}}"#)).await;
    settles_at("/ramp", 200..=200).await;
    let at_first = members("/split").await;
    assert!((130..=170).contains(&at_first.len()), "{at_first:?}");

    for (rule, path) in [("ramp", "/ramp"), ("split", "/split"), ("staff", "/staff")] {
        switch(rule, 0).await;
        settles_at(path, 0..=0).await;
    }
    assert_eq!(answerer(&envoy, Request::get("/ramp").header("x-canary", "always")).await, "canary");

    switch("ramp", 25).await;
    settles_at("/ramp", 35..=65).await;
    switch("split", 50).await;
    settles_at("/split", 55..=95).await;
    assert!(members("/split").await.iter().all(|id| at_first.contains(id)), "nobody changes from one lane to another");

    etcd.delete(&key("ramp")).await;
    settles_at("/ramp", 200..=200).await;
    assert_eq!(envoy.stat("seawall.switches_invalid").await, 0);
}
