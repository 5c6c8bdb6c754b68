//! The canary files in `envoy-configs/`.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use seawall_harness::{Client, Example, Gate, Reply, Request, Response, Upstream, eventually};

use crate::{answerer, named, user};

/// The next hop, known only once Envoy has started.
type Next = Arc<OnceLock<Client>>;

/// A traced service: it calls the next hop with nothing of the request but its path and `baggage`.
async fn traced(name: &'static str, next: &Next) -> Upstream {
    let next = Arc::clone(next);
    Upstream::with_async(move |request| {
        let call = Request::get(&request.path).header("baggage", request.header("baggage").unwrap());
        let next = next.get().unwrap().clone();
        async move {
            let response = next.send(call).await;
            Reply::status(response.status).body(format!("{name} > {}", response.text()))
        }
    })
    .await
}

fn user_ids(upstream: &Upstream) -> BTreeSet<String> {
    upstream.requests().iter().map(|request| request.header("x-user-id").unwrap().to_owned()).collect()
}

/// For recipes with a guard, so that a loaded machine cannot make a lane look slow.
fn patient(file: &str) -> Example {
    Example::new(file).replace("guard: {}", "guard: { latency_margin: 1h }")
}

#[tokio::test]
async fn weighted_lanes_go_to_their_subsets() {
    let hosts = [named("stable").await, named("stable").await, named("blue").await, named("green").await];
    let example =
        (8080..).zip(&hosts).fold(patient("canary-subsets.yaml"), |file, (port, host)| file.upstream(port, host));
    let envoy = example.start().await;

    let answers = envoy.load(1_000, 8, |id| user("/", id % 500)).await.by(Response::text);
    assert!((25..80).contains(&answers["blue"]) && (110..190).contains(&answers["green"]), "{answers:?}");
    assert!(hosts[0].count() > hosts[1].count() * 3 / 2 && hosts[1].count() > 0);
    let stable = &user_ids(&hosts[0]) | &user_ids(&hosts[1]);
    assert_eq!(stable.len() + user_ids(&hosts[2]).len() + user_ids(&hosts[3]).len(), 500, "one lane each");
}

#[tokio::test]
async fn a_lane_crosses_three_hops_and_the_edge_backs_out_of_a_bad_middle_one() {
    let [to_orders, to_stock] = [Next::default(), Next::default()];
    let (front, stock) = (traced("front", &to_orders).await, named("stock").await);
    let (orders, canary) = (traced("orders", &to_stock).await, traced("canary", &to_stock).await);
    let example = patient("canary-chain.yaml").upstream(8080, &front).upstream(8081, &orders);
    let envoy = example.upstream(8082, &canary).upstream(8083, &stock).start().await;
    to_orders.get_or_init(|| envoy.listener(1).clone());
    to_stock.get_or_init(|| envoy.listener(2).clone());

    let claiming = |id| user("/", id).header("baggage", "x-lane=canary").header("x-lane", "canary");
    let answers = envoy.load(200, 4, claiming).await.by(Response::text);
    let picked = answers["front > canary > stock"];
    assert!((10..=30).contains(&picked) && answers["front > orders > stock"] == 200 - picked, "{answers:?}");
    for service in [&front, &stock] {
        assert_eq!(
            service.requests().iter().filter(|request| request.header("x-lane") == Some("canary")).count(),
            picked
        );
    }

    canary.set(Reply::status(500));
    eventually("nobody meets the canary", async || envoy.load(200, 4, claiming).await.status(200) == 200).await;
    assert_eq!(envoy.stat("seawall.canary.orders-v2.withdrawn.lane.canary").await, 1);
}

#[tokio::test]
async fn one_lane_is_mirrored_and_its_callers_never_hear_from_the_shadow() {
    let (shop, shadow) = (named("shop").await, Upstream::start(Reply::status(500)).await);
    let envoy = Example::new("canary-mirror.yaml").upstream(8080, &shop).upstream(8081, &shadow).start().await;

    envoy.load(200, 4, |id| Request::post("/").header("x-user-id", id.to_string())).await;
    assert_eq!(envoy.load(400, 4, |id| user("/", id % 200)).await.count(|answer| answer.text() == "shop"), 400);
    let mirrored = shop.requests().iter().filter(|request| request.header("x-lane") == Some("mirrored")).count();
    assert!((6..=40).contains(&mirrored), "{mirrored}");
    shadow.wait_for_count(mirrored).await;
    assert_eq!((shadow.count(), user_ids(&shadow).len() * 2), (mirrored, mirrored));
    assert!(shadow.requests().iter().all(|request| request.method == "GET"));
}

#[tokio::test]
async fn a_load_test_reaches_the_shadow_is_shed_first_and_leaves_real_users_alone() {
    let to_store = Next::default();
    let (shop, store, shadow) = (traced("shop", &to_store).await, named("store").await, named("shadow").await);
    let example = Example::new("canary-load-test.yaml")
        .replace("concurrency: 100", "concurrency: 1")
        .replace("max_queue: 1000", "max_queue: 1")
        .replace("max_queue_age: 100ms", "max_queue_age: 2m");
    let envoy = example.upstream(8080, &shop).upstream(8081, &store).upstream(8082, &shadow).start().await;
    to_store.get_or_init(|| envoy.listener(1).clone());
    let generator = envoy.source([127, 0, 0, 2]);
    let ada = || user("/catalog", "ada");

    let test = generator.load(100, 1, |_| ada()).await;
    assert_eq!((test.count(|answer| answer.text() == "shop > shadow"), store.count()), (100, 0));
    assert_eq!(answerer(&envoy, ada().header("baggage", "x-lane=loadtest")).await, "shop > store");

    let gate = Gate::new();
    store.set(Reply::ok().body("store").after(&gate));
    let running = envoy.spawn(user("/cart", "ada"));
    store.wait_for_in_flight(1).await;
    let queued_test = generator.spawn(ada());
    envoy.wait_for_stat("seawall.load_shed.shop.queue_length", 1).await;
    let queued_user = envoy.spawn(user("/cart", "ada"));
    assert_eq!(queued_test.response().await.reason(), Some("overloaded"));
    gate.open();
    assert_eq!([running.response().await.status, queued_user.response().await.status], [200, 200]);

    shadow.stop().await;
    let reached_store = store.count();
    eventually("the test opens its breaker", async || {
        let failing = generator.load(50, 1, |_| ada()).await;
        assert_eq!(failing.status(503), 50, "no real copy stands in");
        failing.reason("circuit_open") > 0
    })
    .await;
    assert_eq!(store.count(), reached_store);
    assert_eq!(answerer(&envoy, user("/cart", "ada")).await, "shop > store");
    store.stop().await;
    let copy = envoy.send(ada()).await;
    assert_eq!((copy.reason(), copy.text().as_str()), (Some("stale"), "shop > store"));
}
