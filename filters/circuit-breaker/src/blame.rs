//! Whether what happened to a call is the upstream's fault.

use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::reason::REASON_HEADER;
use seawall_core::status::{StatusSet, flags, grpc};
use seawall_core::{Answer, ConfigError, Duration, Exchange, Reason};

use crate::Failures;
use crate::breaker::Outcome;
use crate::timing::Timing;

/// gRPC's server faults without UNIMPLEMENTED, which any caller can get by naming a method that
/// does not exist. HTTP's 501 is left out for the same reason.
const GRPC_FAULTS: [u8; 5] =
    [grpc::UNKNOWN, grpc::DEADLINE_EXCEEDED, grpc::INTERNAL, grpc::UNAVAILABLE, grpc::DATA_LOSS];

/// How a call ended, or how its response began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Http(u16),
    Grpc(u8),
    Unreachable,
    Reset,
    TimedOut,
    /// The caller left, or Seawall answered without waiting any longer.
    Abandoned,
    Overloaded,
    /// Another filter answered, or Envoy refused the call for reasons of its own.
    Unrelated,
}

impl Event {
    /// `None` for a gRPC response whose status is yet to come. Who made a good response is worth a
    /// hostcall only for a probe.
    pub fn of_response(exchange: &Exchange<'_>, is_probe: bool) -> Option<Self> {
        let event = match exchange.answer() {
            Some(Answer::GrpcPending) => return None,
            Some(Answer::Http(status @ ..400)) if !is_probe => return Some(Self::Http(status)),
            Some(Answer::Http(status)) => Self::Http(status),
            Some(Answer::Grpc(status)) => Self::Grpc(status),
            Some(Answer::Own(_)) => return Some(Self::Abandoned),
            // A spent retry budget is about the caller's retries, not the upstream's load.
            Some(Answer::Shed) => {
                let reason = exchange.response_header(REASON_HEADER).and_then(Reason::from_name);
                return Some(if reason == Some(Reason::RetryBudget) { Self::Unrelated } else { Self::Overloaded });
            }
            None => return Some(Self::Unrelated),
        };
        if exchange.is_from_upstream() != Some(false) {
            return Some(event);
        }
        Some(Self::of_flags(exchange.response_flags()).unwrap_or(Self::Unrelated))
    }

    /// What cut short a response that had begun. Flags may also be left from tries that Envoy
    /// retried, so the details must agree.
    pub fn of_interruption(exchange: &Exchange<'_>) -> Option<Self> {
        let flags = exchange.response_flags() & !flags::UNREACHABLE;
        Self::of_flags(flags).filter(|_| exchange.is_from_upstream() != Some(true))
    }

    fn of_flags(flags: u64) -> Option<Self> {
        let kinds =
            [(flags::TIMEOUT, Self::TimedOut), (flags::UNREACHABLE, Self::Unreachable), (flags::RESET, Self::Reset)];
        kinds.into_iter().find(|(mask, _)| flags & mask != 0).map(|(_, event)| event)
    }
}

pub struct Blame {
    statuses: StatusSet,
    grpc_statuses: Vec<u8>,
    resets: bool,
    timeouts: bool,
    hang_after: Duration,
}

impl Blame {
    pub fn new(failures: Failures, hang_after: Duration) -> Result<Self, ConfigError> {
        let grpc_statuses = failures.grpc_statuses.unwrap_or_else(|| GRPC_FAULTS.into());
        let are_errors = grpc_statuses.iter().all(|status| (1..=16).contains(status));
        ensure(are_errors, "grpc_statuses", "not all are gRPC errors; use 1 to 16")?;
        Ok(Self {
            statuses: failures.statuses.unwrap_or_else(|| StatusSet::range(500, 500).and(StatusSet::range(502, 599))),
            grpc_statuses,
            resets: failures.resets.unwrap_or(true),
            timeouts: failures.timeouts.unwrap_or(true),
            hang_after,
        })
    }

    /// `had_begun` says that the response's headers came before this event.
    pub fn judge(&self, event: Event, had_begun: bool, timing: &Timing, exchange: &Exchange<'_>) -> Outcome {
        let has_hung = || !had_begun && timing.waited(exchange, self.hang_after) >= self.hang_after;
        let is_failure = match event {
            Event::Http(status) if !self.statuses.contains(status) => return Outcome::Success,
            Event::Grpc(status) if !self.grpc_statuses.contains(&status) => return Outcome::Success,
            Event::Overloaded => return Outcome::Shed,
            Event::Unrelated => false,
            Event::Unreachable => self.resets,
            Event::Abandoned => self.timeouts && has_hung(),
            Event::Reset if !self.resets => false,
            Event::TimedOut if !self.timeouts => false,
            _ => has_hung() || !self.is_callers_doing(event, timing, exchange),
        };
        if is_failure { Outcome::Failure } else { Outcome::Unknown }
    }

    /// An upstream that runs out of the caller's time, or of patience with its upload, may report
    /// that as any kind of error.
    fn is_callers_doing(&self, event: Event, timing: &Timing, exchange: &Exchange<'_>) -> bool {
        let now = exchange.now();
        if exchange.request_ended_at().is_none() && (event == Event::TimedOut || now - timing.began >= self.hang_after)
        {
            return true;
        }
        timing.callers_budget(exchange).is_some_and(|budget| {
            // An upstream may turn down a tiny budget without spending it.
            let is_turned_down = matches!(event, Event::Http(408 | 504) | Event::Grpc(4)) && budget < self.hang_after;
            is_turned_down || timing.has_spent(budget, now)
        })
    }
}
