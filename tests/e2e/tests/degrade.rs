//! Stored copies and fallbacks in real Envoy.

use std::time::Duration;

use seawall_harness::{Config, Envoy, Gate, Reply, Request, Response, Upstream, eventually};

const RULES: &str = r#"
degrade:
  rules:
    - { name: mine, match: { path: { prefix: /mine } }, audience: header.x-user, refresh_every: 0s }
    - { name: small, match: { path: { prefix: /small } }, audience: everyone, max_storage: 256KiB, max_body: 4KiB }
    - { name: slow, match: { path: /slow }, audience: everyone, slower_than: 2s }
    - { name: fresh, match: { path: { prefix: /fresh } }, audience: everyone, fresh_for: 1h, max_wait: 1h }
    - { name: switch, match: { path: /off }, audience: everyone, always: true, fallback: { body: resting } }
    - name: search
      match: { path: /search, method: POST }
      audience: everyone
      fallback: { status: 200, headers: { content-type: application/json }, body: '{"items":[]}' }
    - { name: all, audience: everyone, refresh_every: 0s }
"#;

/// Not UTF-8, and longer than one read of a socket.
fn page() -> Vec<u8> {
    (0..100_000u32).map(|index| (index % 251) as u8).collect()
}

/// A copy is stored before its last byte goes to the caller, so it is there when this returns.
async fn warm(envoy: &Envoy, upstream: &Upstream, request: Request, reply: Reply) {
    upstream.set(reply);
    assert_eq!(envoy.send(request).await.reason(), None);
}

#[track_caller]
fn assert_stale(response: &Response, body: impl AsRef<[u8]>) {
    assert_eq!((response.status, response.reason()), (200, Some("stale")));
    assert!(response.body == body.as_ref(), "another body, of {} bytes", response.body.len());
}

#[tokio::test]
async fn one_module_rides_out_failures() {
    let upstream = Upstream::start(Reply::ok()).await;
    let impatient = "{ match: { prefix: /, headers: [{ name: x-hurry, present_match: true }] }, \
                       route: { cluster: upstream, timeout: 0.2s } }";
    let envoy = Config::modules(RULES).upstream(&upstream).route(impatient).start().await;

    every_failure_gets_the_stored_bytes(&envoy, &upstream).await;
    only_a_whole_good_response_replaces_a_copy(&envoy, &upstream).await;
    a_copy_reaches_only_those_it_suits(&envoy, &upstream).await;
    the_owners_directives_decide(&envoy, &upstream).await;
    a_crawl_does_not_evict_a_hot_page(&envoy, &upstream).await;
    callers_never_get_each_others_pages(&envoy, &upstream).await;
    a_write_voids_the_copy(&envoy, &upstream).await;
    the_fallback_comes_second(&envoy, &upstream).await;
    a_slow_upstream_is_not_waited_for(&envoy, &upstream).await;
    many_callers_share_one_call(&envoy, &upstream).await;
    bodies_stream_through(&envoy, &upstream).await;
    assert_eq!(envoy.stat("seawall.host_errors").await, 0);
}

async fn every_failure_gets_the_stored_bytes(envoy: &Envoy, upstream: &Upstream) {
    let good = Reply::ok().header("content-type", "image/png").header("x-odd", b"\xC0\xA7").header("etag", "\"1\"");
    warm(envoy, upstream, Request::get("/page"), good.body(page())).await;
    let failures = [Reply::status(503), Reply::status(500).header("retry-after", "9").body("oops"), Reply::reset()];
    for failure in failures {
        upstream.set(failure);
        for client in [envoy.listener(0).clone(), envoy.http2()] {
            let response = client.get("/page").await;
            assert_stale(&response, page());
            assert_eq!((response.header("content-type"), response.header("retry-after")), (Some("image/png"), None));
            assert_eq!(response.headers["x-odd"].as_bytes(), b"\xC0\xA7");
            assert!(response.header("age").is_some());
            assert!(response.header("cache-status").unwrap().starts_with("seawall; fwd=stale"));

            let head = client.send(Request::new("HEAD", "/page")).await;
            assert_stale(&head, "");
            assert_eq!(head.header("content-length"), Some("100000"));
            let unchanged = client.send(Request::get("/page").header("if-none-match", "\"1\"")).await;
            assert_eq!((unchanged.status, unchanged.body.len()), (304, 0));
        }
    }
    upstream.set(Reply::hang());
    assert_stale(&envoy.send(Request::get("/page").header("x-hurry", "1")).await, page());
    upstream.stop().await;
    assert_stale(&envoy.get("/page").await, page());
    assert_eq!(envoy.get("/never-seen").await.status, 503);
    upstream.restart().await;
    upstream.set(Reply::status(404).body("no such page"));
    assert_eq!(envoy.get("/page").await.text(), "no such page");
    for cause in ["status", "reset", "timeout"] {
        assert!(envoy.stat(&format!("seawall.degrade.all.answered.cause.{cause}")).await > 0, "{cause}");
    }
}

