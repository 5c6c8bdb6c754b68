//! Corrupt bytes in a table that has split into pages, and in the directory of regions.

#![no_main]

use seawall_fuzz::{ok, storage};
use seawall_sim::{Proxy, Request};

const CONFIGURATION: &str =
    r#"{"rate_limit": {"rules": [{"name": "a", "key": "header.x-user", "limit": 2, "per": "1h", "max_keys": 100}]}}"#;

seawall_fuzz::target!(check, [storage::seed()]);

fn check(script: &[u8]) {
    let proxy = Proxy::start(seawall_all::FILTERS, CONFIGURATION, 2);
    for user in 0..45 {
        proxy.call(Request::get("/").header("x-user", user.to_string()), ok());
    }
    storage::run(&proxy, CONFIGURATION, script);
}
