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
}

/// How a reason appears to callers.
pub struct Wording {
    pub name: &'static str,
    pub status: u16,
    pub grpc_status: u8,
    pub detail: &'static str,
}

impl Reason {
    pub const ALL: [Self; 9] = [
        Self::RateLimited,
        Self::Denied,
        Self::CircuitOpen,
        Self::Overloaded,
        Self::QueueTimeout,
        Self::RetryBudget,
        Self::DeadlineExceeded,
        Self::Stale,
        Self::Fallback,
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
        !matches!(self, Self::Stale | Self::Fallback)
    }

    /// Refusals that mean the service is alive and protecting itself.
    pub const fn is_shedding(self) -> bool {
        matches!(self, Self::Overloaded | Self::QueueTimeout | Self::RetryBudget)
    }
}
