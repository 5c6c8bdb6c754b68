//! An earlier hop's stamp can get only its own request dropped, and only by being a time.

#![no_main]

use seawall_fuzz::{exchange, ok, start};
use seawall_sim::Request;

const CONFIGURATION: &str = r#"{"load_shed": {"rules": [{"name": "a", "queued_since": "header.x-request-start"}]}}"#;

seawall_fuzz::target!(
    check,
    ["t=1699999999.123", "t=1700000000123456", "1699999999950, t=1700000000", "9999999999999999999"]
);

fn check(stamp: &[u8]) {
    let proxy = start(CONFIGURATION);
    let response = exchange(&proxy, Request::get("/").header("x-request-start", stamp), ok());
    if response.status() != 200 {
        assert_eq!(response.reason(), Some("queue_timeout"));
        let digits: String =
            stamp.iter().filter(|byte| byte.is_ascii_digit()).take(10).map(|&byte| byte as char).collect();
        assert!((1_000_000_000..1_700_000_000).contains(&digits.parse::<u64>().unwrap()));
    }
    assert_eq!(exchange(&proxy, Request::get("/"), ok()).status(), 200);
}
