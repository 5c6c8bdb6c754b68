//! The time that a limit goes by. Windows follow the wall clock, so that a day ends at midnight UTC
//! on every proxy.

use core::cell::Cell;

use seawall_core::{Env, Instant};

pub struct Clock<'a> {
    /// Absent for the steady clock.
    env: Option<&'a Env<'a>>,
    /// A steady time and the wall time read with it.
    last: Cell<Option<(Instant, Instant)>>,
}

impl<'a> Clock<'a> {
    pub fn steady() -> Self {
        Self { env: None, last: Cell::new(None) }
    }

    pub fn wall(env: &'a Env<'a>) -> Self {
        Self { env: Some(env), ..Self::steady() }
    }

    /// Reads the wall clock once in each attempt at an update, and so after the stored value.
    pub fn at(&self, steady: Instant) -> Option<Instant> {
        let Some(env) = self.env else { return Some(steady) };
        if self.last.get().is_none_or(|(then, _)| then != steady) {
            self.last.set(Some((steady, Instant::from_nanos(env.unix_time()?.as_nanos()))));
        }
        self.last.get().map(|(_, wall)| wall)
    }
}
