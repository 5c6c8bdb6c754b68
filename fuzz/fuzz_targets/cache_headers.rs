//! Whatever the caching headers say, a copy is whole, and nothing personal is replayed.

#![no_main]

use seawall_core::Duration;
use seawall_fuzz::{add_headers, exchange, lines, ok, start};
use seawall_sim::{Request, Response};

const CONFIGURATION: &str = r#"{"degrade": {"rules": [{"name": "a", "audience": "everyone", "fresh_for": "1s"}]}}"#;

const SEEDS: [&str; 3] = [
    "public, max-age=60, s-maxage=\"5\", stale-if-error=9, stale-while-revalidate=3\naccept-encoding, origin\n7",
    "no-cache=\"a,b\", must-revalidate, proxy-revalidate, no-store\n*\n\n\n\ngzip\nmax-age=0\ngzip;q=0.5, br, *;q=0",
    "\n\n\nTue, 14 Nov 2023 22:13:20 GMT\nTuesday, 14-Nov-23 23:13:20 GMT\nidentity\n\ndeflate",
];

seawall_fuzz::target!(check, SEEDS);

fn check(input: &[u8]) {
    let values: [_; 8] = lines(input);
    let (mut request, mut response) = (Request::get("/"), ok().header("set-cookie", "session=ada"));
    add_headers(&mut request.headers, &["cache-control", "accept-encoding"], &values[6..]);
    let names = ["cache-control", "vary", "age", "date", "expires", "content-encoding"];
    add_headers(&mut response.headers, &names, &values);
    let after_failure = |response| {
        let proxy = start(CONFIGURATION);
        exchange(&proxy, request.clone(), response);
        proxy.advance(Duration::from_secs(2));
        exchange(&proxy, request.clone(), Response::new(503))
    };

    let copy = after_failure(response.clone());
    if copy.status() != 503 {
        assert_eq!((copy.status(), &*copy.body, copy.text("set-cookie")), (200, &b"fine"[..], None));
        assert!(copy.text("age").unwrap().parse::<u64>().unwrap() >= 2);
    }
    response.headers.set("cache-control", [values[0], b", private"].concat());
    assert_eq!(after_failure(response).status(), 503);
}
