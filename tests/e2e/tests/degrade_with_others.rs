//! The degrade filter among other filters: Envoy's CORS and compression, and Seawall's own.

use seawall_harness::{Client, Config, Example, Gate, Reply, Request, Response, Upstream, eventually};

const SHOP: &str = "https://shop.example";

fn from(origin: &str, path: &str) -> Request {
    Request::get(path).header("origin", origin)
}

/// Every value, because a browser refuses more than one.
fn allowed_origins(response: &Response) -> Vec<&str> {
    response.headers.get_all("access-control-allow-origin").iter().map(|value| value.to_str().unwrap()).collect()
}

fn failures() -> [Reply; 4] {
    [Reply::status(503), Reply::status(500).body("oops"), Reply::status(502).chunk("oo").chunk("ps"), Reply::reset()]
}

#[tokio::test]
async fn the_example_keeps_a_browser_served() {
    let upstream = Upstream::start(Reply::ok().body("page")).await;
    let envoy = Example::new("degrade.yaml").replace("10s", "1h").upstream(8080, &upstream).start().await;
    let cart = |session| from(SHOP, "/cart").header("cookie", format!("session={session}"));
    for request in [from(SHOP, "/catalog/1?utm_source=a"), from("https://evil.example", "/catalog/1"), cart("ada")] {
        envoy.send(request).await;
    }
    envoy.send(from(SHOP, "/")).await;
    let fresh = envoy.send(from(SHOP, "/")).await;
    assert_eq!((fresh.reason(), allowed_origins(&fresh), upstream.count()), (Some("stale"), vec![SHOP], 4));

    upstream.set(Reply::status(503));
    for path in ["/catalog/1", "/catalog/2"] {
        // A grant is noted just after its response has gone.
        eventually("the grant is known", async || !allowed_origins(&envoy.send(from(SHOP, path)).await).is_empty())
            .await;
    }
    for failure in failures() {
        upstream.set(failure);
        for (path, body) in [("/catalog/1?fbclid=7", "page"), ("/catalog/2", r#"{"items":[]}"#)] {
            let response = envoy.send(from(SHOP, path)).await;
            assert_eq!((response.status, &*response.text(), allowed_origins(&response)), (200, body, vec![SHOP]));
            assert_eq!(response.header("access-control-allow-credentials"), Some("true"));
            let stranger = envoy.send(from("https://evil.example", path)).await;
            assert_eq!((&*stranger.text(), allowed_origins(&stranger)), (body, vec![]));
        }
        assert_eq!(envoy.send(cart("ada")).await.text(), "page");
        assert!(envoy.send(cart("bob")).await.status >= 500);
    }
    upstream.set(Reply::hang());
    let slow = envoy.send(from(SHOP, "/recommendations")).await;
    assert_eq!((&*slow.text(), allowed_origins(&slow)), ("[]", vec![SHOP]));
}

const WITH_BREAKER: &str = "
degrade:
  rules:
    - { name: all, audience: everyone }
circuit_breaker:
  rules:
    - { name: guarded, match: { path: { prefix: /guarded } }, consecutive_failures: 3, open_for: 1h }
";

const CORS_BY_ROUTE: &str = "response_headers_to_add: [{ header: { key: access-control-allow-origin, value: '*' } }]";

const GZIP: &str = "
name: gzip
typed_config:
  '@type': type.googleapis.com/envoy.extensions.filters.http.compressor.v3.Compressor
  compressor_library:
    name: gzip
    typed_config: { '@type': type.googleapis.com/envoy.extensions.compression.gzip.compressor.v3.Gzip }";

#[tokio::test]
async fn the_bundle_and_two_modules_answer_alike() {
    let upstream = Upstream::start(Reply::ok()).await;
    let set_up = |config: Config| config.upstream(&upstream).virtual_host(CORS_BY_ROUTE).filter_before(GZIP);
    let envoy = set_up(Config::bundle(WITH_BREAKER)).listener(set_up(Config::modules(WITH_BREAKER))).start().await;
    for client in [envoy.listener(0), envoy.listener(1)] {
        earlier_filters_and_the_route_still_apply(client, &upstream).await;
        an_open_breaker_gives_one_whole_copy(client, &upstream).await;
    }
}

async fn earlier_filters_and_the_route_still_apply(client: &Client, upstream: &Upstream) {
    let page = "a page ".repeat(100);
    upstream.set(Reply::ok().header("content-type", "text/html").body(page.clone()));
    client.get("/page").await;
    for failure in failures() {
        upstream.set(failure);
        let response = client.send(from(SHOP, "/page")).await;
        assert_eq!((response.text(), allowed_origins(&response)), (page.clone(), vec!["*"]));
    }
    let zipped = client.send(Request::get("/page").header("accept-encoding", "gzip")).await;
    assert_eq!((zipped.reason(), zipped.header("content-encoding")), (Some("stale"), Some("gzip")));
}

async fn an_open_breaker_gives_one_whole_copy(client: &Client, upstream: &Upstream) {
    upstream.set(Reply::ok().body("the whole page"));
    client.get("/guarded").await;
    upstream.set(Reply::status(500).body("oops"));
    // The breaker counts the failures that the copy hides.
    let calls = upstream.count();
    eventually("the breaker opens", async || {
        let before = upstream.count();
        assert_eq!(client.get("/guarded").await.text(), "the whole page");
        upstream.count() == before
    })
    .await;
    assert!(upstream.count() >= calls + 3);

    let wire = client.raw(b"GET /guarded HTTP/1.1\r\nhost: example.test\r\nconnection: close\r\n\r\n").await;
    assert!(wire.starts_with("HTTP/1.1 200") && wire.ends_with("\r\n\r\nthe whole page"), "{wire}");
    assert_eq!((wire.matches("HTTP/1.1").count(), wire.matches("x-seawall-reason").count()), (1, 1), "{wire}");
    assert!(wire.contains("x-seawall-reason: stale") && !wire.contains("retry-after"), "{wire}");
    assert_eq!(allowed_origins(&client.send(from(SHOP, "/guarded")).await), ["*"]);
    assert_eq!(client.get("/guarded/unseen").await.reason(), Some("circuit_open"));
}

const UNDER_STRAIN: &str = "
rate_limit:
  rules:
    - { name: once, match: { path: /limited }, limit: 1, per: 24h }
degrade:
  rules:
    - { name: limited, match: { path: /limited }, audience: everyone, triggers: [rate_limited] }
    - { name: shed, match: { path: /shed }, audience: everyone }
    - { name: share, match: { path: /share }, audience: everyone, percent: 50, max_stale: 0s, fallback: {} }
    - { name: news, match: { path: /news }, audience: everyone, fresh_for: 1ms, stale_while_revalidate: 1h, max_wait: 1h }
    - { name: tips, match: { path: /tips }, audience: everyone, under_pressure: [circuit_breaker.checkout] }
circuit_breaker:
  rules:
    - { name: checkout, match: { path: /checkout }, consecutive_failures: 1, open_for: 1h }
load_shed:
  rules:
    - { name: shed, match: { path: /shed, header.x-shed: { present: true } }, refuse_percent: 100 }
";

#[tokio::test]
async fn the_bundle_spares_an_upstream_under_strain() {
    let upstream = Upstream::start(Reply::ok().body("old")).await;
    let envoy = Config::bundle(UNDER_STRAIN).upstream(&upstream).start().await;
    for path in ["/limited", "/shed", "/news", "/tips", "/tips"] {
        assert_eq!(envoy.get(path).await.reason(), None, "{path}");
    }
    let spared = envoy.load(100, 4, |_| Request::get("/share")).await.reason("fallback");
    assert!((20..80).contains(&spared), "{spared}");

    upstream.set(Reply::status(500));
    envoy.get("/checkout").await;
    let (gate, calls) = (Gate::new(), upstream.count());
    upstream.set(Reply::ok().body("new").after(&gate));
    let revalidating = envoy.spawn(Request::get("/news"));
    upstream.wait_for_count(calls + 1).await;
    for path in ["/limited", "/shed", "/news", "/tips"] {
        let response = envoy.send(Request::get(path).header("x-shed", "1")).await;
        assert_eq!((response.reason(), &*response.text()), (Some("stale"), "old"), "{path}");
    }
    gate.open();
    assert_eq!((&*revalidating.response().await.text(), upstream.count()), ("new", calls + 1));
}
