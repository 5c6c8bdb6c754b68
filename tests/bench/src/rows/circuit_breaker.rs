//! The circuit breaker's other settings.

use seawall_harness::Config;

use crate::row::Row;
use crate::workload::MINIMAL;

const IN_A_ROW: &str = "circuit_breaker: { rules: [{ name: all, key: rule, consecutive_failures: 5 }] }";
const BY_COUNT: &str = "circuit_breaker: { rules: [{ name: all, window_calls: 100 }] }";
const BY_USER: &str = "circuit_breaker: { rules: [{ name: all, key: header.x-user-id }] }";
const THROTTLE: &str = "circuit_breaker: { rules: [{ name: all, throttle: {} }] }";
/// The healthy upstream opens this one, so a refusal costs what it does in an outage.
const OPEN: &str = "
    circuit_breaker:
      rules: [{ name: all, failures: { statuses: [200] }, open_for: 1h }]";

pub fn rows() -> Vec<Row> {
    let rows = [
        Row::new("circuit-breaker, one for the rule, failures in a row", || Config::modules(IN_A_ROW)),
        Row::new("circuit-breaker, count window", || Config::modules(BY_COUNT)),
        Row::new("circuit-breaker, one for each user", || Config::modules(BY_USER)),
        Row::new("circuit-breaker, throttle", || Config::modules(THROTTLE)),
        Row::new("circuit-breaker, open", || Config::modules(OPEN)).answering(503),
    ];
    rows.map(|row| row.under(&[MINIMAL])).into()
}
