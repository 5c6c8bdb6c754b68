//! The load-shed filter's other settings, on a healthy service.

use seawall_harness::Config;

use crate::row::Row;
use crate::workload::MINIMAL;

const FIXED: &str = "load_shed: { rules: [{ name: all, concurrency: 1000 }] }";
const EVERYTHING: &str = "
    load_shed:
      rules:
        - name: all
          queued_since: header.x-request-start
          priorities: { critical: { path: { prefix: /pay } }, low: { header.x-prefetch: { present: true } } }
          key: header.x-user-id
          max_cpu_percent: 80";
const REFUSING: &str = "load_shed: { rules: [{ name: all, refuse_percent: 100 }] }";

pub fn rows() -> Vec<Row> {
    let rows = [
        Row::new("load-shed, fixed concurrency", || Config::modules(FIXED)),
        Row::new("load-shed, every option", || Config::modules(EVERYTHING)),
        Row::new("load-shed, refusing", || Config::modules(REFUSING)).answering(503),
    ];
    rows.map(|row| row.under(&[MINIMAL])).into()
}
