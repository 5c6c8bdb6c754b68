use alloc::collections::{BTreeMap, BTreeSet};

use crate::{Instant, StreamId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    Hold,
    Alarm { stage: usize },
}

/// At most one of each timer for each open stream.
#[derive(Default)]
pub(super) struct Timers {
    by_time: BTreeSet<(Instant, StreamId, Timer)>,
    by_stream: BTreeMap<(StreamId, Timer), Instant>,
}

impl Timers {
    pub(super) fn set(&mut self, id: StreamId, timer: Timer, at: Instant) {
        self.cancel(id, timer);
        self.by_stream.insert((id, timer), at);
        self.by_time.insert((at, id, timer));
    }

    pub(super) fn cancel(&mut self, id: StreamId, timer: Timer) {
        if let Some(at) = self.by_stream.remove(&(id, timer)) {
            self.by_time.remove(&(at, id, timer));
        }
    }

    pub(super) fn cancel_all(&mut self, id: StreamId) {
        while let Some((&(_, timer), _)) =
            self.by_stream.range((id, Timer::Hold)..).next().filter(|((owner, _), _)| *owner == id)
        {
            self.cancel(id, timer);
        }
    }

    pub(super) fn earliest(&self) -> Option<Instant> {
        self.by_time.first().map(|(at, ..)| *at)
    }

    pub(super) fn take_due(&mut self, now: Instant) -> Option<(StreamId, Timer)> {
        let &(_, id, timer) = self.by_time.first().filter(|(at, ..)| *at <= now)?;
        self.cancel(id, timer);
        Some((id, timer))
    }
}
