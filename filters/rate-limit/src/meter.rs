//! The algorithms, as pure functions of one key's state and the time.
//!
//! A state holds amounts, not deadlines, so it still means the same after a reload changes the limit.

mod bucket;
mod slots;
#[cfg(test)]
mod tests;
mod warm_up;
mod window;

use seawall_core::{Duration, Instant};

pub use self::bucket::Bucket;
pub use self::slots::{RENEW_SLOTS_EVERY, Slots};
pub use self::warm_up::WarmUp;
pub use self::window::Window;

/// What a meter remembers about a key. Each gives the fields its own meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub at: Instant,
    pub amount: u64,
}

/// The earliest that a request could go, and the state if it takes that turn.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub wait: Duration,
    pub turn: Instant,
    pub state: State,
}

/// How much of an allowance is gone.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// Above [`Meter::size`] while requests wait.
    pub spent: f64,
    pub whole_in: Duration,
}

pub trait Meter {
    /// The most that can be spent at once.
    fn size(&self) -> u32;

    /// The greatest cost that could ever pass.
    fn dearest(&self) -> u32 {
        self.size()
    }

    /// `state` is one that has a [`usage`](Self::usage), and `cost` at most [`dearest`](Self::dearest).
    fn offer(&self, state: Option<State>, now: Instant, cost: u32) -> Offer;

    /// Undoes an offer that was taken, as far as that cannot let too many through.
    fn give_back(&self, state: State, now: Instant, cost: u32, turn: Instant) -> State;

    /// `None` once the state is the same as none.
    fn usage(&self, state: State, now: Instant) -> Option<Usage>;
}

/// Later requests keep their turns, so giving back one from the middle of a queue would have two
/// requests leave together.
fn undo_if_last(meter: &impl Meter, [state, undone]: [State; 2], now: Instant, cost: u32, turn: Instant) -> State {
    const ROUNDING: Duration = Duration::from_nanos(1_000);
    if meter.offer(Some(undone), now, cost).turn <= turn.max(now) + ROUNDING { undone } else { state }
}

fn nanos(duration: Duration) -> f64 {
    duration.as_nanos() as f64
}

/// To the nearest nanosecond, which hides floating-point error. Negative values become zero.
fn duration(nanos: f64) -> Duration {
    Duration::from_nanos((nanos + 0.5) as u64)
}
