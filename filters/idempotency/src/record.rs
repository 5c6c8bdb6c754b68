//! What is kept under a key, and what it means for a later request.

use alloc::vec::Vec;

use seawall_core::{Duration, Reason};
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::identity::Fingerprint;

/// The first byte of a record in etcd. A [`Head`] follows, and then any recorded response.
const VERSION: u8 = 1;

const RUNNING: u8 = 1;
const UNKNOWN: u8 = 2;
const ANSWERED: u8 = 3;

/// How a request that was let go came to an end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending<'a> {
    /// It surely did nothing.
    Freed,
    Unknown,
    /// With the recorded response, or with nothing if that could not be kept.
    Answered(&'a [u8]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Head {
    state: u8,
    /// Random for each claim, so that only the request that made it can end it.
    pub owner: [u8; 8],
    pub fingerprint: Fingerprint,
    /// Nanoseconds on the store's clock: the steady one in a proxy, and since 1970 in etcd.
    running_until: U64,
}

impl Head {
    pub fn new(owner: [u8; 8], fingerprint: Fingerprint) -> Self {
        Self { state: RUNNING, owner, fingerprint, running_until: U64::ZERO }
    }

    pub fn start(&mut self, now: u64, max_run_time: Duration) {
        self.running_until = now.saturating_add(max_run_time.as_nanos()).into();
    }

    /// `None` if the record is to be removed.
    pub fn ended(self, ending: Ending<'_>) -> Option<Self> {
        match ending {
            Ending::Freed => None,
            Ending::Unknown => Some(Self { state: UNKNOWN, ..self }),
            Ending::Answered(_) => Some(Self { state: ANSWERED, ..self }),
        }
    }

    /// What a later request with this key is told.
    pub fn answer_to(&self, later: &Fingerprint, has_response: bool, now: u64) -> Reason {
        match self.state {
            _ if !self.fingerprint.matches(later) => Reason::KeyMismatch,
            RUNNING if now < self.running_until.get() => Reason::InProgress,
            ANSWERED if has_response => Reason::Replayed,
            ANSWERED => Reason::AlreadyDone,
            _ => Reason::OutcomeUnknown,
        }
    }

    pub fn encode(&self, response: &[u8]) -> Vec<u8> {
        [&[VERSION], self.as_bytes(), response].concat()
    }

    /// With the response. `None` for a version that this release does not know.
    pub fn decode(record: &[u8]) -> Option<(Self, &[u8])> {
        Self::read_from_prefix(record.strip_prefix(&[VERSION])?).ok()
    }
}
