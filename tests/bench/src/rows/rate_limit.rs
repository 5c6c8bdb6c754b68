//! The rate limiter as its keys, rules and lists grow, and its other algorithms.

use std::net::Ipv4Addr;

use seawall_harness::{Config, Plugin};

use crate::row::Row;
use crate::workload::{MINIMAL, Workload};

const AMPLE: &str = r#""key": "header.x-user-id", "limit": 1000000, "per": "1s""#;
/// So slow to refill that no key's record expires.
const LASTING: &str = r#""key": "header.x-user-id", "limit": 1, "per": "1d", "burst": 1000000000"#;

/// Every row gets the same requests, and finds so many keys in the header that it reads.
const MANY_USERS: Workload = Workload {
    name: "minimal request, a million users",
    request: |n| {
        let (many, most) = (n % 100_000, n % 1_000_000);
        format!("GET / HTTP/1.1\r\nhost: shop.test\r\nx-a: 000000\r\nx-b: {many:06}\r\nx-c: {most:06}\r\n\r\n")
    },
    ..MINIMAL
};

pub fn rows() -> Vec<Row> {
    let keys = |name, header, keys: u64| {
        let fields = format!(r#"{}, "max_keys": {}"#, LASTING.replace("x-user-id", header), keys.max(100_000));
        row(name, rule("user", &fields)).under(&[MANY_USERS]).warmed_by(keys)
    };
    let on_path =
        |path: &str| rule(&path.replace('/', ""), &format!(r#"{AMPLE}, "match": {{"path": {{"prefix": "{path}"}}}}"#));
    let with = |name, fields: &str| row(name, rule("user", &format!("{AMPLE}, {fields}")));
    let paths: Vec<_> = (1..1000).map(|n| on_path(&format!("/service{n}"))).chain([on_path("/api")]).collect();
    let without_lanes = format!(r#"{{"rate_limit": {{"separate_lanes": [], "rules": [{}]}}}}"#, rule("user", AMPLE));
    vec![
        keys("rate-limit, 1 key", "x-a", 1),
        keys("rate-limit, 100,000 keys", "x-b", 100_000),
        keys("rate-limit, a million keys", "x-c", 1_000_000),
        row("rate-limit, 1 rule on a path", on_path("/api")),
        row("rate-limit, 1,000 rules on paths", paths.join(",")),
        with("rate-limit, lists of 1", &lists(1)),
        with("rate-limit, lists of 100,000", &lists(100_000)),
        with("rate-limit, sliding window", r#""algorithm": "sliding_window""#),
        with("rate-limit, RateLimit fields always", r#""ratelimit_headers": "always""#),
        row("rate-limit, concurrency", rule("user", r#""algorithm": "concurrency", "limit": 1000"#)),
        Row::new("rate-limit, no separate lanes", move || config(&without_lanes)).under(&[MINIMAL]),
        row("rate-limit, refusing", rule("all", r#""limit": 1, "per": "1d""#)).answering(429),
    ]
}

fn rule(name: &str, fields: &str) -> String {
    format!(r#"{{"name": "{name}", {fields}}}"#)
}

fn row(name: &str, rules: String) -> Row {
    Row::new(name, move || config(&format!(r#"{{"rate_limit": {{"rules": [{rules}]}}}}"#))).under(&[MINIMAL])
}

fn config(document: &str) -> Config {
    Config::plain().plugin(Plugin::file("dist/rate-limit.wasm", document).json())
}

/// An allow list of ids and a deny list of ranges, on neither of which the caller is.
fn lists(length: u32) -> String {
    let ids: Vec<_> = (0..length).map(|n| format!("friend-{n}")).collect();
    let ranges: Vec<_> = (0..length).map(|n| format!("{}/28", Ipv4Addr::from((10 << 24) + n * 32))).collect();
    format!(r#""allow": {{"header.x-user-id": {ids:?}}}, "deny": {{"ip": {ranges:?}}}"#)
}
