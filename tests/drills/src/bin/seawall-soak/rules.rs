//! The documents that are pushed. Tables and storage are small, so that they fill early.

pub const SLOTS: usize = 6;
pub const FALLBACK: &str = "nothing today";
pub const BROKEN: &str = "load_shed: { rules: [{ name: work, concurrency: plenty }] }";

fn uploads() -> String {
    format!("{{ name: uploads, match: {{ path: {{ prefix: /upload }} }}, algorithm: concurrency, limit: {SLOTS} }}")
}

/// The slots never lapse, so one that leaks at any time is still missing at the end.
fn pool(name: &str, queue: &str) -> String {
    format!(
        "{{ name: {name}, match: {{ path: {{ prefix: /{name} }} }}, concurrency: {SLOTS}, slot_timeout: 30d, {queue} }}"
    )
}

/// The rules that lend slots, with no queue and nothing else in the way.
pub fn slots_alone() -> String {
    let (work, streams) = (pool("work", "max_queue: 0"), pool("streams", "max_queue: 0"));
    format!(
        "{{ max_memory: 2MiB, rate_limit: {{ rules: [{}] }}, load_shed: {{ rules: [{work}, {streams}] }} }}",
        uploads()
    )
}

/// Each version changes some numbers. Some rules get a new name, and so new state.
pub fn document(version: u64) -> String {
    let work =
        pool("work", "max_queue: 12, queued_since: header.x-request-start, priorities: { low: { method: HEAD } }");
    let text = r#"
        max_memory: 2MiB
        canary:
          rules:
            - { name: staff, lane: canary, match: { cookie.staff: { glob: "y*" } } }
            - name: release
              lane: canary
              percent: $PERCENT
              key: header.x-user-id
              anonymous: { cookie: visitor }
              guard: { withdraw_for: 10s }
        rate_limit:
          rules:
            - $UPLOADS
            - { name: user, match: &calls { path: { not: { prefix: /streams } } }, key: header.x-user-id, limit: 5, per: 1s,
                max_keys: 500, ratelimit_headers: always }
            - { name: $PASSING, match: *calls, key: query.q, algorithm: sliding_window, limit: $PERCENT, per: 1m, max_keys: 500 }
            - { name: pace, match: { path: { prefix: /rpc } }, algorithm: leaky_bucket, limit: 50, per: 1s, max_wait: 300ms }
        deadline:
          rules:
            - { name: calls, match: *calls, timeout: 1s, reserve: 10ms, adaptive: { floor: 500ms }, retry_budget: {} }
        idempotency:
          rules:
            - { name: writes, match: { path: { prefix: /work } }, audience: header.x-user-id, store: local, compare_body: length,
                ttl: 10s, max_keys: 500, max_storage: 256KiB }
        degrade:
          rules:
            - name: catalog
              match: { path: { prefix: /catalog } }
              audience: everyone
              fresh_for: 500ms
              stale_while_revalidate: 1s
              slower_than: 400ms
              max_keys: 500
              max_storage: 512KiB
              fallback: { status: 200, body: $FALLBACK }
            - { name: $PASSING, match: { path: { prefix: /work } }, audience: header.x-user-id, max_keys: 500, max_storage: 256KiB }
        circuit_breaker:
          rules:
            - { name: $PASSING, match: { path: { prefix: /work } }, key: header.x-user-id, consecutive_failures: 2, open_for: 1s,
                max_keys: 200 }
            - { name: all, window: 2s, min_requests: 10, open_for: 500ms }
        load_shed:
          rules:
            - $WORK
            - $STREAMS
            - { name: rest, key: header.x-user-id, max_cpu_percent: 90 }"#;
    let values = [
        ("$PERCENT", (10 + version % 7 * 10).to_string()),
        ("$PASSING", format!("passing-{}", version / 4 % 3)),
        ("$FALLBACK", FALLBACK.into()),
        ("$UPLOADS", uploads()),
        ("$WORK", work),
        ("$STREAMS", pool("streams", "max_queue_age: 10m")),
    ];
    values.iter().fold(text.into(), |text: String, (name, value)| text.replace(name, value))
}
