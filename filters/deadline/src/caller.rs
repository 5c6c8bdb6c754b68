//! What a caller's headers say about its patience and its earlier attempts.

use seawall_core::deadline::{
    ENVOY_STREAM_DURATION_HEADER, ENVOY_TIMEOUT_HEADER, EXPECTED_TIMEOUT_HEADER, GRPC_TIMEOUT_HEADER, TIMEOUT_HEADER,
    parse_timeout,
};
use seawall_core::headers::parse_digits;
use seawall_core::{Duration, Headers};

/// Headers with which a caller that Envoy trusts could undo a deadline. The first outranks ours
/// under `respect_expected_rq_timeout`, and the last turns a timeout into a 204.
pub const OVERRIDES: [&str; 3] =
    [EXPECTED_TIMEOUT_HEADER, ENVOY_STREAM_DURATION_HEADER, "x-envoy-upstream-rq-timeout-alt-response"];

/// The shortest time that any header asks for. Malformed values are ignored.
pub fn patience(headers: &Headers) -> Option<Duration> {
    [TIMEOUT_HEADER, GRPC_TIMEOUT_HEADER, ENVOY_TIMEOUT_HEADER, EXPECTED_TIMEOUT_HEADER, ENVOY_STREAM_DURATION_HEADER]
        .into_iter()
        .flat_map(|name| values(headers, name).filter_map(move |value| parse_timeout(name, value)))
        .min()
        .filter(|time| *time < Duration::MAX)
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
