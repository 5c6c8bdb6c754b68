use std::time::{Duration, Instant};

use seawall_e2e::user;
use seawall_harness::{Example, Reply, Request, Upstream};

#[tokio::test]
async fn the_example_limits_logins_and_knows_plans() {
    let upstream = Upstream::start(Reply::ok()).await;
    let envoy = Example::new("rate-limit.yaml").replace("per: 1m", "per: 1d").upstream(8080, &upstream).start().await;

    assert_eq!(envoy.load(20, 4, |_| Request::post("/login")).await.status(200), 5);
    let pro = envoy.send(user("/api/items", "ada").header("x-plan", "pro")).await;
    assert_eq!(pro.header("ratelimit-policy"), Some(r#""per-user";q=100000;w=86400"#));
}

#[tokio::test]
async fn the_third_party_example_paces_calls_and_holds_off() {
    let third_party = Upstream::start(Reply::ok()).await;
    let envoy = Example::new("rate-limit-third-party.yaml").upstream(8080, &third_party).start().await;

    let began = Instant::now();
    assert_eq!(envoy.load(11, 11, |_| Request::get("/")).await.status(200), 11);
    assert!(began.elapsed() > Duration::from_secs(1), "eleven calls went in one second");

    third_party.set(Reply::status(429).header("retry-after", "300"));
    assert_eq!(envoy.get("/").await.reason(), None);
    let tally = envoy.load(20, 4, |_| Request::get("/")).await;
    assert_eq!((tally.reason("rate_limited"), third_party.count()), (20, 12));
    let wait: u32 = tally.responses[0].header("retry-after").unwrap().parse().unwrap();
    assert!((200..=300).contains(&wait), "{wait}");
}
