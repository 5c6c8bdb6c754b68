//! The configuration under test. Its limits are low, so that they bind often.

use seawall_core::Duration;
use serde_json::{Value, json};

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub const USER_RATE: u64 = 4;
pub const USER_BURST: u64 = 3;
pub const WINDOW_LIMIT: usize = 30;
pub const PACE: u64 = 20;
pub const UPLOADS: usize = 3;
pub const TIMEOUT_MS: u64 = 400;
pub const RESERVE_MS: u64 = 10;
pub const RETRY_PERCENT: usize = 10;
pub const MIN_RETRIES: usize = 2;
pub const FRESH_FOR_MS: u64 = 200;
pub const MAX_STALE_MS: u64 = 2_000;
pub const FAILURES_TO_OPEN: usize = 3;
pub const OPEN_FOR_MS: u64 = 300;
pub const PROBES: usize = 2;
pub const SLOTS: usize = 4;
pub const MAX_QUEUE: usize = 5;
pub const QUEUE_AGE_MS: u64 = 100;
pub const MAX_MEMORY: usize = 1 << 20;
pub const FALLBACK: &str = "nothing today";

/// A part of the site. Each meets its own mix of rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// Two rate limits, and the fixed shedder.
    Api,
    /// A leaky bucket.
    Paced,
    /// A cap on concurrent requests.
    Upload,
    /// Copies for everyone, fresh for a while, and a fallback.
    Catalog,
    /// Copies for each user, and the fixed shedder.
    Account,
    /// A breaker, and the fixed shedder.
    Pay,
    /// Idempotency keys, and the fixed shedder.
    Order,
    /// A breaker, before a service whose stable lane never fails.
    Ship,
    /// All that tunes itself, on ever-new keys.
    Search,
}

impl Area {
    pub const ALL: [Self; 9] = [
        Self::Api,
        Self::Paced,
        Self::Upload,
        Self::Catalog,
        Self::Account,
        Self::Pay,
        Self::Order,
        Self::Ship,
        Self::Search,
    ];

    pub fn prefix(self) -> String {
        format!("/{self:?}").to_lowercase()
    }

    pub fn has_fixed_shedder(self) -> bool {
        matches!(self, Self::Api | Self::Account | Self::Pay | Self::Order)
    }
}

fn under(areas: &[Area]) -> Value {
    json!({"path": {"prefix": areas.iter().map(|area| area.prefix()).collect::<Vec<_>>()}})
}

pub fn canary_percent(version: u64) -> u64 {
    [20, 50, 35][version as usize % 3]
}

/// Each version moves the canary's percentage, renames some rules and reorders others. The limits
/// above stay, and so must their state.
pub fn document(version: u64) -> Value {
    use Area::*;
    let (user, passing) = ("header.x-user-id", format!("v{}", version / 2 % 4));
    let mut limits = [
        json!({"name": "user", "match": under(&[Api]), "key": user, "limit": USER_RATE, "per": "1s", "burst": USER_BURST}),
        json!({"name": "window", "match": under(&[Api]), "algorithm": "fixed_window", "limit": WINDOW_LIMIT, "per": "1s"}),
        json!({"name": "pace", "match": under(&[Paced]), "algorithm": "leaky_bucket", "limit": PACE, "per": "1s",
            "max_wait": "300ms"}),
        json!({"name": "uploads", "match": under(&[Upload]), "algorithm": "concurrency", "limit": UPLOADS}),
        json!({"name": passing, "match": under(&[Search]), "key": "query.q", "algorithm": "sliding_window", "limit": 2,
            "per": "1s", "max_keys": 50}),
        json!({"name": "shadow", "mode": "shadow", "limit": 1, "per": "1s"}),
    ];
    limits.rotate_left(version as usize % 4);
    let (open_for, max_stale) = (format!("{OPEN_FOR_MS}ms"), format!("{MAX_STALE_MS}ms"));
    json!({
        "max_memory": format!("{MAX_MEMORY}B"),
        "canary": {"rules": [
            {"name": "trial", "match": under(&[Search]), "lane": "beta", "percent": 50, "key": "query.q",
                "guard": {"withdraw_for": "2s"}},
            {"name": "release", "lane": "canary", "percent": canary_percent(version), "key": user},
        ]},
        "rate_limit": {"rules": limits},
        "deadline": {"rules": [
            {"name": passing, "match": under(&[Search]), "timeout": format!("{TIMEOUT_MS}ms"),
                "reserve": format!("{RESERVE_MS}ms"), "adaptive": {}},
            {"name": "all", "timeout": format!("{TIMEOUT_MS}ms"), "reserve": format!("{RESERVE_MS}ms"),
                "retry_budget": {"percent": RETRY_PERCENT, "min_retries": MIN_RETRIES, "window": "1s"}},
        ]},
        "idempotency": {"rules": [
            {"name": "orders", "match": under(&[Order]), "audience": user, "store": "local", "compare_body": "length",
                "max_run_time": "1s", "max_body": "4KiB", "max_storage": "128KiB"},
        ]},
        "degrade": {"rules": [
            {"name": "catalog", "match": under(&[Catalog]), "audience": "everyone", "max_stale": max_stale,
                "fresh_for": format!("{FRESH_FOR_MS}ms"), "stale_while_revalidate": "100ms", "max_wait": "250ms",
                "slower_than": "300ms", "fallback": {"status": 200, "body": FALLBACK}},
            {"name": "account", "match": under(&[Account]), "audience": user, "max_stale": max_stale,
                "refresh_every": "100ms", "max_body": "8KiB", "max_storage": "64KiB"},
            {"name": passing, "match": under(&[Search]), "audience": "everyone", "max_stale": max_stale, "max_keys": 50,
                "under_pressure": ["load_shed.fixed"]},
        ]},
        "circuit_breaker": {"rules": [
            {"name": "pay", "match": under(&[Pay]), "key": "lane", "consecutive_failures": FAILURES_TO_OPEN,
                "open_for": open_for, "hang_after": open_for, "probes": PROBES},
            {"name": "ship", "match": under(&[Ship]), "consecutive_failures": FAILURES_TO_OPEN, "open_for": open_for},
            {"name": passing, "match": under(&[Search]), "throttle": {}, "window": "1s"},
            {"name": "others", "match": under(&[Catalog]), "min_requests": 10, "window": "1s", "open_for": open_for,
                "max_open_for": "1s", "ramp_up": "200ms"},
        ]},
        "load_shed": {"rules": [
            {"name": "fixed", "match": under(&[Api, Account, Pay, Order]), "concurrency": SLOTS, "max_queue": MAX_QUEUE,
                "max_queue_age": format!("{QUEUE_AGE_MS}ms"), "slot_timeout": "10s",
                "priorities": {"critical": under(&[Pay]), "low": under(&[Account])}},
            {"name": "auto", "match": under(&[Search, Catalog]), "key": user, "max_queue_age": format!("{QUEUE_AGE_MS}ms")},
        ]},
    })
}
