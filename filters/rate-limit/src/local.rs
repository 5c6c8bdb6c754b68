//! One limit for every key, kept in this proxy's shared state.

use alloc::boxed::Box;
use alloc::format;

use seawall_core::{Change, ConfigError, Duration, Env, Instant, Setup, StateError, Worth};

use crate::client::Tables;
use crate::clock::Clock;
use crate::meter::{Meter, State};
use crate::quota::Quota;
use crate::record::Record;
use crate::ruling::{Decision, Demand, Ruling, Standing, Ticket};

/// Keeps floating-point error from showing a whole token as none.
const ROUNDING: f64 = 1e-9;

pub struct LocalLimit {
    meter: Box<dyn Meter>,
    tables: Tables<Record>,
    follows_wall_clock: bool,
}

impl LocalLimit {
    pub fn new(
        quota: Quota,
        meter: Box<dyn Meter>,
        chosen_override: Option<&str>,
        max_keys: u32,
        setup: &mut Setup<'_>,
    ) -> Result<Self, ConfigError> {
        let tables =
            Tables::new(&format!("{}/{}", quota.layout(), chosen_override.unwrap_or_default()), max_keys, setup)?;
        Ok(Self { meter, tables, follows_wall_clock: quota.is_window() })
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

    /// Decides, and if `takes`, charges a request whose turn is within `patience`.
    pub fn rule(&self, env: &Env<'_>, demand: Demand, patience: Duration, takes: bool) -> Ruling {
        let ruling = self.update(env, demand, |record, now| {
            let (state, was_refused) = (record.map(Record::state), record.is_some_and(Record::was_refused));
            let offer = (demand.cost <= self.meter.dearest()).then(|| self.meter.offer(state, now, demand.cost));
            let decision = offer.map_or(Decision::TooDear, |offer| Decision::after(offer.wait, patience));
            let taken = offer.filter(|_| takes && !decision.is_refusal());
            let change = match (taken, state, decision) {
                (Some(offer), ..) => Change::Put(Record::new(offer.state, was_refused)),
                // Only the first refusal writes, so a client that hammers away contends with nobody.
                (_, Some(state), Decision::Refuse { .. }) if !was_refused => Change::Put(Record::new(state, true)),
                _ => Change::Keep,
            };
            let standing = Some(self.standing(taken.map(|offer| offer.state).or(state), now));
            (change, Ruling { ticket: taken.map(|offer| Ticket(offer.turn)), ..Ruling::new(decision, standing) })
        });
        ruling.unwrap_or_else(Ruling::from)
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
        let clock = if self.follows_wall_clock { Clock::wall(env) } else { Clock::steady() };
        let worth = |record: &Record, now| clock.at(now).map_or(Worth::Pinned, |now| record.worth(&*self.meter, now));
        let step = |record, now| match clock.at(now).map(|now| step(record, now)) {
            Some((change, verdict)) => (change, Ok(verdict)),
            None => (Change::Keep, Err(StateError::Host)),
        };
        self.tables.of(demand.client).update(env, &demand.client.key, worth, step)?
    }
}
