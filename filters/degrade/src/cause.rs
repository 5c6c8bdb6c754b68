//! Why a request is answered without its upstream's response.

use alloc::vec::Vec;

use seawall_core::status::{StatusSet, flags};
use seawall_core::{Answer, Exchange, Reason};

use crate::Trigger;

/// No host, no connection, or a broken one.
const UNREACHABLE: u64 = flags::UNREACHABLE | flags::RESET | flags::LOCAL_RESET | flags::OVERFLOW | flags::NO_CLUSTER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Status,
    Reset,
    Timeout,
    Refused,
    Slow,
    Forced,
    Pressure,
    Fresh,
    Revalidating,
    SharedFailure,
}

impl Cause {
    /// For the metric and Cache-Status, in the order of the variants.
    pub const NAMES: [&str; 10] = [
        "status",
        "reset",
        "timeout",
        "refused",
        "slow",
        "forced",
        "pressure",
        "fresh",
        "revalidating",
        "shared_failure",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES.get(self as usize).copied().unwrap_or_default()
    }
}

/// The failures that a rule answers in place of.
pub struct Triggers {
    statuses: StatusSet,
    others: Vec<Trigger>,
}

impl Triggers {
    pub fn new(statuses: Option<StatusSet>, others: Option<Vec<Trigger>>) -> Self {
        use Trigger::{CircuitOpen, Overloaded, QueueTimeout, Reset, Timeout};
        Self {
            // RFC 5861, 4.
            statuses: statuses.unwrap_or_else(|| [500, 502, 503, 504].into_iter().collect()),
            others: others.unwrap_or_else(|| [Reset, Timeout, CircuitOpen, Overloaded, QueueTimeout].into()),
        }
    }

    pub fn of_refusal(&self, reason: Reason) -> Option<Cause> {
        match reason {
            Reason::DeadlineExceeded => self.heed(Trigger::Timeout, Cause::Timeout),
            Reason::CircuitOpen => self.heed(Trigger::CircuitOpen, Cause::Refused),
            Reason::Overloaded => self.heed(Trigger::Overloaded, Cause::Refused),
            Reason::QueueTimeout => self.heed(Trigger::QueueTimeout, Cause::Refused),
            Reason::RetryBudget => self.heed(Trigger::RetryBudget, Cause::Refused),
            Reason::RateLimited => self.heed(Trigger::RateLimited, Cause::Refused),
            _ => None,
        }
    }

    /// In `on_response`.
    pub fn of_response(&self, exchange: &Exchange<'_>) -> Option<Cause> {
        if let Answer::Own(reason) = exchange.answer()? {
            return self.of_refusal(reason);
        }
        let status = exchange.status().filter(|status| *status >= 400)?;
        // Flags left by an attempt that was retried say nothing about the upstream's own response.
        let flags = if status >= 500 && !is_from_upstream(exchange) { exchange.response_flags() } else { 0 };
        if flags & flags::UNAUTHORIZED != 0 {
            None
        } else if flags & flags::TIMEOUT != 0 {
            self.heed(Trigger::Timeout, Cause::Timeout)
        } else if flags & UNREACHABLE != 0 {
            self.heed(Trigger::Reset, Cause::Reset)
        } else {
            self.statuses.contains(status).then_some(Cause::Status)
        }
    }

    fn heed(&self, trigger: Trigger, cause: Cause) -> Option<Cause> {
        self.others.contains(&trigger).then_some(cause)
    }
}

fn is_from_upstream(exchange: &Exchange<'_>) -> bool {
    exchange.is_from_upstream() != Some(false)
}
