//! `make demo`. Each step checks what it shows, so the demo is also a test.

mod show;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use seawall_harness::{Envoy, Example, Request, Response, eventually};

const USERS: usize = 200;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let shop = Example::new("demo-service.yaml").start().await;
    let envoy = start(Example::new("demo.yaml"), &shop).await;
    println!("\nEnvoy is running envoy-configs/demo.yaml, with four workers, in front of a small shop.");
    println!("The shop has two versions, v1 and a canary, v2.");
    println!("A word in [brackets] is the response's x-seawall-reason header.");

    flood(&envoy).await;
    overload(&envoy).await;
    outage(&envoy, &shop).await;
    recovery(&envoy, &shop).await;
    rollout(envoy, &shop).await;
    println!("\nEverything has stopped. `make run` starts the same set-up for you to try.");
}

async fn start(example: Example, shop: &Envoy) -> Envoy {
    let (v1, v2) = (shop.listener(0).address(), shop.listener(1).address());
    example.upstream(10001, v1).upstream(10002, v2).start().await
}

fn as_user(user: &str, path: &str) -> Request {
    Request::get(path).header("x-user-id", user)
}

async fn flood(envoy: &Envoy) {
    show::heading("1. Rate limit. One user floods the shop. Each may burst to 20, then 5 a second.");
    let flood = envoy.load(200, 8, |_| as_user("mallory", "/")).await;
    show::tally("mallory, 200 requests", &flood);
    let other = envoy.send(as_user("bob", "/")).await;
    show::response("bob, straight after", &other);
    assert!(flood.status(200) >= 20 && flood.reason("rate_limited") > 0);
    assert_eq!(other.status, 200);
}

async fn overload(envoy: &Envoy) {
    show::heading("2. Load shedding. Reports take 200 ms. Four run at once, and none queues past 500 ms.");
    let start = Instant::now();
    let crowd = envoy.load(60, 60, |n| as_user(&format!("analyst-{n}"), "/report")).await;
    show::tally("60 callers at once", &crowd);
    show::note(&format!("Every caller had its answer within {} ms.", start.elapsed().as_millis()));
    assert!(crowd.status(200) >= 4 && crowd.status(503) > 0);
}

async fn outage(envoy: &Envoy, shop: &Envoy) {
    show::heading("3. Degrade. The shop breaks. Callers get its last good response, or a fallback.");
    let get = async |path| envoy.send(as_user("bob", path)).await;
    show::response("/catalog, before", &get("/catalog").await);
    shop.send(Request::post("/break")).await;
    let (stored, never_seen) = (get("/catalog").await, get("/catalog/new").await);
    show::response("/catalog, after", &stored);
    show::response("/catalog/new, never seen", &never_seen);
    assert_eq!((stored.reason(), never_seen.reason()), (Some("stale"), Some("fallback")));

    show::heading("4. Circuit breaker. After five failures in a row, Envoy stops calling the shop.");
    let orders = envoy.load(12, 1, |_| as_user("bob", "/orders")).await;
    show::tally("/orders, 12 requests", &orders);
    show::response("/catalog, meanwhile", &get("/catalog").await);
    let failures = shop.stat("http.v1.downstream_rq_5xx").await;
    show::note(&format!("Of the 15 requests since it broke, {failures} reached the shop."));
    assert!(orders.reason("circuit_open") > 0);
}

async fn recovery(envoy: &Envoy, shop: &Envoy) {
    show::heading("5. Recovery. The shop heals. The breaker lets one probe through, and closes.");
    shop.send(Request::post("/heal")).await;
    let healed = Instant::now();
    let probe = async || {
        let response = envoy.send(as_user("bob", "/orders")).await;
        show::response(&format!("/orders, after {:.1} s", healed.elapsed().as_secs_f64()), &response);
        if response.status != 200 {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        response.status == 200
    };
    eventually("the breaker closes", probe).await;
    let fresh = envoy.send(as_user("bob", "/catalog")).await;
    show::response("/catalog", &fresh);
    assert_eq!((fresh.status, fresh.reason()), (200, None));
}

async fn rollout(envoy: Envoy, shop: &Envoy) {
    show::heading("6. Canary. Staff get v2, and so do 10% of users. Then the file says 50%.");
    let staff = envoy.send(as_user("alice", "/")).await;
    show::response("alice, who is staff", &staff);
    let early = users_on_v2(&envoy, "10%").await;
    drop(envoy);

    let envoy = start(Example::new("demo.yaml").replace("percent: 10", "percent: 50"), shop).await;
    let later = users_on_v2(&envoy, "50%").await;
    let (kept, first) = (early.intersection(&later).count(), early.len());
    show::note(&format!("Of the first {first} users on v2, {kept} still are, on a new Envoy."));
    assert!(is_v2(&staff) && 0 < first && first < later.len() && kept == first);
}

async fn users_on_v2(envoy: &Envoy, share: &str) -> BTreeSet<usize> {
    let visits = envoy.load(USERS, 8, |n| as_user(&format!("user-{n}"), "/")).await;
    show::tally(&format!("{USERS} users, at {share}"), &visits);
    (0..USERS).filter(|&user| is_v2(&visits.responses[user])).collect()
}

fn is_v2(response: &Response) -> bool {
    response.text().contains("v2")
}
