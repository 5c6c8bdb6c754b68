//! A cap on requests in flight.
//!
//! A VM that dies gives nothing back. So a slot counts only in the generation that took it and the
//! next, and a request that runs on moves its slot forward.

use seawall_core::{Duration, Instant};

use super::window::Grid;
use super::{Meter, Offer, State, Usage};

const GENERATION: Duration = Duration::from_secs(30);

/// Half a generation, so that a late timer loses nothing.
pub const RENEW_SLOTS_EVERY: Duration = Duration::from_secs(15);

/// Nothing tells when a slot will be free.
const ADVISED_WAIT: Duration = Duration::from_secs(1);

pub struct Slots {
    generations: Grid,
    limit: u32,
}

impl Slots {
    pub fn new(limit: u32) -> Self {
        Self { generations: Grid::new(GENERATION), limit }
    }

    fn taken(&self, state: Option<State>, now: Instant) -> u32 {
        let counts = self.generations.counts(state, now);
        counts.current.saturating_add(counts.previous)
    }
}

impl Meter for Slots {
    fn size(&self) -> u32 {
        self.limit
    }

    fn offer(&self, state: Option<State>, now: Instant, cost: u32) -> Offer {
        let fits = cost <= self.limit.saturating_sub(self.taken(state, now));
        let wait = if fits { Duration::ZERO } else { ADVISED_WAIT };
        Offer { wait, turn: now, state: self.generations.add(state, now, cost) }
    }

    fn give_back(&self, state: State, _: Instant, cost: u32, turn: Instant) -> State {
        self.generations.subtract(state, turn, cost)
    }

    fn usage(&self, state: State, now: Instant) -> Option<Usage> {
        let taken = self.taken(Some(state), now);
        (taken > 0).then(|| Usage { spent: taken.into(), whole_in: ADVISED_WAIT })
    }
}
