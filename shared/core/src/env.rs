//! What a filter can do apart from reading a request: tell the time, count, log, and reach other
//! streams and workers. No call here can fail a request; a host's error is counted and absorbed.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::{Cell, OnceCell};
use core::fmt;

use log::Level;
use zerocopy::little_endian::U64;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::callout::Callers;
use crate::config::Settings;
use crate::host::{Host, HostError, HostResult, Property};
use crate::metrics::PluginMetrics;
use crate::state::{Space, memo};
use crate::switches::Switch;
use crate::{Counter, Gauge, Histogram, Instant, UnixTime};

/// Which way the listener faces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Unspecified = 0,
    Inbound = 1,
    Outbound = 2,
}

impl Direction {
    pub const ALL: [Self; 3] = [Self::Unspecified, Self::Inbound, Self::Outbound];

    pub(crate) fn from_number(number: u64) -> Self {
        Self::ALL.into_iter().find(|direction| *direction as u64 == number).unwrap_or_default()
    }
}

/// Worker-local state that goes with shared state. One instance of a filter can serve inbound and
/// outbound listeners; shared state is kept apart by direction, and anything local must be too.
#[derive(Clone, Debug, Default)]
pub struct PerDirection<T>([T; 3]);

impl<T> PerDirection<T> {
    pub fn get(&self, env: &Env<'_>) -> &T {
        self.of(env.direction())
    }

    pub fn get_mut(&mut self, env: &Env<'_>) -> &mut T {
        let [unspecified, inbound, outbound] = &mut self.0;
        pick(env.direction(), unspecified, inbound, outbound)
    }

    pub fn of(&self, direction: Direction) -> &T {
        let [unspecified, inbound, outbound] = &self.0;
        pick(direction, unspecified, inbound, outbound)
    }
}

fn pick<T>(direction: Direction, unspecified: T, inbound: T, outbound: T) -> T {
    match direction {
        Direction::Unspecified => unspecified,
        Direction::Inbound => inbound,
        Direction::Outbound => outbound,
    }
}

/// A request on this worker. An id is never that of another request in flight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId {
    pub(crate) context: u32,
    pub(crate) slot: usize,
}

/// One worker's instance of the plugin, as an address for [`Env::signal`]. Never zero. After a
/// reload, the id of an instance that has gone may be given to a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct WorkerId(pub u32);

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Signal {
    pub section: U64,
    pub topic: U64,
    pub direction: u8,
}

/// What all of a plugin's filters on one worker have in common.
pub(crate) struct Plugin {
    pub host: Box<dyn Host>,
    pub settings: Settings,
    pub space: Space,
    pub metrics: PluginMetrics,
    pub metric_ids: Vec<Option<u32>>,
    /// Whether another Seawall module could come after this one in the filter chain.
    pub may_be_followed: bool,
    pub random_seed: Cell<u64>,
    /// The last reading of the clock, and whether it is from the running callback.
    pub clock: Cell<(Instant, bool)>,
    pub woken: Cell<Vec<StreamId>>,
    /// At most one for each section and direction.
    pub filter_timers: Cell<Vec<(Instant, u64, Direction)>>,
    pub callers: Cell<Callers>,
    pub memos: Cell<memo::Entries>,
    /// Left by the switch watcher for the runtime.
    pub new_switches: Cell<Option<Vec<Switch>>>,
    /// Whether the last request, and the last response, read enough headers to fetch all at once.
    pub reads_many_headers: [Cell<bool>; 2],
    pub has_seen_unverified_address: Cell<bool>,
    /// Taken by the engine, for the stream, when a filter returns.
    pub has_failed_to_read: Cell<bool>,
}

/// Changes a cell's value in place, with no borrow that could panic.
pub(crate) fn edit<T: Default, R>(cell: &Cell<T>, change: impl FnOnce(&mut T) -> R) -> R {
    let mut value = cell.take();
    let result = change(&mut value);
    cell.set(value);
    result
}

/// See the [module](self).
#[derive(Clone, Copy)]
pub struct Env<'a> {
    pub(crate) plugin: &'a Plugin,
    pub(crate) direction: &'a OnceCell<Direction>,
    /// The tag of the section whose filter is running.
    pub(crate) section: u64,
}

