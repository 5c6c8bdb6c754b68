//! A request's deadline. The deadline filter sets it; the engine enforces it on held requests and
//! rewrites it when they are released, whichever filter or module held them.

use alloc::format;
use alloc::string::ToString;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::host::{Note, Property};
use crate::{Exchange, Instant};

pub const TIMEOUT_HEADER: &str = "x-request-timeout-ms";
pub const GRPC_TIMEOUT_HEADER: &str = "grpc-timeout";
const ENVOY_TIMEOUT_HEADER: &str = "x-envoy-upstream-rq-timeout-ms";

/// gRPC allows a timeout eight digits.
const LONGEST_GRPC_TIMEOUT: u64 = 99_999_999;

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Deadline {
    /// When the upstream's time is up.
    pub at: Instant,
}

impl Exchange<'_> {
    pub fn deadline(&self) -> Option<Deadline> {
        let from_earlier_module = || Deadline::read_from_bytes(&self.property(Property::Note(Note::Deadline))?).ok();
        *self.facts.deadline.get_or_init(from_earlier_module)
    }

    pub fn set_deadline(&mut self, deadline: Deadline) {
        self.facts.deadline = Some(deadline).into();
        self.tell_later_modules(Note::Deadline, deadline.as_bytes());
    }

    /// Tells the upstream and Envoy's router how long is left. Returns false if less than a
    /// millisecond is, since a timeout of 0 would mean none.
    pub fn announce_deadline(&mut self) -> bool {
        let Some(deadline) = self.deadline() else { return true };
        let left = (deadline.at - self.now()).as_millis();
        if left == 0 {
            return false;
        }
        let text = left.to_string();
        self.set_header(TIMEOUT_HEADER, &text);
        self.set_header(ENVOY_TIMEOUT_HEADER, &text);
        if self.is_grpc() {
            self.set_header(GRPC_TIMEOUT_HEADER, format!("{}m", left.min(LONGEST_GRPC_TIMEOUT)));
        }
        true
    }
}
