//! `seawall top` over a live Envoy.

use seawall_harness::{Config, Port, Reply, Request, Upstream, eventually, seawall};

const SHOP: &str = "
canary:
  rules: [{ name: v2, lane: blue, match: { path: /blue } }]
rate_limit:
  rules: [{ name: search, match: { path: /search }, limit: 1, per: 24h }]
circuit_breaker:
  rules: [{ name: pay, match: { path: /pay }, consecutive_failures: 1, open_for: 1h }]
load_shed:
  rules: [{ name: all, concurrency: 7, max_queue_age: 60s }]";

#[tokio::test]
async fn it_shows_what_the_filters_are_doing() {
    let upstream = Upstream::with(|request| Reply::status(if request.path == "/pay" { 500 } else { 200 })).await;
    let config = Config::bundle(SHOP).bootstrap("stats_flush_interval: 0.2s");
    let envoy = config.upstream(&upstream).workers(2).start().await;
    let (admin, gone) = (envoy.admin().address().to_string(), Port::reserve());
    let traffic = async {
        loop {
            envoy.load(4, 1, |index| Request::get(["/", "/blue", "/search", "/pay"][index % 4])).await;
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    let watch = async {
        let wanted =
            ["rate_limited ", "circuit_open ", "OPEN", "/7  queue 0", "blue ", "stable ", "p99 ", "all (1 of 2)"];
        eventually("a view has it all", async || {
            let view = seawall(&["top", &admin, &gone.address().to_string(), "--once", "-i", "300ms"], "").await;
            assert_eq!(view.code, 1, "one Envoy is gone: {view:#?}");
            wanted.iter().all(|part| view.out.contains(part))
        })
        .await;
        eventually("a quarter of the responses are 5xx", async || {
            let view = seawall(&["top", &format!("http://{admin}/"), "--once", "--json", "-i", "300ms"], "").await;
            let total = view.json()["total"].take();
            let is_near = total["availability"].as_f64().is_some_and(|share| (0.65..0.85).contains(&share));
            view.code == 0 && is_near && total["p99_ms"].is_number()
        })
        .await;
    };
    tokio::select! { () = watch => {}, () = traffic => {} }

    let wrong_port = seawall(&["top", &envoy.address().to_string(), "--once", "-i", "100ms"], "").await;
    assert!(wrong_port.out.contains("give the admin port"), "{wrong_port:#?}");
}
