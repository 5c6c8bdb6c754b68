//! Configurations that between them use every filter and most fields.

use seawall_core::Duration;
use seawall_core::config::Node;
use seawall_sim::{Proxy, Request, Response};

use crate::{finish, ok};

pub const STATEFUL: [&str; 13] = [
    r#"{"canary": {"rules": [{"name": "a", "lane": "new", "percent": 50, "key": "path",
        "guard": {"min_requests": 5, "latency_ratio": 2, "latency_margin": "5ms", "withdraw_for": "2s"}}]}}"#,
    r#"{"rate_limit": {"rules": [{"name": "a", "key": {"first_of": ["header.x-user", ["ip", "path"]]},
        "limit": 5, "per": "1s", "burst": 8, "max_keys": 50}]}}"#,
    r#"{"rate_limit": {"rules": [{"name": "a", "algorithm": "sliding_window", "limit": 5, "per": "1s", "max_wait": "1s",
        "ratelimit_headers": "always"}, {"name": "b", "algorithm": "fixed_window", "limit": 9, "per": "1m", "cost": 2}]}}"#,
    r#"{"rate_limit": {"rules": [{"name": "a", "limit": 20, "per": "1s", "warm_up": "10s", "cold_factor": 3},
        {"name": "b", "algorithm": "leaky_bucket", "limit": 10, "per": "1s", "max_wait": "500ms"}]}}"#,
    r#"{"rate_limit": {"rules": [{"name": "a", "algorithm": "concurrency", "limit": 2, "key": "path"},
        {"name": "b", "obey_retry_after": "1m", "deny": {"ip": "10.0.0.0/8"}}]}}"#,
    r#"{"idempotency": {"rules": [{"name": "a", "audience": "everyone", "id": "path", "store": "local",
        "match": {"method": ["GET", "POST"]}, "compare_body": "length", "ttl": "1m", "max_keys": 20}]}}"#,
    r#"{"deadline": {"rules": [{"name": "a", "timeout": "200ms", "reserve": "5ms", "adaptive": {"multiplier": 2,
        "floor": "10ms"}, "retry_budget": {"percent": 20, "min_retries": 1, "window": "10s"}}]}}"#,
    r#"{"degrade": {"rules": [{"name": "a", "audience": "everyone", "max_stale": "1h", "max_keys": 20,
        "ignore_query": ["utm"], "max_body": "64KiB", "fallback": {"status": 200, "headers": {"a": "b"}, "body": "[]"}}]}}"#,
    r#"{"degrade": {"rules": [{"name": "a", "audience": "header.x-user", "fresh_for": "100ms",
        "stale_while_revalidate": "1s", "max_wait": "100ms", "slower_than": "300ms"}]}}"#,
    r#"{"circuit_breaker": {"rules": [{"name": "a", "key": "path", "failure_percent": 30, "min_requests": 3,
        "window": "10s", "open_for": "1s", "max_open_for": "8s", "probes": 2, "ramp_up": "2s"}]}}"#,
    r#"{"circuit_breaker": {"rules": [{"name": "a", "match": {"method": "POST"}, "throttle": {"multiplier": 2}},
        {"name": "b", "window_calls": 10, "min_requests": 4, "slow_after": "20ms", "slow_percent": 50}]}}"#,
    r#"{"load_shed": {"rules": [{"name": "a", "concurrency": 2, "max_queue_age": "100ms", "max_queue": 5,
        "key": "header.x-user", "priorities": {"critical": {"path": "/1"}}, "max_cpu_percent": 80}]}}"#,
    r#"{"load_shed": {"rules": [{"name": "a", "concurrency": "auto", "slot_timeout": "5s"}]}}"#,
];

const STATELESS: [&str; 2] = [
    r#"{"trust_forwarded_for": true, "max_memory": "1.5MiB", "ipv6_prefix": 48, "canary": {"header": "x-lane",
        "inherit_from": {"ip": ["10.0.0.0/8", "2001:db8::/32"]}, "rules": [{"name": "a", "mode": "shadow",
        "lanes": [{"lane": "b", "weight": 2}, {"lane": "c"}], "anonymous": {"cookie": "id", "max_age": "24h"},
        "schedule": [{"at": "2023-11-14T22:00:00Z", "percent": 2.5, "over": "1h"}]}]}}"#,
    r#"{"canary": {"rules": [{"name": "a", "lane": "b", "match": [{"path": {"prefix": "/a"}, "host": {"glob": "*.b"}},
        {"cookie.a": {"regex": "a+[0-9]"}, "query.b": {"not": {"present": true}}, "port": 80, "claim.sub": ["a", 7]},
        {"header.a": {"version": {"min": "1.2.3-rc.1"}}, "header.b": {"number": {"above": -2.5, "max": 9}}}]}]}}"#,
];

pub const SWITCHABLE: &str = r#"{"fleet": {"etcd": {"cluster": "etcd", "prefix": "/shop"}}, "plans": {"sale": {"degrade.a": {"always": true}}},
        "degrade": {"rules": [{"name": "a", "audience": "everyone", "under_pressure": ["circuit_breaker.a"]}]},
        "rate_limit": {"rules": [{"name": "a", "limit": 5, "per": "1s"}]},
        "circuit_breaker": {"rules": [{"name": "a", "failures": {"statuses": [500], "grpc_statuses": [14]}}]}}"#;

pub fn all() -> impl Iterator<Item = &'static str> {
    STATEFUL.into_iter().chain(STATELESS).chain([SWITCHABLE]).inspect(|document| _ = crate::start(document))
}

/// A configuration is refused in one short line, or it serves requests.
pub fn load(input: &[u8]) {
    match Node::parse(input).and_then(|document| Proxy::from_document(seawall_all::FILTERS, &document, 1, 0)) {
        Ok(proxy) => serve(&proxy),
        Err(error) => {
            let line = error.to_string();
            assert!(!line.contains(['\n', '\r', '\0']) && line.len() < 4_096, "{line:?}");
        }
    }
}

pub fn serve(proxy: &Proxy) {
    let calls = ["/a", "/a", "/1"].map(|path| proxy.send(Request::get(path).header("x-user", "ada")));
    for (call, response) in calls.iter().zip([ok(), Response::new(500), Response::timeout()]) {
        finish(proxy, call, response, Duration::from_millis(50));
    }
}