async fn only_a_whole_good_response_replaces_a_copy(envoy: &Envoy, upstream: &Upstream) {
    warm(envoy, upstream, Request::get("/kept"), Reply::ok().chunk("go").chunk("od")).await;
    let unfit = [
        Reply::status(400).body("bad"),
        Reply::status(206).header("content-range", "bytes 0-1/4").body("ba"),
        Reply::status(304),
        Reply::ok().chunk("ba").cut_off(),
        Reply::ok().chunk("bad").trailer("x-checksum", "1"),
        Reply::ok().header("x-seawall-reason", "fallback").body("bad"),
    ];
    for reply in unfit {
        upstream.set(reply);
        let _ = envoy.http2().try_send(Request::get("/kept")).await;
        upstream.set(Reply::status(503));
        assert_stale(&envoy.get("/kept").await, "good");
    }
    warm(envoy, upstream, Request::get("/kept"), Reply::ok().body("better")).await;
    upstream.set(Reply::status(503));
    assert_stale(&envoy.get("/kept").await, "better");
}

async fn a_copy_reaches_only_those_it_suits(envoy: &Envoy, upstream: &Upstream) {
    let gzip = || Request::get("/zipped").header("accept-encoding", "gzip, br");
    warm(envoy, upstream, gzip(), Reply::ok().header("content-encoding", "gzip").body("zipped")).await;
    warm(envoy, upstream, Request::get("/any"), Reply::ok().header("vary", "*").body("one")).await;
    warm(envoy, upstream, Request::get("/host").header("host", "a.test"), Reply::ok().body("a")).await;
    let with_cookie = Reply::ok().header("set-cookie", "id=ada").body("hello");
    warm(envoy, upstream, Request::get("/cookie"), with_cookie).await;
    warm(envoy, upstream, Request::get("/account").header("cookie", "id=ada"), Reply::ok().body("ada's")).await;

    upstream.set(Reply::status(503));
    assert_stale(&envoy.send(gzip()).await, "zipped");
    assert_stale(&envoy.send(Request::get("/host").header("host", "a.test")).await, "a");
    assert_eq!(envoy.send(Request::get("/host").header("host", "b.test")).await.status, 503);
    let response = envoy.get("/cookie").await;
    assert_stale(&response, "hello");
    assert_eq!(response.header("set-cookie"), None);
    for path in ["/zipped", "/any", "/account"] {
        assert_eq!(envoy.get(path).await.status, 503, "{path}");
    }
    assert_eq!(envoy.stat("seawall.degrade.all.not_stored.reason.credentials").await, 1);
}

async fn the_owners_directives_decide(envoy: &Envoy, upstream: &Upstream) {
    let cases = [
        ("no-store", false),
        ("private", false),
        ("max-age=0, must-revalidate", false),
        ("max-age=0, stale-if-error=0", false),
        ("max-age=0, stale-if-error=600", true),
        ("public", true),
    ];
    for (index, (directives, is_served)) in cases.into_iter().enumerate() {
        let mut request = Request::get(&format!("/directives/{index}"));
        if directives == "public" {
            request = request.header("authorization", "Bearer ada");
        }
        warm(envoy, upstream, request.clone(), Reply::ok().header("cache-control", directives).body("page")).await;
        upstream.set(Reply::status(503));
        assert_eq!(envoy.send(request).await.reason() == Some("stale"), is_served, "{directives}");
    }

    let speaking = |language| Request::get("/language").header("accept-language", language);
    warm(envoy, upstream, speaking("fr"), Reply::ok().header("vary", "Accept-Language").body("bonjour")).await;
    upstream.set(Reply::status(503));
    assert_stale(&envoy.send(speaking("fr")).await, "bonjour");
    assert_eq!(envoy.send(speaking("de")).await.status, 503);
}

async fn a_crawl_does_not_evict_a_hot_page(envoy: &Envoy, upstream: &Upstream) {
    let body = "x".repeat(2_000);
    upstream.set(Reply::ok().body(body.clone()));
    envoy.load(20, 1, |_| Request::get("/small/hot")).await;
    let crawl = |index| Request::get(&format!("/small/{index}"));
    envoy.load(500, 4, crawl).await;
    upstream.set(Reply::status(503));
    assert_stale(&envoy.get("/small/hot").await, body);
    assert!(envoy.load(500, 4, crawl).await.reason("stale") < 128);
}

