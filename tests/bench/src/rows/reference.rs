//! What Envoy and the wasm SDK cost before any filter does anything.

use seawall_harness::{Config, Plugin};

use crate::row::Row;

/// In every table, whatever is selected: all else is measured against these.
pub fn yardsticks() -> [Row; 2] {
    [Row::new("no filter", Config::plain), Row::new("empty SDK filter", || empty_filters(1))]
}

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("no filter again (the noise)", Config::plain),
        Row::new("five empty SDK filters chained", || empty_filters(5)),
    ]
}

fn empty_filters(count: usize) -> Config {
    let empty = Plugin::file(".cache/empty-filter.wasm", "{}");
    (0..count).fold(Config::plain(), |config, n| config.plugin(empty.clone().vm_id(&n.to_string())))
}
