//! A request's deadline. The deadline filter sets it; the engine enforces it on held requests and
//! rewrites it when they are released, whichever filter or module held them.

use alloc::format;
use alloc::string::ToString;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::headers::parse_digits;
use crate::host::{Note, Property};
use crate::status::grpc;
use crate::trace::Trace;
use crate::{Answer, Duration, Exchange, Instant, Reason};

pub const TIMEOUT_HEADER: &str = "x-request-timeout-ms";
pub const GRPC_TIMEOUT_HEADER: &str = "grpc-timeout";

/// Replaces the route's timeout, whose timer starts only once the whole request has come.
pub const ENVOY_TIMEOUT_HEADER: &str = "x-envoy-upstream-rq-timeout-ms";
/// Ends an upstream stream whether or not the request has ended.
pub const ENVOY_STREAM_DURATION_HEADER: &str = "x-envoy-upstream-stream-duration-ms";
/// What a calling Envoy says that it will wait.
pub const EXPECTED_TIMEOUT_HEADER: &str = "x-envoy-expected-rq-timeout-ms";

/// How far one timer is set behind another, so that they fire in a known order.
pub const GRACE: Duration = Duration::from_millis(25);

/// gRPC allows a timeout eight digits.
const LONGEST_GRPC_TIMEOUT: u64 = 99_999_999;

/// Envoy's response code details when the route's timeout passes.
const ROUTE_TIMEOUT_DETAILS: &[u8] = b"response_timeout";

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Deadline {
    /// When the upstream's time is up.
    pub at: Instant,
    /// When Envoy's router times the request out, and blames the upstream host.
    router_at: Instant,
}

impl Deadline {
    /// `usual` is the time that the upstream gets when the caller asks for nothing.
    pub fn new(at: Instant, now: Instant, usual: Duration) -> Self {
        let half = Duration::from_nanos(usual.as_nanos() / 2);
        Self { at, router_at: if at - now < half { at + GRACE.min(half) } else { at } }
    }

    /// Whether the upstream has under half of its usual time. Running out of that is not its
    /// fault, or any caller could open a breaker or eject a host by asking for a millisecond.
    pub fn is_cut_short(self) -> bool {
        self.router_at > self.at
    }
}

/// How long one value of a timeout header asks for: [`Duration::MAX`] for no limit, and `None` if it is malformed.
pub fn parse_timeout(header: &str, value: &[u8]) -> Option<Duration> {
    if header != GRPC_TIMEOUT_HEADER {
        // To Envoy, 0 means no timeout. In the other headers it means that the time is up.
        let is_unlimited = |count| count == 0 && header != TIMEOUT_HEADER;
        return parse_digits(value)
            .map(|count| if is_unlimited(count) { Duration::MAX } else { Duration::from_millis(count) });
    }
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

impl Exchange<'_> {
    pub fn deadline(&self) -> Option<Deadline> {
        let from_earlier_module = || Deadline::read_from_bytes(&self.property(Property::Note(Note::Deadline))?).ok();
        *self.facts.deadline.get_or_init(from_earlier_module)
    }

    pub fn set_deadline(&mut self, deadline: Deadline) {
        self.host().trace(Trace::Deadline(deadline.at));
        self.facts.deadline = Some(deadline).into();
        self.tell_later_modules(Note::Deadline, deadline.as_bytes());
    }

    /// Tells the upstream and Envoy's router how long is left. Returns false if less than a
    /// millisecond is, since a timeout of 0 would mean none.
    pub fn announce_deadline(&mut self) -> bool {
        let Some(deadline) = self.deadline() else { return true };
        let now = self.now();
        let left = (deadline.at - now).as_millis();
        if left == 0 {
            return false;
        }
        self.set_header(TIMEOUT_HEADER, left.to_string());
        // A gRPC-Web call has the header without the content type.
        if self.is_grpc() || self.header(GRPC_TIMEOUT_HEADER).is_some() {
            self.set_header(GRPC_TIMEOUT_HEADER, format!("{}m", left.min(LONGEST_GRPC_TIMEOUT)));
        }
        self.set_header(ENVOY_TIMEOUT_HEADER, (deadline.router_at - now).as_millis().to_string());
        if self.has_body() {
            // Last of all the timers, because Envoy may retry a stream that this one ends.
            self.set_header(ENVOY_STREAM_DURATION_HEADER, (deadline.at + GRACE.times(2) - now).as_millis().to_string());
        }
        true
    }

    /// In `on_response`: whether this is the router's answer to its timeout, which a deadline sets.
    pub fn router_timed_out(&self) -> bool {
        self.response_details().is_some_and(|details| details == ROUTE_TIMEOUT_DETAILS)
    }

    /// Takes the blame off the upstream for running out of a time that was cut short.
    pub(crate) fn excusing_short_deadline(&self, answer: Answer) -> Answer {
        let Some(deadline) = answer.is_server_fault().then(|| self.deadline()).flatten() else { return answer };
        // A service reports an expired deadline in its own way, as often as not with a 500.
        let is_timeout = || {
            matches!(answer, Answer::Http(504) | Answer::Grpc(grpc::DEADLINE_EXCEEDED))
                || (deadline.at - self.now()).as_millis() == 0
                || self.router_timed_out()
        };
        if deadline.is_cut_short() && is_timeout() { Answer::Own(Reason::DeadlineExceeded) } else { answer }
    }
}