async fn callers_never_get_each_others_pages(envoy: &Envoy, upstream: &Upstream) {
    let page_of = |user: usize| format!("user {user};").repeat(1 + user);
    let request = |index: usize| Request::get("/mine").header("x-user", (index % 50).to_string());
    // Two in three fail, so reads race with writes that change a copy's size, on four workers.
    upstream.set_with(move |request| match request.index % 3 {
        0 => Reply::ok().body(page_of(request.header("x-user").unwrap().parse().unwrap()) + &" ".repeat(request.index)),
        _ => Reply::status(503),
    });
    let tally = envoy.load(1000, 16, request).await;
    assert!(tally.reason("stale") > 300, "{tally:?}");
    for (index, response) in tally.responses.iter().enumerate().filter(|(_, response)| response.status == 200) {
        assert_eq!(response.text().trim_end(), page_of(index % 50));
    }
    upstream.set(Reply::status(503));
    assert_eq!(envoy.get("/mine").await.status, 503);
    assert_eq!(envoy.send(request(1).header("x-user", "2")).await.status, 503);
}

async fn a_write_voids_the_copy(envoy: &Envoy, upstream: &Upstream) {
    warm(envoy, upstream, Request::get("/doc"), Reply::ok().body("old")).await;
    upstream.set(Reply::status(503));
    assert_eq!(envoy.send(Request::new("PUT", "/doc").body("new")).await.status, 503);
    assert_stale(&envoy.get("/doc").await, "old");
    warm(envoy, upstream, Request::new("PUT", "/doc").body("new"), Reply::status(204)).await;
    upstream.set(Reply::status(503));
    assert_eq!(envoy.get("/doc").await.status, 503);
}

async fn the_fallback_comes_second(envoy: &Envoy, upstream: &Upstream) {
    upstream.set(Reply::status(502).body("down"));
    let response = envoy.send(Request::post("/search").body("shoes")).await;
    assert_eq!((response.status, response.reason(), &*response.text()), (200, Some("fallback"), r#"{"items":[]}"#));
    assert_eq!(response.header("content-type"), Some("application/json"));

    upstream.set(Reply::grpc_trailers_only(14));
    let response = envoy.send(Request::grpc("/search", "shoes")).await;
    assert_eq!((response.grpc_status(), response.reason()), (Some(14), None));

    let calls = upstream.count();
    assert_eq!(envoy.get("/off").await.text(), "resting");
    assert_eq!(upstream.count(), calls);
    assert_eq!(envoy.wait_for_access("/off").await["details"], "seawall_fallback{degrade.switch}");
}

async fn a_slow_upstream_is_not_waited_for(envoy: &Envoy, upstream: &Upstream) {
    warm(envoy, upstream, Request::get("/slow"), Reply::ok().body("quick")).await;
    upstream.set(Reply::hang());
    assert_stale(&envoy.get("/slow").await, "quick");
    assert_eq!(envoy.stat("seawall.degrade.slow.answered.cause.slow").await, 1);
    upstream.wait_for_in_flight(0).await;
}

async fn many_callers_share_one_call(envoy: &Envoy, upstream: &Upstream) {
    let (gate, calls) = (Gate::new(), upstream.count());
    upstream.set(Reply::ok().body("shared").after(&gate));
    let active =
        async || envoy.stats("downstream_rq_active").await.into_iter().filter(|(name, _)| !name.contains("admin"));
    let callers: Vec<_> = (0..40).map(|_| envoy.spawn(Request::get("/fresh"))).collect();
    eventually("all have come", async || active().await.any(|(_, count)| count >= 40)).await;
    gate.open();
    for caller in callers {
        assert_eq!(caller.response().await.text(), "shared");
    }
    assert_eq!(envoy.get("/fresh").await.text(), "shared");
    assert_eq!(upstream.count(), calls + 1);
}

async fn bodies_stream_through(envoy: &Envoy, upstream: &Upstream) {
    let large: Vec<u8> = page().repeat(40);
    upstream.set(Reply::ok().chunk(large.clone()).pause(Duration::from_millis(1)));
    assert!(envoy.get("/large").await.body == large);
    assert_eq!(envoy.stat("seawall.degrade.all.not_stored.reason.too_large").await, 1);

    let gate = Gate::new();
    upstream.set(Reply::ok().chunk("first").wait(&gate).chunk("second"));
    let mut streaming = envoy.open(Request::get("/streamed")).await;
    assert_eq!(streaming.chunk().await.unwrap(), "first");
    gate.open();
    while streaming.chunk().await.is_some() {}
    upstream.set(Reply::status(503));
    assert_stale(&envoy.get("/streamed").await, "firstsecond");
}
