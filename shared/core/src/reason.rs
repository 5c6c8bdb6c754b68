//! Why Seawall answered in place of the upstream.

pub const REASON_HEADER: &str = "x-seawall-reason";

/// One reason feeds the `x-seawall-reason` header, the metric and the access log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    RateLimited,
    Denied,
    CircuitOpen,
    Overloaded,
    QueueTimeout,
    RetryBudget,
    DeadlineExceeded,
    Stale,
    Fallback,
    Replayed,
    InProgress,
    OutcomeUnknown,
    AlreadyDone,
    KeyMismatch,
    KeyMissing,
    StoreUnavailable,
}

/// How a reason appears to callers.
pub struct Wording {
    pub name: &'static str,
    pub status: u16,
    pub grpc_status: u8,
    pub detail: &'static str,
}

impl Reason {
    pub const ALL: [Self; 16] = [
        Self::RateLimited,
        Self::Denied,
        Self::CircuitOpen,
        Self::Overloaded,
        Self::QueueTimeout,
        Self::RetryBudget,
        Self::DeadlineExceeded,
        Self::Stale,
        Self::Fallback,
        Self::Replayed,
        Self::InProgress,
        Self::OutcomeUnknown,
        Self::AlreadyDone,
        Self::KeyMismatch,
        Self::KeyMissing,
        Self::StoreUnavailable,
    ];

    pub const fn wording(self) -> Wording {
        let (name, status, grpc_status, detail) = match self {
            Self::RateLimited => ("rate_limited", 429, 8, "The rate limit is used up."),
            Self::Denied => ("denied", 403, 7, "This caller is not allowed."),
            Self::CircuitOpen => ("circuit_open", 503, 14, "The service is failing, so calls to it are paused."),
            Self::Overloaded => ("overloaded", 503, 14, "The service is overloaded."),
            Self::QueueTimeout => ("queue_timeout", 503, 14, "The request waited too long for its turn."),
            Self::RetryBudget => ("retry_budget", 503, 14, "Too many requests are retries."),
            Self::DeadlineExceeded => ("deadline_exceeded", 504, 4, "The request ran out of time."),
            Self::Stale => ("stale", 200, 14, "The service is unavailable."),
            Self::Fallback => ("fallback", 200, 14, "The service is unavailable."),
            Self::Replayed => ("replayed", 200, 6, "The request has already run."),
            Self::InProgress => ("in_progress", 409, 10, "A request with this key is still running."),
            Self::OutcomeUnknown => {
                ("outcome_unknown", 409, 9, "A request with this key may have run, but got no answer.")
            }
            Self::AlreadyDone => {
                ("already_done", 409, 6, "A request with this key ran, but its response was not kept.")
            }
            Self::KeyMismatch => ("key_mismatch", 422, 9, "This key was used for a different request."),
            Self::KeyMissing => ("key_missing", 400, 3, "The request needs one idempotency key and a known caller."),
            Self::StoreUnavailable => ("store_unavailable", 503, 14, "A store is unavailable, so nothing was run."),
        };
        Wording { name, status, grpc_status, detail }
    }

    pub const fn name(self) -> &'static str {
        self.wording().name
    }

    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.name().as_bytes() == name)
    }

    /// False for the replies that stand in for a good response.
    pub const fn is_refusal(self) -> bool {
        !matches!(self, Self::Stale | Self::Fallback | Self::Replayed)
    }

    /// Refusals that mean the service is alive and protecting itself.
    pub const fn is_shedding(self) -> bool {
        matches!(self, Self::Overloaded | Self::QueueTimeout | Self::RetryBudget)
    }
}
