//! What a caller's headers say about its patience and its earlier attempts.

use seawall_core::deadline::{ENVOY_STREAM_DURATION_HEADER, ENVOY_TIMEOUT_HEADER, GRPC_TIMEOUT_HEADER, TIMEOUT_HEADER};
use seawall_core::headers::parse_digits;
use seawall_core::{Duration, Headers};

const EXPECTED_TIMEOUT_HEADER: &str = "x-envoy-expected-rq-timeout-ms";

/// Headers with which a caller that Envoy trusts could undo a deadline. The first outranks ours
/// under `respect_expected_rq_timeout`, and the last turns a timeout into a 204.
pub const OVERRIDES: [&str; 3] =
    [EXPECTED_TIMEOUT_HEADER, ENVOY_STREAM_DURATION_HEADER, "x-envoy-upstream-rq-timeout-alt-response"];

/// The shortest time that any header asks for. Malformed values are ignored.
pub fn patience(headers: &Headers) -> Option<Duration> {
    let plain = values(headers, TIMEOUT_HEADER).filter_map(milliseconds);
    let grpc = values(headers, GRPC_TIMEOUT_HEADER).filter_map(grpc_timeout);
    let envoys = [ENVOY_TIMEOUT_HEADER, EXPECTED_TIMEOUT_HEADER, ENVOY_STREAM_DURATION_HEADER]
        .into_iter()
        .flat_map(|name| values(headers, name))
        .filter_map(milliseconds)
        // To Envoy, 0 means no timeout.
        .filter(|time| !time.is_zero());
    plain.chain(grpc).chain(envoys).min()
}

/// Envoy numbers attempts from 1, and gRPC counts the earlier ones.
pub fn is_retry(headers: &Headers) -> bool {
    let exceeds = |name, first| values(headers, name).filter_map(parse_digits).any(|number| number > first);
    exceeds("x-envoy-attempt-count", 1) || exceeds("grpc-previous-rpc-attempts", 0)
}

/// A proxy may have joined a repeated header with commas.
fn values<'a>(headers: &'a Headers, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    headers.get_all(name).flat_map(|value| value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}

fn milliseconds(value: &[u8]) -> Option<Duration> {
    parse_digits(value).map(Duration::from_millis)
}

fn grpc_timeout(value: &[u8]) -> Option<Duration> {
    let (unit, digits) = value.split_last()?;
    let unit = match unit {
        b'H' => Duration::from_secs(3_600),
        b'M' => Duration::from_secs(60),
        b'S' => Duration::from_secs(1),
        b'm' => Duration::from_millis(1),
        b'u' => Duration::from_nanos(1_000),
        b'n' => Duration::from_nanos(1),
        _ => return None,
    };
    Some(unit.times(parse_digits(digits)?))
}
