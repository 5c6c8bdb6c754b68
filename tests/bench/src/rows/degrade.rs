//! The degrade filter's other settings, its replies, and bodies that it lets by.

use seawall_harness::Config;

use crate::row::Row;
use crate::workload::{BROWSER, MINIMAL, Workload};

const DEFAULTS: &str = "degrade: { rules: [{ name: all, audience: everyone }] }";
const BY_USER: &str = "degrade: { rules: [{ name: all, audience: header.x-user-id }] }";
const FRESH: &str = "degrade: { rules: [{ name: all, audience: everyone, fresh_for: 1h }] }";
const RESTING: &str =
    "degrade: { rules: [{ name: all, audience: everyone, max_stale: 0s, always: true, fallback: {} }] }";
const NO_MATCH: &str = "degrade: { rules: [{ name: other, match: { path: /other }, audience: everyone }] }";
/// The healthy upstream opens this breaker, so from then on every 200 is a stale copy.
const OUTAGE: &str = "
    degrade: { rules: [{ name: all, audience: everyone }] }
    circuit_breaker: { rules: [{ name: all, failures: { statuses: [200] }, open_for: 1h }] }";

const PAGE: Workload = Workload { name: "16 KiB responses", response: || response_of(16 << 10), ..MINIMAL };
const DOWNLOAD: Workload =
    Workload { name: "10 MiB responses", response: || response_of(10 << 20), warm_up: 8, round: 2, ..MINIMAL };

fn response_of(length: usize) -> String {
    format!("HTTP/1.1 200 OK\r\ncontent-type: text/html\r\ncontent-length: {length}\r\n\r\n{}", "x".repeat(length))
}

pub fn rows() -> Vec<Row> {
    let [stale, its_calls] = Row::new("degrade, stale copy behind an open breaker (bundle)", || Config::bundle(OUTAGE))
        .under(&[PAGE])
        .and_bare();
    vec![
        Row::new("degrade, a copy for each user", || Config::modules(BY_USER)).under(&[BROWSER]),
        Row::new("degrade, fallback", || Config::modules(RESTING)).under(&[MINIMAL]),
        Row::new("degrade, healthy upstream", || Config::modules(DEFAULTS)).under(&[PAGE]),
        Row::new("degrade, fresh copy", || Config::modules(FRESH)).under(&[PAGE]),
        stale,
        its_calls,
        Row::new("degrade, too large to keep", || Config::modules(DEFAULTS)).under(&[DOWNLOAD]),
        Row::new("degrade, no rule matches", || Config::modules(NO_MATCH)).under(&[DOWNLOAD]),
    ]
}
