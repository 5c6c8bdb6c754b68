//! One rule's state across all workers, and every decision that depends on it.

mod lines;
mod record;
mod slots;
mod strain;

use alloc::vec::Vec;

use seawall_core::{Duration, Instant, UnixTime};

use self::lines::Line;
pub use self::lines::{Fate, Move};
pub use self::slots::Tenant;
use self::slots::{Slot, Slots};
use self::strain::Strain;
use crate::auto::{Controller, Ending, Mark, Scale};
use crate::priority::{PerPriority, Priority};

/// Twice Envoy's default route timeout.
const FIXED_SLOT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// `None` is `auto`.
    pub concurrency: Option<u32>,
    pub max_queue_age: Duration,
    pub max_queue: u32,
    pub slot_timeout: Option<Duration>,
    /// Whether slots are shared out among tenants.
    pub fair: bool,
}

impl Policy {
    fn scale(&self) -> Scale {
        Scale::new(self.max_queue_age)
    }
}

/// Who is asking, and when.
pub struct Turn<'a> {
    pub policy: &'a Policy,
    pub now: Instant,
    /// Read only under overload, to keep experiments in step with other proxies.
    pub wall: &'a dyn Fn() -> UnixTime,
}

/// An admitted request's hold on a slot.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    slot: Slot,
    mark: Option<Mark>,
}

impl Ticket {
    /// Leaves the time before `start` out of the request's latency.
    pub fn timed_from(self, start: Instant) -> Self {
        Self { mark: self.mark.map(|mark| mark.timed_from(start)), ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Arrival {
    Admitted(Ticket),
    /// There is no slot and no queue.
    Full,
    Waits(Terms),
}

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub longest: Duration,
    /// The service seems healthy, so the request should ask for [`Gate::end_pause`] in time.
    pub is_pause: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gate {
    auto: Controller,
    /// When each priority last lost a request that had waited in full, or that found the queue full.
    dropped: PerPriority<Instant>,
    pub strain: Strain,
    slots: Slots,
    lines: Vec<Line>,
}

impl Gate {
    pub fn in_flight(&self) -> u32 {
        self.slots.in_flight()
    }

    pub fn waiting(&self) -> u32 {
        self.lines.iter().map(|line| line.count).fold(0, u32::saturating_add)
    }

    /// The limit beyond which requests of normal priority may be refused, if there is one now.
    pub fn enforced_limit(&self, policy: &Policy) -> Option<u32> {
        self.may_refuse(policy).then(|| self.limit(policy, Priority::Normal))
    }

    pub fn arrive(&mut self, turn: &Turn<'_>, priority: Priority, tenant: Tenant) -> Arrival {
        let policy = turn.policy;
        self.expire(turn);
        self.auto.arrive();
        self.review(turn, !self.has_room(policy, priority, tenant));

        let may_refuse = self.may_refuse(policy);
        let is_first = self.lines.iter().all(|line| line.priority < priority);
        if (is_first && self.has_room(policy, priority, tenant)) || (!may_refuse && self.waiting() >= policy.max_queue)
        {
            Arrival::Admitted(self.admit(turn, tenant))
        } else if policy.max_queue == 0 {
            Arrival::Full
        } else {
            let share = if self.is_standing(turn, priority) { 0.25 } else { 1.0 };
            Arrival::Waits(Terms { longest: policy.max_queue_age.scaled(share), is_pause: !may_refuse })
        }
    }

    /// Admits a paused request over the limit, unless overload was established while it waited.
    pub fn end_pause(&mut self, turn: &Turn<'_>, tenant: Tenant) -> Option<Ticket> {
        self.expire(turn);
        self.review(turn, true);
        (!self.may_refuse(turn.policy)).then(|| self.admit(turn, tenant))
    }

    pub fn release(&mut self, turn: &Turn<'_>, ticket: Ticket, ending: Ending) {
        self.slots.release(ticket.slot);
        if let Some(mark) = ticket.mark {
            self.auto.finish(turn.now, mark, ending, turn.policy.scale());
        }
    }

    /// Notes that the queue was too slow or too short for a request, which makes it a standing one.
    pub fn note_drop(&mut self, now: Instant, priority: Priority) {
        *self.dropped.of_mut(priority) = now;
    }

    fn expire(&mut self, turn: &Turn<'_>) {
        let policy = turn.policy;
        let timeout = policy.slot_timeout.unwrap_or_else(|| match policy.concurrency {
            Some(_) => FIXED_SLOT_TIMEOUT,
            None => self.auto.slot_timeout(policy.scale()),
        });
        self.slots.expire(turn.now, timeout);
        self.lines.retain(|line| line.expires > turn.now);
    }

    fn review(&mut self, turn: &Turn<'_>, one_more_waits: bool) {
        if turn.policy.concurrency.is_none() {
            let waiting = one_more_waits || !self.lines.is_empty();
            self.auto.review(turn.now, self.in_flight(), waiting, turn.policy.scale(), turn.wall);
        }
    }

    fn admit(&mut self, turn: &Turn<'_>, tenant: Tenant) -> Ticket {
        let slot = self.slots.take(turn.policy.fair.then_some(tenant));
        let in_flight = self.in_flight();
        let mark = turn.policy.concurrency.is_none().then(|| self.auto.admit(turn.now, in_flight, turn.policy.scale()));
        Ticket { slot, mark }
    }

    fn may_refuse(&self, policy: &Policy) -> bool {
        policy.concurrency.is_some() || self.auto.is_shedding()
    }

    /// A queue that has just dropped a request is no passing burst. Its oldest requests are the
    /// likeliest to have been given up on, so it serves the newest first and keeps none for long.
    fn is_standing(&self, turn: &Turn<'_>, priority: Priority) -> bool {
        // An automatic limit rises after each experiment, which empties the queue for a moment.
        let lasts = turn.policy.max_queue_age.times(if turn.policy.concurrency.is_some() { 1 } else { 4 });
        self.may_refuse(turn.policy) && turn.now - *self.dropped.of(priority) < lasts
    }

    fn limit(&self, policy: &Policy, priority: Priority) -> u32 {
        policy.concurrency.unwrap_or_else(|| match self.auto.limit(policy.scale()) {
            // The limit is an estimate, and drops for each experiment. Critical requests ride that out.
            Some(limit) if priority == Priority::Critical => (limit * 1.25 + 1.0) as u32,
            Some(limit) => (limit + 0.5) as u32,
            None => u32::MAX,
        })
    }

    fn has_room(&self, policy: &Policy, priority: Priority, tenant: Tenant) -> bool {
        self.in_flight() < self.limit(policy, priority) && self.is_within_share(policy, priority, tenant)
    }

    /// One tenant leaves a tenth of the slots, so that another need not wait for its slow requests.
    fn is_within_share(&self, policy: &Policy, priority: Priority, tenant: Tenant) -> bool {
        !policy.fair || {
            let limit = self.limit(policy, priority);
            self.slots.held_by(tenant) < limit.saturating_sub(limit.div_ceil(10)).max(1)
        }
    }
}
