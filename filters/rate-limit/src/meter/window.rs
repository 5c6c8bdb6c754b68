//! Fixed and sliding windows, which begin at whole multiples of their length.
//!
//! The state is the latest turn given, with the counts of its window and the one before.

use core::num::NonZeroU64;

use seawall_core::{Duration, Instant};

use super::{Meter, Offer, State, Usage, nanos};

/// Time cut into equal windows.
#[derive(Clone, Copy)]
pub(super) struct Grid(NonZeroU64);

/// A window's count, and the count of the one before.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub current: u32,
    pub previous: u32,
}

impl Counts {
    fn of(state: State) -> Self {
        Self { current: state.amount as u32, previous: (state.amount >> 32) as u32 }
    }

    fn state(self, at: Instant) -> State {
        State { at, amount: u64::from(self.previous) << 32 | u64::from(self.current) }
    }
}

impl Grid {
    pub(super) fn new(length: Duration) -> Self {
        Self(NonZeroU64::new(length.as_nanos()).unwrap_or(NonZeroU64::MIN))
    }

    fn length(self) -> Duration {
        Duration::from_nanos(self.0.get())
    }

    fn end_of_window(self, at: Instant) -> Instant {
        at - Duration::from_nanos(at.as_nanos() % self.0) + self.length()
    }

    fn windows_between(self, earlier: Instant, later: Instant) -> u64 {
        (later.as_nanos() / self.0).saturating_sub(earlier.as_nanos() / self.0)
    }

    pub(super) fn counts(self, state: Option<State>, at: Instant) -> Counts {
        match state.map(|state| (self.windows_between(state.at, at), Counts::of(state))) {
            Some((0, counts)) => counts,
            Some((1, counts)) => Counts { current: 0, previous: counts.current },
            _ => Counts::default(),
        }
    }

    pub(super) fn add(self, state: Option<State>, at: Instant, cost: u32) -> State {
        let counts = self.counts(state, at);
        Counts { current: counts.current.saturating_add(cost), ..counts }.state(at)
    }

    pub(super) fn subtract(self, state: State, added_at: Instant, cost: u32) -> State {
        let mut counts = Counts::of(state);
        match self.windows_between(added_at, state.at) {
            0 => counts.current = counts.current.saturating_sub(cost),
            1 => counts.previous = counts.previous.saturating_sub(cost),
            _ => {}
        }
        counts.state(state.at)
    }
}

pub struct Window {
    grid: Grid,
    limit: u32,
    slides: bool,
    max_wait: Duration,
}

impl Window {
    pub fn fixed(limit: u32, per: Duration, max_wait: Duration) -> Self {
        Self { grid: Grid::new(per), limit, slides: false, max_wait }
    }

    pub fn sliding(limit: u32, per: Duration, max_wait: Duration) -> Self {
        Self { slides: true, ..Self::fixed(limit, per, max_wait) }
    }

    /// The first moment from `start` on at which `cost` fits.
    fn first_fit(&self, state: Option<State>, mut start: Instant, cost: u32) -> Instant {
        let room = self.limit.saturating_sub(cost);
        if self.grid.counts(state, start).current > room {
            start = self.grid.end_of_window(start);
        }
        let counts = self.grid.counts(state, start);
        let room = room.saturating_sub(counts.current);
        if !self.slides || counts.previous <= room {
            return start;
        }
        // The previous count weighs as much as the share of this window that is still to come.
        let scaled = u128::from(self.grid.length().as_nanos()).saturating_mul(room.into());
        let still_to_come = scaled.checked_div(counts.previous.into()).unwrap_or(0) as u64;
        start.max(self.grid.end_of_window(start) - Duration::from_nanos(still_to_come))
    }

    /// A turn further ahead than any wait shows that the clock stepped back. Time then stands still
    /// until it catches up.
    fn steadied(&self, state: State, now: Instant) -> Instant {
        if state.at > now + self.max_wait { state.at } else { now }
    }
}

impl Meter for Window {
    fn size(&self) -> u32 {
        self.limit
    }

    fn offer(&self, state: Option<State>, now: Instant, cost: u32) -> Offer {
        let (now, start) = state.map_or((now, now), |state| (self.steadied(state, now), state.at.max(now)));
        let turn = self.first_fit(state, start, cost);
        Offer { wait: turn - now, turn, state: self.grid.add(state, turn, cost) }
    }

    fn give_back(&self, state: State, _: Instant, cost: u32, turn: Instant) -> State {
        self.grid.subtract(state, turn, cost)
    }

    fn usage(&self, state: State, now: Instant) -> Option<Usage> {
        let length = self.grid.length();
        // After a long step back, starting afresh is better than standing still.
        if state.at > now + self.max_wait + length {
            return None;
        }
        let latest = state.at.max(now);
        let (counts, end) = (self.grid.counts(Some(state), latest), self.grid.end_of_window(latest));
        let fading = if self.slides { f64::from(counts.previous) * nanos(end - latest) / nanos(length) } else { 0.0 };
        let is_queueing = latest > self.steadied(state, now);
        let spent = f64::from(counts.current) + if is_queueing { self.limit.into() } else { fading };
        let whole_at = if self.slides && counts.current > 0 { end + length } else { end };
        (spent > 0.0).then(|| Usage { spent, whole_in: whole_at - now })
    }
}
