//! One case for each row of the table in docs/hosts.md, which says where it works.

use seawall_hosts::{Message, Proxy};

pub struct Case {
    pub row: &'static str,
    /// The filter's own module. Hosts other than the control load the portable bundle.
    pub module: &'static str,
    pub configuration: &'static str,
    /// Run wherever the configuration is accepted.
    pub check: fn(&mut Proxy),
}

const fn case(row: &'static str, module: &'static str, check: fn(&mut Proxy), configuration: &'static str) -> Case {
    Case { row, module, configuration, check }
}

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("`canary`, with `baggage: false`", "canary", tags_by_request, r#"{"canary": {"baggage": false, "rules": [
        {"name": "a", "lane": "new", "match": {"path": {"prefix": "/a"}, "method": "PUT", "host": "shop.example"}},
        {"name": "b", "lane": "new", "match": {"header.x-tester": {"present": true}}},
        {"name": "c", "lane": "new", "match": [{"query.try": "1"}, {"cookie.try": "1"}]}]}}"#),
    case("`canary`", "canary", keeps_baggage, r#"{"canary": {"rules": [{"name": "all", "lane": "new"}]}}"#),
    case("`canary`, with a `schedule`", "canary", follows_the_clock, r#"{"canary": {"baggage": false, "rules": [
        {"name": "a", "lane": "new", "schedule": [{"at": "2030-01-01T00:01:00Z", "percent": 100}]}]}}"#),
    case("`canary`, with a `guard`", "canary", withdraws_a_lane, r#"{"canary": {"baggage": false, "rules": [
        {"name": "a", "lane": "new", "match": {"path": "/new"}, "guard": {}}]}}"#),
    case("`rate_limit`", "rate-limit", limits_each_user, RATE_LIMIT),
    case("`rate_limit`, with `max_wait`", "rate-limit", queues_for_an_allowance, r#"{"rate_limit": {"rules": [
        {"name": "a", "limit": 1, "per": "1s", "max_wait": "2s"}]}}"#),
    case("`rate_limit`, by `concurrency`", "rate-limit", caps_concurrency, r#"{"rate_limit": {"rules": [
        {"name": "a", "limit": 1, "algorithm": "concurrency"}]}}"#),
    case("`deadline`", "deadline", enforces_a_deadline, r#"{"deadline": {"rules": [{"name": "a", "timeout": "2s"}]}}"#),
    case("`idempotency`", "idempotency", runs_once, r#"{"idempotency": {"rules": [
        {"name": "a", "audience": "everyone", "store": "local", "compare_body": "length"}]}}"#),
    case("`degrade`", "degrade", serves_a_copy, r#"{"degrade": {"rules": [{"name": "a", "audience": "everyone"}]}}"#),
    case("`circuit_breaker`", "circuit-breaker", opens_and_closes, r#"{"circuit_breaker": {"rules": [
        {"name": "a", "consecutive_failures": 2, "open_for": "5s", "probes": 1}]}}"#),
    case("`load_shed`, with `max_queue: 0`", "load-shed", caps_concurrency, r#"{"load_shed": {"rules": [
        {"name": "a", "concurrency": 1, "max_queue": 0}]}}"#),
    case("`load_shed`", "load-shed", queues, r#"{"load_shed": {"rules": [{"name": "a", "concurrency": 1}]}}"#),
    case("`ip`", "canary", tags_by_address, r#"{"canary": {"baggage": false, "rules": [
        {"name": "a", "lane": "new", "match": {"ip": ["10.8.0.0/16", "2001:db8::1/128"]}}]}}"#),
    case("`route`, `cluster`, `direction`, `port`, `peer`, `claim`", "canary", tags_every_request, r#"{"canary": {
        "baggage": false, "rules": [{"name": "a", "lane": "new", "match": {"cluster": "shop"}}]}}"#),
    case("`fleet`", "canary", calls_etcd, r#"{"canary": {}, "fleet": {"etcd": {"cluster": "etcd", "prefix": "/a"}}}"#),
];

pub const RATE_LIMIT: &str =
    r#"{"rate_limit": {"rules": [{"name": "a", "key": "header.x-user", "limit": 3, "per": "1m"}]}}"#;

pub fn ok() -> Message {
    Message::response(200, "fine")
}

fn lane(proxy: &mut Proxy, request: Message) -> String {
    let call = proxy.send(request);
    proxy.respond(call, ok());
    proxy.upstream_got(call).unwrap().header("x-lane").unwrap().into()
}

fn tags_by_request(proxy: &mut Proxy) {
    // Twice on each worker: a worker that has read many headers fetches the next request's all at once.
    for _ in 0..4 {
        assert_eq!(lane(proxy, Message::request("PUT", "/x/../a/b?c")), "new");
        assert_eq!(lane(proxy, Message::request("PUT", "/a%3Fb")), "stable");
        assert_eq!(lane(proxy, Message::request("PUT", "/a").with(":authority", "other.example")), "stable");
        assert_eq!(lane(proxy, Message::get("/a").with("X-Lane", "new")), "stable");
        assert_eq!(lane(proxy, Message::get("/").with("X-Tester", "ada")), "new");
        assert_eq!(lane(proxy, Message::get("/?try=1")), "new");
        assert_eq!(lane(proxy, Message::get("/").with("Cookie", "a=b; try=1")), "new");
    }
}

