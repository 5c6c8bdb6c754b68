//! What only the etcd store does.

use seawall_harness::eventually;

use crate::{Shop, document, pay, told};

pub async fn a_reload_loses_no_response(shop: &Shop) {
    let paths = ["/etcd/length/reload/slow", "/local/length/reload/slow"];
    shop.gate.shut();
    let pending = paths.map(|path| shop.envoy.spawn(pay(path)));
    eventually("the upstream has both", async || paths.iter().all(|path| shop.runs(path).len() == 1)).await;
    shop.envoy.push(&document(", ttl: 1s")).await;
    shop.gate.open();
    for (path, pending) in paths.into_iter().zip(pending) {
        let first = pending.response().await;
        let replay = shop.retry(pay(path)).await;
        assert_eq!((told(&replay), &replay.body), ((201, "replayed"), &first.body));
    }
}

/// Runs after the reload, which shortened `ttl`.
pub async fn records_expire_by_shared_leases(shop: &Shop) {
    let leases =
        async || shop.etcd.call("lease/leases", &"{}".parse().unwrap()).await["leases"].as_array().unwrap().len();
    let before = leases().await;
    let tally = shop.envoy.load(200, 8, |index| pay(&format!("/etcd/length/many/{index}"))).await;
    assert_eq!(tally.status(201), 200);
    assert!(leases().await < before + 100, "a lease for each key");

    let path = "/etcd/length/many/0";
    eventually("the key expires", async || shop.envoy.send(pay(path)).await.reason().is_none()).await;
    assert_eq!(shop.runs(path).len(), 2);
}

pub async fn an_outage_refuses_and_passes(shop: &mut Shop) {
    let (before, during) = ("/etcd/length/bound", "/etcd/length/outage");
    shop.etcd.kill(0);
    for path in [before, during] {
        let refused = shop.envoy.send(pay(path).body("ten")).await;
        assert_eq!((told(&refused), refused.header("retry-after")), ((503, "store_unavailable"), Some("1")));
    }
    assert!(shop.runs(during).is_empty());
    assert_eq!(told(&shop.envoy.send(pay("/local/length/outage")).await), (201, "upstream"));

    shop.etcd.restart(0);
    eventually("etcd is back", async || shop.envoy.send(pay(during).body("ten")).await.status == 201).await;
    assert_eq!(shop.runs(during).len(), 1);
    let is_replayed = async || told(&shop.envoy.send(pay(before).body("ten")).await) == (201, "replayed");
    eventually("a key has outlived the outage", is_replayed).await;
}
