//! A key's stored record, and which record a full table gives up.

use seawall_core::{Duration, Instant, Worth};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::meter::{Meter, State};

/// No clock reaches this bit before the year 2262.
const WAS_REFUSED: u64 = 1 << 63;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Record {
    at_and_mark: u64,
    amount: u64,
}

/// A full table empties one tier before it touches the next.
enum Tier {
    Light,
    OverHalfSpent,
    Refused,
}

impl Record {
    pub fn new(state: State, was_refused: bool) -> Self {
        let mark = if was_refused { WAS_REFUSED } else { 0 };
        Self { at_and_mark: state.at.as_nanos() | mark, amount: state.amount }
    }

    pub fn state(self) -> State {
        State { at: Instant::from_nanos(self.at_and_mark & !WAS_REFUSED), amount: self.amount }
    }

    /// Whether the key has been refused since its allowance was last whole.
    pub fn was_refused(self) -> bool {
        self.at_and_mark & WAS_REFUSED != 0
    }

    /// Nothing is pinned, so a newcomer always gets a record and is limited from its first request.
    pub fn worth(self, meter: &dyn Meter, now: Instant) -> Worth {
        let Some(usage) = meter.usage(self.state(), now) else { return Worth::Expired };
        let idle = (now - self.state().at + Duration::from_millis(1)).as_secs_f64();
        let (tier, score) = if self.was_refused() {
            (Tier::Refused, usage.spent)
        } else if usage.spent * 2.0 > f64::from(meter.size()) {
            // Among equals the newest goes. Where one request spends everything, a flood's keys then
            // replace each other.
            (Tier::OverHalfSpent, libm::ceil(usage.spent) + idle / (idle + 1.0))
        } else {
            // By amount alone, a busy newcomer would be dropped before it could outgrow idle keys.
            (Tier::Light, usage.spent / idle)
        };
        // The bits of positive floats sort as the numbers do.
        Worth::Rank((tier as u64) << 62 | score.to_bits() >> 2)
    }
}
