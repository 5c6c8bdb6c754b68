//! The canary filter's other settings. Its defaults are among the five main filters.

use seawall_harness::{Config, Plugin};

use crate::row::Row;
use crate::workload::MINIMAL;

/// With no baggage and no response metrics, it does what Envoy's Lua row does.
fn tagging_only(rule: &str) -> Config {
    let document = format!(r#"{{"canary":{{"baggage":false,"response_metrics":false,"rules":[{rule}]}}}}"#);
    Config::plain().plugin(Plugin::file("dist/canary.wasm", &document).json())
}

/// The list takes one user of each workload, whatever its length.
fn listed(length: usize) -> Config {
    let others = (2..length).map(|id| format!("other-{id}"));
    let ids: Vec<_> = others.chain(["1".into(), "user-1".into()]).collect();
    tagging_only(&format!(r#"{{"name":"listed","lane":"canary","match":{{"header.x-user-id":{ids:?}}}}}"#))
}

const RELEASE: &str = r#"{"name":"release","lane":"canary","percent":10,"key":"header.x-user-id"}"#;
const GUARDED: &str = "
    canary:
      rules:
        - { name: release, lane: canary, percent: 10, key: header.x-user-id, guard: { latency_margin: 1h } }";

pub fn rows() -> Vec<Row> {
    let others = [
        Row::new("canary, tagging only, list of 10 ids", || listed(10)),
        Row::new("canary, tagging only, list of 100,000 ids", || listed(100_000)),
        Row::new("canary, guarded", || Config::modules(GUARDED)),
    ];
    let as_lua = Row::new("canary, tagging only (as Lua)", || tagging_only(RELEASE));
    as_lua.and_bare().into_iter().chain(others.map(|row| row.under(&[MINIMAL]))).collect()
}