fn keeps_baggage(proxy: &mut Proxy) {
    let call = proxy.send(Message::get("/").with("Baggage", "a=1,x-lane=forged,b=2"));
    assert_eq!(proxy.upstream_got(call).unwrap().header("baggage"), Some("x-lane=new,a=1,b=2"));
}

fn follows_the_clock(proxy: &mut Proxy) {
    assert_eq!(lane(proxy, Message::get("/")), "stable");
    proxy.advance(61_000);
    assert_eq!(lane(proxy, Message::get("/")), "new");
}

fn withdraws_a_lane(proxy: &mut Proxy) {
    assert_eq!(lane(proxy, Message::get("/new")), "new");
    for _ in 0..100 {
        proxy.advance(10);
        proxy.call(Message::get("/"), ok());
        let call = proxy.send(Message::get("/new"));
        proxy.fail_to_connect(call);
    }
    assert_eq!(lane(proxy, Message::get("/new")), "stable");
}

fn tags_by_address(proxy: &mut Proxy) {
    let lanes =
        ["10.8.3.4", "2001:db8::1", "10.9.3.4", "2001:db8::2"].map(|ip| lane(proxy, Message::get("/").from(ip)));
    assert_eq!(lanes, ["new", "new", "stable", "stable"]);
}

fn tags_every_request(proxy: &mut Proxy) {
    assert_eq!(lane(proxy, Message::get("/")), "new");
}

fn calls_etcd(proxy: &mut Proxy) {
    proxy.advance(1_000);
    assert!(proxy.grpc_calls().iter().any(|call| call.starts_with("etcdserverpb.")), "{:?}", proxy.grpc_calls());
}

/// How many of five requests pass.
pub fn passed(proxy: &mut Proxy, user: &str) -> usize {
    (0..5).filter(|_| proxy.call(Message::get("/").with("X-User", user), ok()).status() == 200).count()
}

fn limits_each_user(proxy: &mut Proxy) {
    assert_eq!((passed(proxy, "ada"), passed(proxy, "bob")), (3, 3));
    let refusal = proxy.call(Message::get("/").with("X-User", "ada"), ok());
    assert_eq!((refusal.status(), refusal.reason()), (429, Some("rate_limited")));
    assert_eq!(refusal.header("retry-after"), Some("20"));
    assert_eq!(proxy.metric("seawall.rate_limit.a.requests.outcome.rate_limited"), Some(5));
    proxy.advance(20_000);
    assert_eq!(passed(proxy, "ada"), 1);
}

fn queues_for_an_allowance(proxy: &mut Proxy) {
    let [_, second] = [(); 2].map(|()| proxy.send(Message::get("/")));
    assert!(proxy.upstream_got(second).is_none());
    proxy.advance(1_001);
    assert!(proxy.upstream_got(second).is_some());
}

fn enforces_a_deadline(proxy: &mut Proxy) {
    let call = proxy.send(Message::get("/").with("x-request-timeout-ms", "105"));
    assert_eq!(proxy.upstream_got(call).unwrap().header("x-request-timeout-ms"), Some("100"));
    proxy.advance(101);
    assert_eq!(proxy.response(call).unwrap().reason(), Some("deadline_exceeded"));
}

fn runs_once(proxy: &mut Proxy) {
    let request = || Message::request("POST", "/pay").with("Idempotency-Key", "order-1");
    proxy.call(request(), Message::response(201, "paid"));
    let again = proxy.call(request(), Message::response(201, "paid twice"));
    assert_eq!((again.status(), again.reason(), &*again.body), (201, Some("replayed"), &b"paid"[..]));
}

fn serves_a_copy(proxy: &mut Proxy) {
    proxy.call(Message::get("/"), ok());
    let copy = proxy.call(Message::get("/"), Message::response(500, "broken"));
    assert_eq!((copy.status(), copy.reason(), &*copy.body), (200, Some("stale"), &b"fine"[..]));
}

fn opens_and_closes(proxy: &mut Proxy) {
    // A slow failure counts only if the request is known to have ended.
    let slow = proxy.send(Message::get("/"));
    proxy.advance(1_500);
    proxy.respond(slow, Message::response(500, "broken"));
    let refused = proxy.send(Message::get("/"));
    proxy.fail_to_connect(refused);
    assert_eq!(proxy.call(Message::get("/"), ok()).reason(), Some("circuit_open"));
    proxy.advance(5_001);
    assert_eq!([(); 3].map(|()| proxy.call(Message::get("/"), ok()).status()), [200; 3]);
}

fn caps_concurrency(proxy: &mut Proxy) {
    let first = proxy.send(Message::get("/"));
    assert!(matches!(proxy.call(Message::get("/"), ok()).reason(), Some("overloaded" | "rate_limited")));
    proxy.fail_to_connect(first);
    assert_eq!([(); 3].map(|()| proxy.call(Message::get("/"), ok()).status()), [200; 3]);
}

fn queues(proxy: &mut Proxy) {
    let [first, second] = [(); 2].map(|()| proxy.send(Message::get("/")));
    assert!(proxy.upstream_got(second).is_none() && proxy.response(second).is_none());
    proxy.respond(first, ok());
    assert!(proxy.upstream_got(second).is_some());
    let third = proxy.send(Message::get("/"));
    proxy.advance(200);
    assert_eq!(proxy.response(third).unwrap().reason(), Some("queue_timeout"));
}
