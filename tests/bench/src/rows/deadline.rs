//! The deadline filter on a healthy service.

use seawall_harness::Config;

use crate::row::Row;
use crate::workload::MINIMAL;

const TIMEOUT: &str = "deadline: { rules: [{ name: all, timeout: 1m }] }";
const RETRY_BUDGET: &str = "deadline: { rules: [{ name: all, retry_budget: {} }] }";
const EVERYTHING: &str = "deadline: { rules: [{ name: all, timeout: 1m, adaptive: {}, retry_budget: {} }] }";

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("deadline", || Config::modules(TIMEOUT)),
        Row::new("deadline, retry budget only", || Config::modules(RETRY_BUDGET)).under(&[MINIMAL]),
        Row::new("deadline, adaptive with a retry budget", || Config::modules(EVERYTHING)).under(&[MINIMAL]),
    ]
}
