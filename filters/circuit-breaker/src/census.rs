//! How many of a rule's breakers are tripped, over all keys, workers, directions and reloads. The
//! gauges and the pressure flag are copies of it.

use alloc::vec::Vec;

use seawall_core::pressure::Pressure;
use seawall_core::state::Codec;
use seawall_core::{Change, Duration, Env, Gauge, Instant, Level, Setup, SharedCell};
use zerocopy::little_endian::{I32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::Force;
use crate::breaker::{Breaker, Phase};

/// Keeps the flag up from the end of the open time until the first probe raises it again.
const PRESSURE_MARGIN: Duration = Duration::from_secs(1);

/// A worker that loses this many races to set the gauges leaves them to the winners.
const MOST_PUBLICATIONS: usize = 8;

/// The breakers in one phase that will be forgotten in the same minute. They leave the census by
/// time alone, as they leave the table, so no lost update or dead worker can strand a gauge.
#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Group {
    forget_at: U64,
    /// Signed, because two workers may report one breaker's changes out of order.
    count: I32,
    phase: u8,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Roll {
    /// How many workers' instances have the rule.
    users: u32,
    /// The [`Phase`] that the newest configuration forces.
    forced: Option<u8>,
    /// The longest open time bounds these to one for each phase and minute of a day.
    groups: Vec<Group>,
}

impl Codec for Roll {
    fn encode(&self) -> Vec<u8> {
        [self.users.as_bytes(), &[self.forced.unwrap_or(u8::MAX)], self.groups.as_bytes()].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (users, rest) = u32::read_from_prefix(bytes).ok()?;
        let (&forced, groups) = rest.split_first()?;
        let groups = <[Group]>::ref_from_bytes(groups).ok()?.to_vec();
        Some(Self { users, forced: (forced != u8::MAX).then_some(forced), groups })
    }
}

impl Roll {
    fn add(&mut self, breaker: &Breaker, change: i32) {
        let Some((phase, forget_at)) = standing(breaker) else { return };
        let (phase, forget_at) = (phase as u8, forget_at.as_nanos().into());
        match self.groups.iter_mut().find(|group| (group.phase, group.forget_at) == (phase, forget_at)) {
            Some(group) => group.count = group.count.get().saturating_add(change).into(),
            None => self.groups.push(Group { forget_at, count: change.into(), phase }),
        }
    }

    fn count(&self, phase: Phase) -> u64 {
        let groups = self.groups.iter().filter(|group| group.phase == phase as u8);
        groups.map(|group| i64::from(group.count.get())).sum::<i64>().try_into().unwrap_or(0)
    }

    fn state(&self) -> u8 {
        let worst = Phase::ALL.into_iter().rfind(|phase| self.count(*phase) > 0);
        self.forced.unwrap_or(worst.unwrap_or(Phase::Closed) as u8)
    }
}

fn standing(breaker: &Breaker) -> Option<(Phase, Instant)> {
    (breaker.phase() != Phase::Closed).then_some((breaker.phase(), breaker.forget_at))
}

pub struct Census {
    roll: SharedCell<Roll>,
    state: Gauge,
    counts: [(Phase, Gauge); 3],
    pressure: Pressure,
    /// Whether this worker left a gauge above zero, which time alone may make wrong.
    is_showing_trips: bool,
    has_joined: bool,
}

impl Census {
    pub fn new(setup: &mut Setup<'_>, layout: &str) -> Self {
        let tripped = [Phase::HalfOpen, Phase::Open, Phase::Throttling];
        Self {
            roll: setup.common_cell(layout),
            state: setup.gauge("state", &[]),
            counts: tripped.map(|phase| (phase, setup.gauge("breakers", &[("state", phase.name())]))),
            pressure: setup.pressure(),
            is_showing_trips: false,
            has_joined: false,
        }
    }

    /// For a configuration that has just loaded.
    pub fn start(&mut self, env: &Env<'_>, name: &str, force: Option<Force>) {
        let phase = force.map(|force| if force == Force::Open { Phase::Open } else { Phase::Closed });
        let forced = phase.map(|phase| phase as u8);
        let joined = self.edit(env, |roll| (roll.users, roll.forced) = (roll.users.saturating_add(1), forced));
        self.has_joined = joined.is_some();
        if joined.is_some_and(|(before, _)| before.forced != forced) {
            self.pressure.clear(env);
            match phase {
                Some(phase) => env.log(Level::Warn, format_args!("{name} is held {} by `force`", phase.name())),
                None => env.log(Level::Warn, format_args!("{name} is no longer held by `force`")),
            }
        }
        if force == Some(Force::Open) {
            self.pressure.raise(env, Instant::MAX);
        }
        self.publish(env);
    }

    /// The host keeps a removed rule's gauges, so the last instance to go zeroes them.
    pub fn stop(&mut self, env: &Env<'_>) {
        if !self.has_joined {
            return;
        }
        self.edit(env, |roll| roll.users = roll.users.saturating_sub(1));
        let is_unused = || self.read(env).is_some_and(|roll| roll.users == 0);
        if is_unused() {
            self.show(env, &Roll::default());
            // A successor may have started meanwhile.
            if !is_unused() {
                self.publish(env);
            }
        }
    }

    /// For the worker whose write changed a breaker.
    pub fn note(&mut self, env: &Env<'_>, before: &Breaker, after: &Breaker) {
        let has_moved = standing(before) != standing(after);
        if has_moved {
            self.edit(env, |roll| {
                roll.add(before, -1);
                roll.add(after, 1);
            });
        }
        if after.phase() != Phase::Closed && before.until != after.until {
            self.pressure.raise(env, after.until + PRESSURE_MARGIN);
        }
        if has_moved {
            self.publish(env);
        }
    }

    /// Drops forgotten breakers from the gauges.
    pub fn refresh(&mut self, env: &Env<'_>) {
        if self.is_showing_trips {
            self.publish(env);
        }
    }

    pub fn any_is_tripped(&self, env: &Env<'_>) -> bool {
        self.read(env).is_some_and(|roll| roll.state() != Phase::Closed as u8)
    }

    /// Two workers can set a gauge in the wrong order, so each looks again after setting it.
    fn publish(&mut self, env: &Env<'_>) {
        let mut shown = None;
        for _ in 0..MOST_PUBLICATIONS {
            let Some(roll) = self.read(env).filter(|roll| shown.as_ref() != Some(roll)) else { return };
            self.show(env, &roll);
            if roll.state() == Phase::Closed as u8 {
                self.pressure.clear(env);
            } else if shown.is_some() {
                // This worker may just have cleared the flag that another raised.
                self.pressure.raise(env, env.now() + PRESSURE_MARGIN);
            }
            self.is_showing_trips = !roll.groups.is_empty();
            shown = Some(roll);
        }
    }

    fn show(&self, env: &Env<'_>, roll: &Roll) {
        env.set(self.state, roll.state().into());
        for (phase, gauge) in self.counts {
            env.set(gauge, roll.count(phase));
        }
    }

    fn read(&self, env: &Env<'_>) -> Option<Roll> {
        self.edit(env, |_| {}).map(|(_, roll)| roll)
    }

    /// Gives the roll before and after.
    fn edit(&self, env: &Env<'_>, edit: impl Fn(&mut Roll)) -> Option<(Roll, Roll)> {
        let edited = self.roll.update(env, |stored, now| {
            let before = stored.unwrap_or_default();
            let mut after = before.clone();
            edit(&mut after);
            after.groups.retain(|group| group.count != 0 && group.forget_at > now.as_nanos());
            (if after == before { Change::Keep } else { Change::Put(after.clone()) }, (before, after))
        });
        edited.ok()
    }
}
