//! No load report keeps a service shut once it has stopped reporting.

#![no_main]

use seawall_core::Duration;
use seawall_fuzz::{add_headers, exchange, lines, ok, start};
use seawall_sim::Request;

const CONFIGURATION: &str =
    r#"{"load_shed": {"rules": [{"name": "a", "max_cpu_percent": 80, "max_memory_percent": 80}]}}"#;

const SEEDS: [&str; 4] = [
    "TEXT cpu_utilization=0.95, mem_utilization:1e308, named_metrics.a=NaN",
    r#"JSON {"cpuUtilization": 0.9, "mem_utilization": 2, "named_metrics": {"a": 1}}"#,
    "BIN CQAAAAAAAPA/EQAAAAAAAOA/",
    "\nCQAAAAAAAPA/",
];

seawall_fuzz::target!(check, SEEDS);

fn check(input: &[u8]) {
    let proxy = start(CONFIGURATION);
    let mut response = ok();
    add_headers(&mut response.headers, &["endpoint-load-metrics", "endpoint-load-metrics-bin"], &lines::<2>(input));
    for _ in 0..3 {
        let answer = exchange(&proxy, Request::get("/"), response.clone());
        assert!(matches!(answer.reason(), None | Some("overloaded")));
        proxy.advance(Duration::from_millis(300));
    }
    proxy.advance(Duration::from_secs(600));
    assert_eq!(exchange(&proxy, Request::get("/"), ok()).status(), 200);
}
