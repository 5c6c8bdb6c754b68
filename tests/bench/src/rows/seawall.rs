//! The five main filters on a healthy service: alone, bundled and chained.

use seawall_harness::Config;

use crate::row::Row;
use crate::workload::MINIMAL;

const FILTERS: [(&str, &str); 5] = [
    ("canary", "canary: { rules: [{ name: release, lane: canary, percent: 10, key: header.x-user-id }] }"),
    ("rate-limit", "rate_limit: { rules: [{ name: user, key: header.x-user-id, limit: 1000000, per: 1s }] }"),
    ("degrade", "degrade: { rules: [{ name: all, audience: everyone, max_stale: 1h }] }"),
    ("circuit-breaker", "circuit_breaker: { rules: [{ name: all }] }"),
    ("load-shed", "load_shed: { rules: [{ name: all, max_queue_age: 100ms }] }"),
];

const NO_MATCH: &str = "rate_limit: { rules: [{ name: other, match: { path: /other }, limit: 1, per: 1s }] }";
const REFUSING: &str = "rate_limit: { rules: [{ name: all, limit: 1, per: 24h }] }";

pub fn rows() -> Vec<Row> {
    let alone = |(name, document)| Row::new(name, move || Config::modules(document));
    let all = || FILTERS.map(|(_, document)| document).join("\n");
    let mut rows = Vec::from(FILTERS.map(alone));
    rows.extend([
        Row::new("bundle, five filters on", move || Config::bundle(&all())),
        Row::new("bundle, no rule matches", || Config::bundle(NO_MATCH)).under(&[MINIMAL]),
        Row::new("rate-limit, no rule matches", || Config::modules(NO_MATCH)).under(&[MINIMAL]),
        Row::new("bundle, refusing", || Config::bundle(REFUSING)).answering(429),
    ]);
    let chained = Row::new("five modules chained", move || Config::modules(&all()));
    rows.into_iter().flat_map(Row::and_bare).chain([chained]).collect()
}
