//! One limit for every key, kept in this proxy's shared state.

use alloc::boxed::Box;
use alloc::format;
use alloc::string::String;
use core::cell::Cell;

use seawall_core::{Change, ConfigError, Duration, Env, Instant, Setup, StateError, Worth};

use crate::Algorithm;
use crate::client::{Client, Tables};
use crate::meter::{Meter, State};
use crate::quota::Quota;
use crate::record::Record;

/// Keeps floating-point error from showing a whole token as none.
const ROUNDING: f64 = 1e-9;

pub struct Limiter {
    pub quota: Quota,
    /// See [`Quota::describe`].
    pub description: String,
    meter: Box<dyn Meter>,
    tables: Tables<Record>,
}

/// What a request asks of a limiter.
#[derive(Clone, Copy)]
pub struct Demand {
    pub client: Client,
    pub cost: u32,
}

/// Proof of a charge, needed to undo it.
#[derive(Clone, Copy)]
pub struct Ticket(Instant);

/// What is left of a key's allowance.
#[derive(Clone, Copy)]
pub struct Standing {
    pub remaining: u32,
    pub reset: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    Go {
        wait: Duration,
    },
    Refuse {
        retry_after: Duration,
    },
    /// It costs more than the whole allowance, so no retry can help.
    TooDear,
}

pub struct Ruling {
    pub decision: Decision,
    pub standing: Option<Standing>,
    pub ticket: Option<Ticket>,
}

impl Decision {
    pub const NOW: Self = Self::Go { wait: Duration::ZERO };

    pub fn after(wait: Duration, patience: Duration) -> Self {
        if wait <= patience { Self::Go { wait } } else { Self::Refuse { retry_after: wait } }
    }

    pub fn is_refusal(self) -> bool {
        !matches!(self, Self::Go { .. })
    }
}

impl Limiter {
    /// `name` tells a rule's limiters apart.
    pub fn new(quota: Quota, name: &str, max_keys: u32, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let meter = quota.meter()?;
        let tables = Tables::new(&format!("{}/{name}", quota.layout()), max_keys, setup)?;
        Ok(Self { quota, description: quota.describe(), meter, tables })
    }

    pub fn dearest(&self) -> u32 {
        self.meter.dearest()
    }

    /// Whether a charge lasts only as long as its request.
    pub fn lends_slots(&self) -> bool {
        self.quota.algorithm == Algorithm::Concurrency
    }

    /// What [`charge`](Self::charge) would decide.
    pub fn check(&self, env: &Env<'_>, demand: Demand, patience: Duration) -> Ruling {
        self.rule(env, demand, patience, false)
    }

    /// Takes the key's next turn, if that is within `patience`.
    pub fn charge(&self, env: &Env<'_>, demand: Demand, patience: Duration) -> Ruling {
        self.rule(env, demand, patience, true)
    }

    pub fn refund(&self, env: &Env<'_>, demand: Demand, Ticket(turn): Ticket) {
        let _ = self.update(env, demand, |record, now| {
            let refunded = |record: Record| {
                Record::new(self.meter.give_back(record.state(), now, demand.cost, turn), record.was_refused())
            };
            (record.map(refunded).map_or(Change::Keep, Change::Put), ())
        });
    }

    /// Swaps a slot's ticket for a fresh one, with no moment between in which the slot is free.
    pub fn renew(&self, env: &Env<'_>, demand: Demand, ticket: Ticket) -> Ticket {
        let renewed = self.update(env, demand, |record, now| {
            let state = record.map(|record| self.meter.give_back(record.state(), now, demand.cost, ticket.0));
            let offer = self.meter.offer(state, now, demand.cost);
            (Change::Put(Record::new(offer.state, record.is_some_and(Record::was_refused))), Ticket(offer.turn))
        });
        renewed.unwrap_or(ticket)
    }

    fn rule(&self, env: &Env<'_>, demand: Demand, patience: Duration, takes: bool) -> Ruling {
        let ruling = self.update(env, demand, |record, now| {
            let (state, was_refused) = (record.map(Record::state), record.is_some_and(Record::was_refused));
            let offer = (demand.cost <= self.dearest()).then(|| self.meter.offer(state, now, demand.cost));
            let decision = offer.map_or(Decision::TooDear, |offer| Decision::after(offer.wait, patience));
            let taken = offer.filter(|_| takes && !decision.is_refusal());
            let change = match (taken, state, decision) {
                (Some(offer), ..) => Change::Put(Record::new(offer.state, was_refused)),
                // Only the first refusal writes, so a client that hammers away contends with nobody.
                (_, Some(state), Decision::Refuse { .. }) if !was_refused => Change::Put(Record::new(state, true)),
                _ => Change::Keep,
            };
            let standing = Some(self.standing(taken.map(|offer| offer.state).or(state), now));
            (change, Ruling { decision, standing, ticket: taken.map(|offer| Ticket(offer.turn)) })
        });
        ruling.unwrap_or_else(|error| {
            let decision = match error {
                StateError::Contended => Decision::Refuse { retry_after: Duration::ZERO },
                StateError::Host | StateError::Full => Decision::NOW,
            };
            Ruling { decision, standing: None, ticket: None }
        })
    }

    fn standing(&self, state: Option<State>, now: Instant) -> Standing {
        let usage = state.and_then(|state| self.meter.usage(state, now)).unwrap_or_default();
        Standing { remaining: (f64::from(self.meter.size()) - usage.spent + ROUNDING) as u32, reset: usage.whole_in }
    }

    fn update<V>(
        &self,
        env: &Env<'_>,
        demand: Demand,
        step: impl Fn(Option<Record>, Instant) -> (Change<Record>, V),
    ) -> Result<V, StateError> {
        let clock = Clock { env, is_wall: self.quota.is_window(), last: Cell::new(None) };
        let worth = |record: &Record, now| clock.at(now).map_or(Worth::Pinned, |now| record.worth(&*self.meter, now));
        let step = |record, now| match clock.at(now).map(|now| step(record, now)) {
            Some((change, verdict)) => (change, Ok(verdict)),
            None => (Change::Keep, Err(StateError::Host)),
        };
        self.tables.of(demand.client).update(env, &demand.client.key, worth, step)?
    }
}

/// Windows follow the wall clock, so that a day ends at midnight UTC on every proxy.
struct Clock<'a> {
    env: &'a Env<'a>,
    is_wall: bool,
    /// A steady time and the wall time read with it.
    last: Cell<Option<(Instant, Instant)>>,
}

impl Clock<'_> {
    /// Reads the wall clock once in each attempt at an update, and so after the stored value.
    fn at(&self, steady: Instant) -> Option<Instant> {
        if !self.is_wall {
            return Some(steady);
        }
        if self.last.get().is_none_or(|(then, _)| then != steady) {
            self.last.set(Some((steady, Instant::from_nanos(self.env.unix_time()?.as_nanos()))));
        }
        self.last.get().map(|(_, wall)| wall)
    }
}
