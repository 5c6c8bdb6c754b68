//! Lets one caller fetch a resource while the others, on any worker, wait for its copy.

use alloc::collections::BTreeSet;

use seawall_core::{Change, ConfigError, Duration, Env, Exchange, Instant, Setup, StreamId, Table, WorkerId, Worth};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const MOST_FLIGHTS: u32 = 10_000;

/// For one rule on one worker. Callers past this go upstream.
const MOST_WAITERS: usize = 4_096;

/// A signal can be lost, and a flight has room to signal only so many workers.
pub const LOOK_AGAIN: Duration = Duration::from_millis(100);

/// After a response that could not be stored, waiting for the next would only add delay.
const PASS_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Flight {
    /// The leader's lease, which also tells one leader from the next.
    led_until: Instant,
    pass_until: Instant,
    failed_at: Instant,
    to_signal: [WorkerId; 8],
}

impl Flight {
    fn worth(&self, now: Instant) -> Worth {
        let until = self.led_until.max(self.pass_until).max(self.failed_at + LOOK_AGAIN.times(2));
        if until <= now { Worth::Expired } else { Worth::Rank(until.as_nanos()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease(Instant);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Lead(Lease),
    Follow(Lease),
    /// Go upstream, with nobody waiting.
    Alone,
    /// The call that this caller waited for has failed.
    Failed,
}

/// How the leader's call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landing {
    /// With a copy, or with the leader gone: either way the waiters should look again.
    Over,
    /// With nothing that another caller may be given.
    Unstorable,
    Failed,
}

pub struct Flights {
    table: Table<Flight>,
    pub max_wait: Duration,
    /// This worker's held streams, by the topic that they wait for.
    waiters: BTreeSet<(u64, StreamId)>,
}

impl Flights {
    pub fn new(setup: &mut Setup<'_>, max_wait: Duration) -> Result<Self, ConfigError> {
        Ok(Self { table: setup.table("flights.1", MOST_FLIGHTS)?, max_wait, waiters: BTreeSet::new() })
    }

    /// `waiting_since` is for a caller who has been held. One who `would_wait` is signalled.
    pub fn join(
        &self,
        env: &Env<'_>,
        topic: u64,
        may_lead: bool,
        would_wait: bool,
        waiting_since: Option<Instant>,
    ) -> Role {
        let worker = env.worker().filter(|_| would_wait);
        let joined = self.table.update(env, &topic, Flight::worth, |flight, now| {
            let mut flight = flight.unwrap_or_default();
            if waiting_since.is_some_and(|since| since <= flight.failed_at) {
                return (Change::Keep, Role::Failed);
            }
            if now < flight.led_until {
                let role = Role::Follow(Lease(flight.led_until));
                let unlisted = worker.filter(|worker| !flight.to_signal.contains(worker));
                let Some((worker, place)) = unlisted.zip(flight.to_signal.iter_mut().find(|place| place.0 == 0)) else {
                    return (Change::Keep, role);
                };
                *place = worker;
                return (Change::Put(flight), role);
            }
            if now < flight.pass_until || !may_lead {
                return (Change::Keep, Role::Alone);
            }
            let led_until = now + self.max_wait;
            (Change::Put(Flight { led_until, ..flight }), Role::Lead(Lease(led_until)))
        });
        joined.unwrap_or(Role::Alone)
    }

    pub fn land(&self, env: &Env<'_>, topic: u64, Lease(lease): Lease, landing: Landing) {
        let to_signal = self.table.update(env, &topic, Flight::worth, |flight, now| {
            let Some(flight) = flight.filter(|flight| flight.led_until == lease) else { return (Change::Keep, None) };
            let landed = Flight {
                pass_until: if landing == Landing::Unstorable { now + PASS_FOR } else { Instant::ZERO },
                failed_at: if landing == Landing::Failed { now } else { flight.failed_at },
                ..Flight::default()
            };
            (Change::Put(landed), Some(flight.to_signal))
        });
        for worker in to_signal.ok().flatten().into_iter().flatten().filter(|worker| worker.0 != 0) {
            env.signal(worker, topic);
        }
    }

    /// False if too many are waiting.
    pub fn wait(&mut self, request: &Exchange<'_>, topic: u64) -> bool {
        self.waiters.len() < MOST_WAITERS && self.waiters.insert((topic, request.id()))
    }

    pub fn stop_waiting(&mut self, request: &Exchange<'_>, topic: u64) {
        self.waiters.remove(&(topic, request.id()));
    }

    pub fn wake(&self, env: &Env<'_>, topic: u64) {
        let waiting = self.waiters.range((topic, StreamId::default())..).take_while(|(other, _)| *other == topic);
        waiting.for_each(|(_, stream)| env.wake(*stream));
    }
}
