//! What a request asks of a limiter, and what it is told.

use seawall_core::{Duration, Instant, StateError};

use crate::client::Client;
use crate::fleet::Ask;

#[derive(Clone, Copy)]
pub struct Demand {
    pub client: Client,
    pub cost: u32,
}

#[derive(Clone, Copy)]
pub struct Patience {
    /// Of the rule's `max_wait`.
    pub left: Duration,
    /// How long the request has been waiting for the rate limit service.
    pub on_service: Duration,
    /// Whether this rule has counted it among those that wait for the service.
    pub is_enlisted: bool,
}

/// Proof of a charge, needed to undo it.
#[derive(Clone, Copy)]
pub struct Ticket(pub Instant);

/// What is left of a key's allowance.
#[derive(Clone, Copy)]
pub struct Standing {
    pub remaining: u32,
    pub reset: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    Go {
        wait: Duration,
    },
    Refuse {
        retry_after: Duration,
    },
    /// It costs more than the whole allowance, so no retry can help.
    TooDear,
}

/// A cause of a wait or a refusal other than the limit itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hitch {
    AwaitsService,
    ServiceUnavailable,
}

pub struct Ruling {
    pub decision: Decision,
    pub standing: Option<Standing>,
    pub ticket: Option<Ticket>,
    pub hitch: Option<Hitch>,
    pub ask: Option<Ask>,
}

impl Decision {
    pub const NOW: Self = Self::Go { wait: Duration::ZERO };

    pub fn after(wait: Duration, patience: Duration) -> Self {
        if wait <= patience { Self::Go { wait } } else { Self::Refuse { retry_after: wait } }
    }

    pub fn is_refusal(self) -> bool {
        !matches!(self, Self::Go { .. })
    }
}

impl Ruling {
    pub fn new(decision: Decision, standing: Option<Standing>) -> Self {
        Self { decision, standing, ticket: None, hitch: None, ask: None }
    }
}

impl From<StateError> for Ruling {
    fn from(error: StateError) -> Self {
        match error {
            StateError::Contended => Self::new(Decision::Refuse { retry_after: Duration::ZERO }, None),
            StateError::Host | StateError::Full => Self::new(Decision::NOW, None),
        }
    }
}
