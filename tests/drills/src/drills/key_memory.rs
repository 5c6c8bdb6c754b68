//! What a limiter's keys cost in Envoy's memory, up to its bound and beyond.

use std::ops::Range;

use seawall_harness::{Config, Envoy, Request, Table};

const BATCH: usize = 5_000;

/// From how many keys it may hold.
type Limiter = fn(usize) -> Config;

pub async fn run() {
    println!("Each user sends one request, and no record expires. Heap is counted from the same limiter with room");
    println!("for one key, so it includes set-up. Resident memory is counted from before the first new user.\n");

    let mut table =
        Table::new(["", "Keys", "Heap, bytes a key", "Resident, bytes a key", "Heap after half as many again"]);
    let cases: [(_, Limiter, _); 3] = [
        ("Envoy's local_ratelimit", local_ratelimit, 100_000),
        ("Seawall", seawall, 100_000),
        ("Seawall", seawall, 1_000_000),
    ];
    for (name, config, keys) in cases {
        let bare_heap = start(config(1)).await.heap_bytes().await;
        let envoy = start(config(keys)).await;
        let bare_resident = envoy.resident_bytes();
        let per_key = |bytes: u64, bare: u64| format!("{:.0}", (bytes as f64 - bare as f64) / keys as f64);

        visit(&envoy, 0..keys).await;
        let (heap, resident) = (envoy.heap_bytes().await, envoy.resident_bytes());
        visit(&envoy, keys..keys * 3 / 2).await;
        let later = per_key(envoy.heap_bytes().await, bare_heap);
        table.row([name.into(), keys.to_string(), per_key(heap, bare_heap), per_key(resident, bare_resident), later]);
    }
    println!("{table}");
}

async fn start(config: Config) -> Envoy {
    let route = "{ match: { prefix: / }, direct_response: { status: 200 } }";
    let envoy = config.route(route).workers(2).without_access_log().start().await;
    // Lets buffers and compiled code settle.
    envoy.load(4 * BATCH, 8, |_| user(0)).await;
    envoy
}

async fn visit(envoy: &Envoy, ids: Range<usize>) {
    for first in ids.step_by(BATCH) {
        assert_eq!(envoy.load(BATCH, 8, |n| user(first + n)).await.status(200), BATCH);
    }
}

fn user(id: usize) -> Request {
    Request::get("/").header("x-user-id", format!("user-{id}"))
}

fn seawall(keys: usize) -> Config {
    let rule = format!("name: user, key: header.x-user-id, limit: 1, per: 1d, burst: 100000, max_keys: {keys}");
    Config::modules(&format!("rate_limit: {{ rules: [{{ {rule} }}] }}"))
}

fn local_ratelimit(keys: usize) -> Config {
    Config::plain().filter_before(&format!(
        r#"
        name: local_ratelimit
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
          stat_prefix: per_user
          filter_enabled: {{ default_value: {{ numerator: 100 }} }}
          filter_enforced: {{ default_value: {{ numerator: 100 }} }}
          token_bucket: &bucket {{ max_tokens: 100000, tokens_per_fill: 1, fill_interval: 86400s }}
          always_consume_default_token_bucket: false
          max_dynamic_descriptors: {keys}
          rate_limits: [{{ actions: [{{ request_headers: {{ header_name: x-user-id, descriptor_key: user }} }}] }}]
          descriptors: [{{ entries: [{{ key: user }}], token_bucket: *bucket }}]"#
    ))
}
