//! Lets one filter act on another's distress without knowing that filter: a breaker or shedder
//! raises its rule's flag, and whoever named the rule reads it.

use crate::{Change, Env, Instant, SharedCell};

/// One rule's flag. It is common to both directions, so that an inbound rule can follow an
/// outbound breaker. It costs nothing unless some rule watches it.
pub struct Pressure(pub(crate) Option<SharedCell<Instant>>);

impl Pressure {
    /// Keeps the flag up until at least `until`. It falls by itself, so a dead worker cannot strand it.
    pub fn raise(&self, env: &Env<'_>, until: Instant) {
        self.change(env, |current| if current < until { Change::Put(until) } else { Change::Keep });
    }

    pub fn clear(&self, env: &Env<'_>) {
        self.change(env, |current| if current > Instant::ZERO { Change::Remove } else { Change::Keep });
    }

    pub fn is_raised(&self, env: &Env<'_>) -> bool {
        let until = self.0.as_ref().and_then(|cell| cell.get(env).ok().flatten());
        until.is_some_and(|until| env.now() < until)
    }

    fn change(&self, env: &Env<'_>, change: impl Fn(Instant) -> Change<Instant>) {
        if let Some(cell) = &self.0 {
            // A failure is already counted, and the next call tries again.
            let _ = cell.update(env, |current, _| (change(current.unwrap_or_default()), ()));
        }
    }
}
