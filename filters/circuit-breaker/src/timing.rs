//! How long the upstream really had for a call, and whether the caller is why it had no longer.

use seawall_core::deadline::{
    ENVOY_STREAM_DURATION_HEADER, ENVOY_TIMEOUT_HEADER, EXPECTED_TIMEOUT_HEADER, GRPC_TIMEOUT_HEADER, TIMEOUT_HEADER,
    parse_timeout,
};
use seawall_core::{Duration, Exchange, Instant};

/// The ways for a caller to cut a call short.
const HEADERS: [&str; 6] = [
    TIMEOUT_HEADER,
    GRPC_TIMEOUT_HEADER,
    ENVOY_TIMEOUT_HEADER,
    ENVOY_STREAM_DURATION_HEADER,
    EXPECTED_TIMEOUT_HEADER,
    "x-envoy-upstream-rq-per-try-timeout-ms",
];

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
            let Some(header) = HEADERS.into_iter().find(|known| known.as_bytes() == name) else { continue };
            let shortest = match header {
                TIMEOUT_HEADER | GRPC_TIMEOUT_HEADER | ENVOY_TIMEOUT_HEADER => &mut timing.whole_call,
                ENVOY_STREAM_DURATION_HEADER if request.has_body() => &mut timing.whole_call,
                _ => &mut timing.other,
            };
            // What is malformed to us may be a number to a laxer parser, such as Envoy's, which takes `+1`.
            let timeout = parse_timeout(header, value).unwrap_or(Duration::ZERO);
            *shortest = Some(timeout.min(shortest.unwrap_or(Duration::MAX)));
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