impl<'a> Env<'a> {
    pub fn settings(&self) -> &'a Settings {
        &self.plugin.settings
    }

    /// The steady clock. It is read once in a callback, and again by each update of shared state.
    pub fn now(&self) -> Instant {
        match self.plugin.clock.get() {
            (now, true) => now,
            (_, false) => self.read_clock(),
        }
    }

    pub(crate) fn read_clock(&self) -> Instant {
        let now = self.checked(self.host().now()).unwrap_or(self.plugin.clock.get().0);
        self.plugin.clock.set((now, true));
        now
    }

    pub fn unix_time(&self) -> Option<UnixTime> {
        self.checked(self.host().unix_time())
    }

    pub fn direction(&self) -> Direction {
        *self.direction.get_or_init(|| Direction::from_number(self.number(Property::Direction).unwrap_or(0)))
    }

    /// Uniform in `[0, 1)`. Fast, and not for secrets.
    pub fn random(&self) -> f64 {
        let mut generator = fastrand::Rng::with_seed(self.plugin.random_seed.get());
        let number = generator.f64();
        self.plugin.random_seed.set(generator.get_seed());
        number
    }

    /// Bytes that nobody can guess.
    pub fn secure_random<const N: usize>(&self) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.checked(self.host().fill_random(&mut bytes)).map(|()| bytes)
    }

    pub fn count(&self, counter: Counter) {
        self.add(counter, 1);
    }

    pub fn add(&self, counter: Counter, amount: u32) {
        self.adjust(Gauge(counter.0), amount.into());
    }

    pub fn adjust(&self, gauge: Gauge, change: i64) {
        // Envoy calls a change of zero an error.
        if let Some(id) = self.metric_id(gauge.0).filter(|_| change != 0) {
            self.checked(self.host().add_to_metric(id, change));
        }
    }

    pub fn set(&self, gauge: Gauge, value: u64) {
        if let Some(id) = self.metric_id(gauge.0) {
            self.checked(self.host().record_metric(id, value));
        }
    }

    pub fn observe(&self, histogram: Histogram, value: u64) {
        self.set(Gauge(histogram.0), value);
    }

    pub fn log(&self, level: Level, line: fmt::Arguments<'_>) {
        self.host().log(level, &alloc::format!("seawall: {line}"));
    }

    /// Has [`Filter::on_resume`](crate::Filter::on_resume) called for a stream that is held on this
    /// worker, just after this callback. Does nothing if the stream is gone or not held by then.
    pub fn wake(&self, stream: StreamId) {
        edit(&self.plugin.woken, |woken| woken.push(stream));
    }

    /// Has [`Filter::on_timer`](crate::Filter::on_timer) called at `at`, for the same direction.
    /// A filter has one timer for each direction; setting it again moves it.
    pub fn set_timer(&self, at: Instant) {
        let owner = (self.section, self.direction());
        edit(&self.plugin.filter_timers, |timers| {
            timers.retain(|&(_, section, direction)| (section, direction) != owner);
            timers.push((at, owner.0, owner.1));
        });
    }

    /// `None` on a host that cannot wake one worker from another.
    pub fn worker(&self) -> Option<WorkerId> {
        self.checked(self.host().mailbox())
    }

    /// Has [`Filter::on_signal`](crate::Filter::on_signal) called on a worker, for the same section
    /// and direction. A signal is a hint: it can be lost, or reach a newer configuration.
    pub fn signal(&self, worker: WorkerId, topic: u64) {
        let signal = Signal { section: self.section.into(), topic: topic.into(), direction: self.direction() as u8 };
        self.checked(self.host().send_message(worker, signal.as_bytes()));
    }

    pub(crate) fn host(&self) -> &'a dyn Host {
        &*self.plugin.host
    }

    /// Counts a failed call.
    pub(crate) fn checked<T>(&self, result: HostResult<T>) -> Option<T> {
        if let (Err(HostError::Failed), Some(id)) = (&result, self.metric_id(self.plugin.metrics.host_errors.0)) {
            let _ = self.host().add_to_metric(id, 1);
        }
        result.ok()
    }

    /// Like [`checked`](Self::checked), for a fact about a request.
    pub(crate) fn read<T>(&self, result: HostResult<T>) -> Option<T> {
        if matches!(result, Err(HostError::Failed)) {
            self.plugin.has_failed_to_read.set(true);
        }
        self.checked(result)
    }

    /// An empty property counts as absent.
    pub(crate) fn property(&self, property: Property) -> Option<Vec<u8>> {
        self.read(self.host().property(property)).flatten().filter(|value| !value.is_empty())
    }

    pub(crate) fn number(&self, property: Property) -> Option<u64> {
        Some(u64::from_le_bytes(self.property(property)?.try_into().ok()?))
    }

    fn metric_id(&self, index: usize) -> Option<u32> {
        self.plugin.metric_ids.get(index).copied().flatten()
    }
}
