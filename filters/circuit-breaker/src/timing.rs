//! How long the upstream really had for a call, and whether the caller is why it had no longer.

use seawall_core::deadline::{ENVOY_STREAM_DURATION_HEADER, ENVOY_TIMEOUT_HEADER, GRPC_TIMEOUT_HEADER, TIMEOUT_HEADER};
use seawall_core::headers::parse_digits;
use seawall_core::{Duration, Exchange, Instant};

/// The headers, in milliseconds, that the deadline filter overwrites with its own budget.
const WHOLE_CALL_HEADERS: [&str; 2] = [TIMEOUT_HEADER, ENVOY_TIMEOUT_HEADER];

/// Envoy's other ways for an internal caller to cut a call short. The deadline filter overwrites
/// the stream duration only on a request with a body.
const OTHER_HEADERS: [&str; 3] =
    ["x-envoy-upstream-rq-per-try-timeout-ms", ENVOY_STREAM_DURATION_HEADER, "x-envoy-expected-rq-timeout-ms"];

/// An upstream gives up a little before its deadline, to leave time for the reply.
const EARLY_SHARE: f64 = 0.8;
const EARLY_TIME: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub began: Instant,
    /// The shortest timeout in headers that the deadline filter overwrites.
    whole_call: Option<Duration>,
    other: Option<Duration>,
}

impl Timing {
    /// The headers cannot be read once the request has gone.
    pub fn begin(request: &Exchange<'_>) -> Self {
        let mut timing = Self { began: request.now(), ..Self::default() };
        for (name, value) in request.headers().iter() {
            let is_among = |names: &[&str]| names.iter().any(|known| known.as_bytes() == name);
            let (shortest, timeout) = if name == GRPC_TIMEOUT_HEADER.as_bytes() {
                (&mut timing.whole_call, grpc_timeout(value))
            } else if is_among(&WHOLE_CALL_HEADERS) || (request.has_body() && is_among(&[ENVOY_STREAM_DURATION_HEADER]))
            {
                (&mut timing.whole_call, milliseconds(value))
            } else if is_among(&OTHER_HEADERS) {
                (&mut timing.other, milliseconds(value))
            } else {
                continue;
            };
            *shortest = shortest.iter().copied().chain(timeout).min();
        }
        timing
    }

    /// How long the upstream has had the whole request, or zero if that is surely under `at_least`.
    /// Time spent uploading, or in a later filter's queue, is not the upstream's.
    pub fn waited(&self, exchange: &Exchange<'_>, at_least: Duration) -> Duration {
        let since = exchange.request_ended_at().unwrap_or(Instant::MAX).max(self.began);
        if exchange.now() - since < at_least {
            return Duration::ZERO;
        }
        exchange.now() - since.max(exchange.held_until())
    }

    /// The time that the caller allowed, unless the operator allowed less.
    pub fn callers_budget(&self, exchange: &Exchange<'_>) -> Option<Duration> {
        let whole_call = match exchange.deadline() {
            Some(deadline) => {
                let budget = deadline.at - self.began;
                let uploaded = exchange.request_ended_at().unwrap_or(Instant::MAX) - self.began;
                (deadline.is_cut_short() || uploaded.times(2) > budget).then_some(budget)
            }
            None => self.whole_call,
        };
        whole_call.into_iter().chain(self.other).min()
    }

    pub fn has_spent(&self, budget: Duration, now: Instant) -> bool {
        now - self.began + EARLY_TIME >= budget.scaled(EARLY_SHARE)
    }
}

/// Zero means no timeout. What is not plain digits may still be a number to a laxer parser than
/// ours, such as Envoy's, which takes `+1`; so it is taken for the shortest.
fn milliseconds(value: &[u8]) -> Option<Duration> {
    match parse_digits(value) {
        Some(0) => None,
        count => Some(Duration::from_millis(count.unwrap_or(0))),
    }
}

/// To a gRPC server, zero means that the time is already up.
fn grpc_timeout(value: &[u8]) -> Option<Duration> {
    let (unit, count) = value.split_last()?;
    let unit = match unit {
        b'H' => Duration::from_secs(3_600),
        b'M' => Duration::from_secs(60),
        b'S' => Duration::from_secs(1),
        b'm' => Duration::from_millis(1),
        b'u' => Duration::from_nanos(1_000),
        _ => Duration::from_nanos(1),
    };
    Some(unit.times(parse_digits(count).unwrap_or(0)))
}
