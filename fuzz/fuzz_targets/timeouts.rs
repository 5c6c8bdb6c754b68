//! A caller's headers can shorten a deadline, and never lengthen or remove it.

#![no_main]

use seawall_fuzz::{add_headers, lines, start};
use seawall_sim::Request;

const CONFIGURATION: &str = r#"{"deadline": {"rules": [{"name": "a", "timeout": "2s", "retry_budget": {}}]}}"#;

const HEADERS: [&str; 7] = [
    "x-request-timeout-ms",
    "grpc-timeout",
    "x-envoy-upstream-rq-timeout-ms",
    "x-envoy-expected-rq-timeout-ms",
    "x-envoy-upstream-stream-duration-ms",
    "x-envoy-attempt-count",
    "grpc-previous-rpc-attempts",
];

seawall_fuzz::target!(check, ["150, 90\n99999999H\n0\n5000\n70\n2\n1", "\n1S,100m,9u,7n,2M", "18446744073709551616"]);

fn check(input: &[u8]) {
    let values: [_; 7] = lines(input);
    let mut request = Request::grpc("/shop.Cart/Add");
    add_headers(&mut request.headers, &HEADERS, &values);
    let call = start(CONFIGURATION).send(request);
    if !call.is_upstream() {
        return assert_eq!(call.response().unwrap().reason(), Some("deadline_exceeded"));
    }
    let millis = |name| {
        assert_eq!(call.request().headers.get_all(name).count(), 1);
        call.sent(name).unwrap().trim_end_matches('m').parse::<u64>().unwrap()
    };
    let asked = str::from_utf8(values[0]).ok().filter(|text| !text.starts_with('+')).and_then(|text| text.parse().ok());
    assert!((1..=asked.unwrap_or(2_000).min(2_000)).contains(&millis(HEADERS[0])));
    assert_eq!(millis(HEADERS[1]), millis(HEADERS[0]));
    assert!((1..=2_000).contains(&millis(HEADERS[2])));
}
