//! Makes one queue of all the workers' queues.
//!
//! A held request lives on its worker, so the gate knows only a [`Line`] for each worker and
//! priority that has any. A worker takes a free slot if the lines ahead of its own leave one, and
//! otherwise signals their workers. Nothing is handed over, so nothing is lost if one of them dies.

use core::cmp::Reverse;

use seawall_core::{Duration, Instant, WorkerId};
use smallvec::SmallVec;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use super::{Gate, Tenant, Ticket, Turn};
use crate::priority::Priority;
use crate::queue::{Place, Queue};

/// A worker with a queue publishes it several times as often as this.
const LINE_LEASE: Duration = Duration::from_secs(1);

type Workers = SmallVec<[WorkerId; 4]>;

/// What becomes of one of the asking worker's waiters.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Admitted(Ticket),
    Expired,
    /// Pushed out of a full queue.
    Evicted,
}

pub enum Move {
    Settle(Place, Fate),
    /// This worker can do no more, but these may.
    Signal(Workers),
}

/// The requests of one priority that wait on one worker.
#[derive(Clone, Copy, Debug, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Line {
    oldest: Instant,
    newest: Instant,
    /// Its worker will have published it again by then, unless that is dead.
    pub expires: Instant,
    worker: WorkerId,
    pub priority: Priority,
    pub count: u32,
    /// Whose request is next.
    tenant: Tenant,
}

impl Gate {
    /// Publishes a worker's queue and gives its next move. The worker asks again after each
    /// [`Move::Settle`]. It needs no address, and passes `None`, while it has never held a request.
    pub fn next_move(&mut self, turn: &Turn<'_>, worker: Option<WorkerId>, queue: &Queue) -> Move {
        self.expire(turn);
        if let Some(worker) = worker {
            self.publish(turn, worker, queue);
        }
        self.review(turn, false);
        let mut signals = SmallVec::new();
        if self.lines.is_empty() {
            return Move::Signal(signals);
        }
        let settled =
            self.share_out(turn, worker, queue, &mut signals).or_else(|| self.trim(turn, worker, queue, &mut signals));
        settled.unwrap_or(Move::Signal(signals))
    }

    /// Goes through the lines in order of service for as long as there are free slots.
    fn share_out(
        &mut self,
        turn: &Turn<'_>,
        me: Option<WorkerId>,
        queue: &Queue,
        signals: &mut Workers,
    ) -> Option<Move> {
        let policy = turn.policy;
        let mut order: SmallVec<[Line; 8]> = self.lines.iter().copied().collect();
        order.sort_unstable_by_key(|line| {
            let by_age =
                if self.is_standing(turn, line.priority) { !line.newest.as_nanos() } else { line.oldest.as_nanos() };
            (Reverse(line.priority), self.slots.held_by(line.tenant), by_age, line.worker)
        });
        let mut spoken_for = self.in_flight();
        for line in order {
            let free = self.limit(policy, line.priority).saturating_sub(spoken_for);
            if free == 0 || !self.is_within_share(policy, line.priority, line.tenant) {
                continue;
            }
            if Some(line.worker) == me {
                let newest = self.is_standing(turn, line.priority);
                let (place, waiter) = queue.next(line.priority, newest, |tenant| self.slots.held_by(tenant))?;
                let fate = if waiter.expires <= turn.now {
                    Fate::Expired
                } else {
                    Fate::Admitted(self.admit(turn, waiter.tenant))
                };
                return Some(Move::Settle(place, fate));
            }
            spoken_for = spoken_for.saturating_add(line.count.min(free));
            if !signals.contains(&line.worker) {
                signals.push(line.worker);
            }
        }
        None
    }

    /// Has the oldest, least important request dropped if too many wait.
    fn trim(&mut self, turn: &Turn<'_>, me: Option<WorkerId>, queue: &Queue, signals: &mut Workers) -> Option<Move> {
        let most = turn.policy.max_queue;
        // A signalled worker is about to shorten the queue, and will then look at its length.
        let overflows = queue.total() > most || (signals.is_empty() && self.waiting() > most);
        if !overflows {
            return None;
        }
        // A worker that stalls must not let another's queue grow without bound.
        let only_mine = queue.total() > most;
        let lines = self.lines.iter().filter(|line| !only_mine || Some(line.worker) == me);
        let last = *lines.min_by_key(|line| (line.priority, line.oldest, line.worker))?;
        if Some(last.worker) != me {
            signals.push(last.worker);
            return None;
        }
        let (place, waiter) = queue.end(last.priority, false)?;
        if !self.may_refuse(turn.policy) && waiter.expires > turn.now {
            return Some(Move::Settle(place, Fate::Admitted(self.admit(turn, waiter.tenant))));
        }
        self.note_drop(turn.now, last.priority);
        Some(Move::Settle(place, Fate::Evicted))
    }

    fn publish(&mut self, turn: &Turn<'_>, worker: WorkerId, queue: &Queue) {
        self.lines.retain(|line| line.worker != worker);
        for priority in Priority::ALL {
            let next = || queue.next(priority, self.is_standing(turn, priority), |tenant| self.slots.held_by(tenant));
            if let Some((_, oldest)) = queue.end(priority, false)
                && let Some((_, newest)) = queue.end(priority, true)
                && let Some((_, next)) = next()
            {
                self.lines.push(Line {
                    oldest: oldest.arrived,
                    newest: newest.arrived,
                    expires: (newest.arrived + turn.policy.max_queue_age).min(turn.now + LINE_LEASE),
                    worker,
                    priority,
                    count: queue.count(priority),
                    tenant: next.tenant,
                });
            }
        }
    }
}
