//! Holding requests, and letting them go.

use alloc::collections::BTreeMap;

use seawall_core::{Duration, Env, Exchange, Instant, StreamId, Verdict, WorkerId};

use super::excess::Cause;
use super::{Claim, Shedder};
use crate::auto::{Ending, Scale};
use crate::gate::{Fate, Gate, Move, Tenant, Terms, Ticket, Turn};
use crate::priority::Priority;
use crate::queue::{Place, Queue, Waiter};

/// No signal comes when a slot expires or a worker dies, so a long wait looks again this often.
const RECHECK: Duration = Duration::from_millis(250);
/// The same, on a host that has no signals.
const POLL: Duration = Duration::from_millis(5);

#[derive(Clone, Copy)]
pub struct Wait {
    place: Place,
    waiter: Waiter,
    /// When to ask to go over the limit, if the service seemed healthy.
    pause_ends: Option<Instant>,
    /// How long it could wait if it had no stamp.
    longest: Duration,
}

/// What this worker holds.
#[derive(Default)]
pub struct Held {
    queue: Queue,
    /// Requests that have left the queue and will be resumed in a moment.
    settled: BTreeMap<StreamId, Fate>,
    /// Set when the first request is held.
    address: Option<WorkerId>,
    gets_signals: bool,
}

impl Shedder {
    /// `age` is what an earlier hop's stamp says.
    pub(super) fn enqueue(
        &mut self,
        claim: &mut Claim,
        priority: Priority,
        tenant: Tenant,
        age: Duration,
        terms: Terms,
        exchange: &mut Exchange<'_>,
    ) -> Verdict {
        let arrived = exchange.now();
        let allowed = terms.longest.min(self.policy.max_queue_age - age);
        let waiter = Waiter { stream: exchange.id(), tenant, arrived, expires: arrived + allowed };
        let held = self.held.get_mut(exchange);
        if held.address.is_none() {
            let mailbox = exchange.worker();
            held.gets_signals = mailbox.is_some();
            held.address = mailbox.or_else(|| Some(WorkerId((exchange.random() * f64::from(u32::MAX)) as u32)));
        }
        *claim = Claim::Waiting(Wait {
            place: held.queue.push(priority, waiter),
            waiter,
            pause_ends: terms.is_pause.then(|| arrived + Scale::pause_within(allowed)),
            longest: terms.longest,
        });
        exchange.count(self.metrics.queued);
        exchange.adjust(self.metrics.queue_length, 1);
        self.resume(claim, exchange)
    }

    pub fn resume(&mut self, claim: &mut Claim, exchange: &mut Exchange<'_>) -> Verdict {
        let Claim::Waiting(wait) = claim else { return Verdict::Continue };
        let Some(fate) = self.fate(wait, exchange) else {
            let recheck = if self.held.get(exchange).gets_signals { RECHECK } else { POLL };
            return Verdict::Hold {
                until: wait.pause_ends.unwrap_or(wait.waiter.expires).min(exchange.now() + recheck),
            };
        };
        let (wait, now) = (*wait, exchange.now());
        *claim = Claim::None;
        exchange.adjust(self.metrics.queue_length, -1);
        let cause = match fate {
            Fate::Admitted(ticket) if now <= wait.waiter.expires => {
                exchange.observe(self.metrics.queue_wait_ms, (now - wait.waiter.arrived).as_millis());
                return self.admit(claim, ticket, exchange);
            }
            Fate::Admitted(unused) => {
                self.give_back(unused, exchange);
                self.cause_of_expiry(&wait, exchange)
            }
            Fate::Expired => self.cause_of_expiry(&wait, exchange),
            Fate::Evicted => Cause::Full,
        };
        self.excess.shed(cause, wait.place.priority, exchange)
    }

    /// Withdraws a request that ended while it waited.
    pub(super) fn leave(&mut self, wait: Wait, env: &Env<'_>) {
        env.count(self.metrics.abandoned);
        env.adjust(self.metrics.queue_length, -1);
        let held = self.held.get_mut(env);
        held.queue.remove(wait.place);
        match held.settled.remove(&wait.waiter.stream) {
            Some(Fate::Admitted(unused)) => self.give_back(unused, env),
            _ => self.serve_queue(env),
        }
    }

    pub fn serve_queue(&mut self, env: &Env<'_>) {
        self.change_and_serve(env, |_, _| {});
    }

    /// Applies `change` to the gate, and in the same update begins to give out any free slots.
    pub(super) fn change_and_serve(&mut self, env: &Env<'_>, change: impl Fn(&mut Gate, &Turn<'_>)) {
        let mut change = Some(change);
        // Every pass but the last takes a request out of the queue.
        loop {
            let (held, change) = (self.held.get(env), change.take());
            let next = self.update(env, |gate, turn| {
                if let Some(change) = &change {
                    change(gate, turn);
                }
                gate.next_move(turn, held.address, &held.queue)
            });
            match next {
                Ok(Move::Settle(place, fate)) => {
                    let held = self.held.get_mut(env);
                    let Some(waiter) = held.queue.remove(place) else { return };
                    held.settled.insert(waiter.stream, fate);
                    env.wake(waiter.stream);
                }
                Ok(Move::Signal(workers)) => {
                    return workers.into_iter().for_each(|worker| env.signal(worker, self.topic));
                }
                Err(_) => return,
            }
        }
    }

    /// `None` while the request should go on waiting.
    fn fate(&mut self, wait: &mut Wait, env: &Env<'_>) -> Option<Fate> {
        let Wait { place, waiter, .. } = *wait;
        if let Some(fate) = self.held.get_mut(env).settled.remove(&waiter.stream) {
            return Some(fate);
        }
        if env.now() >= waiter.expires {
            let cause = self.cause_of_expiry(wait, env);
            self.held.get_mut(env).queue.remove(place);
            self.change_and_serve(env, |gate, turn| {
                if cause == Cause::TimedOut {
                    gate.note_drop(turn.now, place.priority);
                }
            });
            return Some(Fate::Expired);
        }
        let pause_is_over = wait.pause_ends.take_if(|ends| env.now() >= *ends).is_some();
        if pause_is_over && let Ok(Some(ticket)) = self.update(env, |gate, turn| gate.end_pause(turn, waiter.tenant)) {
            let held = self.held.get_mut(env);
            held.queue.remove(place);
            held.settled.insert(waiter.stream, Fate::Admitted(ticket));
        }
        self.serve_queue(env);
        self.held.get_mut(env).settled.remove(&waiter.stream)
    }

    fn cause_of_expiry(&self, wait: &Wait, env: &Env<'_>) -> Cause {
        let stood_for = env.now() - self.held.get(env).queue.occupied_since(wait.place.priority);
        if stood_for >= wait.longest { Cause::TimedOut } else { Cause::CutShort }
    }

    fn give_back(&mut self, unused: Ticket, env: &Env<'_>) {
        self.change_and_serve(env, |gate, turn| gate.release(turn, unused, Ending::Inconclusive));
    }
}
