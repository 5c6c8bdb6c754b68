//! `concurrency: auto`: finds how many requests the upstream can work on at once.
//!
//! Latency alone cannot tell a queue from a service that got slower, but an experiment can: with
//! fewer requests in flight, only a queue gets shorter. So the controller refuses nothing until
//! latency and concurrency have risen together. Then it cuts the limit until latency stops
//! falling, takes that as the unloaded latency, and keeps a short queue at the upstream so that it
//! never idles. It repeats the experiment for as long as requests wait.

mod load;
mod round;
mod surge;

use seawall_core::{Duration, Instant, UnixTime};
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

pub use load::Scale;
use load::{Load, Noise};
use round::Round;
use surge::Surge;

/// While healthy, this many times the useful concurrency goes through without a pause.
const OPEN_HEADROOM: f32 = 3.0;
/// Under overload, the limit is this many times the useful concurrency.
const HOLD_HEADROOM: f32 = 1.5;
/// A smaller concurrency says too little to pause or limit a healthy service by.
const LEAST_USEFUL: f32 = 3.0;

// Differences between log latencies: 0.5 is a ratio of e^0.5, about 1.65.
/// Two measurements this close are of the same latency.
const SAME: f32 = 0.2;
/// This much more latency, with no more in flight, is the service's own.
const SLOWER: f32 = 0.35;
/// A change this large is not noise.
const CLEAR: f32 = 0.4;
/// This far above the unloaded latency, the upstream may be queueing.
const SUSPECT: f32 = 0.5;

/// Experiments start on wall-clock multiples of this many queue ages. Proxies that share an
/// upstream must cut together, or each would take the others' queue for the unloaded latency.
const PROBE_PERIOD: u64 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(u16)]
enum Phase {
    /// Measuring the first requests, with no limit.
    #[default]
    Learning,
    /// Healthy. Requests over the limit pause while evidence arrives, and then go.
    Open,
    /// Overloaded, and measuring under a lowered limit.
    Probing,
    /// Overloaded, between experiments.
    Holding,
}

/// How a request ended, as far as that says anything about the upstream's load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Answered,
    /// The caller left or a timeout fired.
    Abandoned,
    /// An error or a refusal, which may be quick however long the upstream's queue is.
    Inconclusive,
}

/// What the controller needs to remember of one admission.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    admitted: Instant,
    in_flight: u32,
    arrivals: u32,
    /// The phase change that this admission came after.
    epoch: u8,
    in_round: bool,
}

impl Mark {
    pub fn timed_from(self, start: Instant) -> Self {
        Self { admitted: self.admitted.max(start), ..self }
    }
}

#[derive(Clone, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Controller {
    /// When `Open`, the last time that all was well. When shedding, the last time that it was not.
    steady_since: Instant,
    round: Round,
    /// A moving average; during an experiment, the load before the latest cut.
    recent: Load,
    noise: Noise,
    surge: Surge,
    limit: f32,
    /// The least that `limit` falls to between experiments.
    floor: f32,
    /// The log latency of the upstream when nothing queues there.
    base: f32,
    /// The useful concurrency when the current experiment began.
    useful_before: f32,
    /// The period of the wall clock in which the last experiment ended.
    period: u32,
    phase: Phase,
    epoch: u8,
    cuts: u8,
}

impl Controller {
    /// Whether overload is established, so that requests over the limit may be refused.
    pub fn is_shedding(&self) -> bool {
        matches!(self.phase, Phase::Probing | Phase::Holding)
    }

    pub fn limit(&self, scale: Scale) -> Option<f32> {
        // No pause is long enough to see how a slow service answers.
        let pause_is_useless = || scale.duration(self.base) >= scale.pause();
        match self.phase {
            Phase::Learning => None,
            Phase::Open if pause_is_useless() => None,
            _ => Some(self.limit),
        }
    }

    /// How long a request counts against the limit. Long polls and a dead VM's requests do not
    /// load the upstream for as long as they stay open.
    pub fn slot_timeout(&self, scale: Scale) -> Duration {
        scale.long_after(self.recent.latency)
    }

    pub fn arrive(&mut self) {
        self.surge.arrive();
    }

    /// `in_flight` includes the request being admitted.
    pub fn admit(&mut self, now: Instant, in_flight: u32, scale: Scale) -> Mark {
        let measuring = matches!(self.phase, Phase::Learning | Phase::Probing);
        let in_round = measuring && !self.round_is_full(scale);
        if in_round {
            self.round.join(now);
        }
        Mark { admitted: now, in_flight, arrivals: self.surge.arrivals(), epoch: self.epoch, in_round }
    }

    pub fn finish(&mut self, now: Instant, mark: Mark, ending: Ending, scale: Scale) {
        let age = now - mark.admitted;
        let current = mark.epoch == self.epoch;
        let Some(sample) = self.sample(age, mark, ending, scale) else {
            if current && mark.in_round {
                self.round.leave();
            }
            return;
        };
        self.noise.observe(sample.latency);
        match self.phase {
            Phase::Learning | Phase::Probing if current && mark.in_round => self.round.record(sample),
            Phase::Open => self.follow_healthy(now, sample, mark, age),
            Phase::Holding if current => {
                self.recent.follow(sample, self.noise.samples().max(self.recent.concurrency / 2.0));
                self.limit = self.floor.max(HOLD_HEADROOM * self.recent.useful(self.base));
            }
            _ => {}
        }
    }

    /// Moves between phases. `waiting` says whether any request lacks a slot.
    pub fn review(&mut self, now: Instant, in_flight: u32, waiting: bool, scale: Scale, wall: impl Fn() -> UnixTime) {
        let pressed = waiting || in_flight as f32 > self.limit + 0.5;
        if self.is_shedding() {
            if now - self.steady_since > scale.long_after(self.base) {
                return self.open(now, self.limit / HOLD_HEADROOM);
            }
            if pressed {
                self.steady_since = now;
            }
        }
        match self.phase {
            Phase::Learning => {
                if let Some(load) = self.round_result(now, scale) {
                    (self.base, self.recent) = (load.latency, load);
                    self.open(now, load.concurrency);
                }
            }
            Phase::Open => self.look_for_overload(now, in_flight, pressed, scale),
            Phase::Probing => {
                if let Some(load) = self.round_result(now, scale) {
                    self.conclude(now, load);
                    self.period = self.period_at(wall(), scale);
                }
            }
            Phase::Holding => {
                if pressed && (self.recent.is_mostly_lost() || self.period_at(wall(), scale) != self.period) {
                    self.cut(now, self.limit.min(in_flight as f32) * self.noise.cut());
                }
            }
        }
    }

    fn sample(&self, age: Duration, mark: Mark, ending: Ending, scale: Scale) -> Option<Load> {
        let learning = self.phase == Phase::Learning;
        let latency = scale.log(if learning { age } else { age.min(self.slot_timeout(scale)) });
        let lost = match ending {
            Ending::Answered => 0.0,
            // A caller that left before an unloaded upstream could answer says nothing about load.
            Ending::Abandoned if age >= scale.queue_age() && latency > self.base - CLEAR => 1.0,
            Ending::Abandoned | Ending::Inconclusive => return None,
        };
        Some(Load { concurrency: mark.in_flight as f32, latency, lost })
    }

    fn follow_healthy(&mut self, now: Instant, sample: Load, mark: Mark, age: Duration) {
        let quick = (self.noise.samples() / 2.0).max(self.recent.concurrency / 8.0);
        let slow = 10.0 * self.limit.max(quick);
        self.recent.follow(sample, quick);
        self.surge.observe(mark.arrivals, age, quick, slow);

        // A queue makes latency grow in step with concurrency. Latency beyond that is the service's
        // own, unless traffic surged: on a shared CPU, later arrivals slow earlier ones.
        let unqueued = self.recent.latency_at(self.limit / OPEN_HEADROOM);
        if unqueued > self.base + SLOWER && !self.surge.is_on() && sample.lost == 0.0 {
            self.base = unqueued;
            self.steady_since = now;
        } else {
            self.base += (self.recent.latency - self.base).min(0.0) / slow;
        }
        let wanted = OPEN_HEADROOM * self.recent.useful(self.base).max(LEAST_USEFUL);
        // An upstream whose useful concurrency still grows is not saturated.
        if wanted > self.limit && !self.surge.is_on() {
            self.steady_since = now;
        }
        self.limit = wanted.max(self.limit + (wanted - self.limit) / slow);
    }

    fn look_for_overload(&mut self, now: Instant, in_flight: u32, pressed: bool, scale: Scale) {
        let in_flight = in_flight as f32;
        // When callers time out, latency and concurrency both level off as if all were well.
        let timing_out = self.recent.is_mostly_lost() && in_flight > OPEN_HEADROOM * LEAST_USEFUL;
        if !pressed && !timing_out {
            self.steady_since = now;
            return;
        }
        let (latency, base) = (scale.duration(self.recent.latency), scale.duration(self.base));
        if now - self.steady_since <= base.max(scale.queue_age().scaled(0.5)) {
            return;
        }
        let queueing = self.recent.latency > self.base + SUSPECT && latency - base > self.noise.telling_delay(scale);
        if timing_out {
            self.cut(now, self.recent.concurrency * self.noise.cut() / 2.0);
        } else if queueing {
            let working = self.recent.concurrency * base.as_nanos() as f32 / latency.as_nanos() as f32;
            self.cut(now, working.min(in_flight * self.noise.cut()));
        }
    }

    fn cut(&mut self, now: Instant, limit: f32) {
        if self.phase != Phase::Probing {
            self.cuts = 0;
            self.useful_before = self.recent.useful(self.base);
        }
        self.cuts = self.cuts.saturating_add(1);
        self.limit = limit.max(1.0);
        self.enter(Phase::Probing, now);
    }

    /// Cuts again, or ends the experiment, given the load measured under the latest cut.
    fn conclude(&mut self, now: Instant, load: Load) {
        let before = core::mem::replace(&mut self.recent, load);
        let at_base = (load.latency - self.base).abs() < SAME;
        let fell = before.latency - load.latency > CLEAR || before.is_mostly_lost();
        if self.limit > 1.5 && (load.is_mostly_lost() || (fell && !at_base)) {
            return self.cut(now, self.limit.min(load.concurrency) * self.noise.cut());
        }
        self.base = match (at_base, self.cuts) {
            (true, _) => (self.base + load.latency) / 2.0,
            (false, 1) => load.latency,
            // Other proxies may have finished their experiments, and refilled the upstream's queue.
            (false, _) => load.latency.min(before.latency),
        };
        // Against a new base, all that was in flight before can look useful. Return no further than that.
        let revised = before.useful(self.base).min(before.concurrency / HOLD_HEADROOM);
        let useful = if at_base { self.useful_before } else { revised };
        self.recent = Load { concurrency: useful.max(load.concurrency), latency: self.base, lost: 0.0 };
        self.floor = (HOLD_HEADROOM * load.useful(self.base)).max(2.0);
        self.limit = self.floor.max(HOLD_HEADROOM * self.recent.concurrency);
        self.enter(Phase::Holding, now);
    }

    fn open(&mut self, now: Instant, useful: f32) {
        self.limit = OPEN_HEADROOM * useful.max(LEAST_USEFUL);
        self.enter(Phase::Open, now);
    }

    fn enter(&mut self, phase: Phase, now: Instant) {
        self.phase = phase;
        self.epoch = self.epoch.wrapping_add(1);
        self.round = Round::default();
        self.surge.forget();
        self.steady_since = now;
    }

    fn period_at(&self, wall: UnixTime, scale: Scale) -> u32 {
        // A slow service takes longer to measure. Doubling keeps every period on the same grid.
        let mut period = scale.queue_age().times(PROBE_PERIOD);
        while period < scale.duration(self.base).times(12) {
            period = period.times(2);
        }
        wall.as_nanos().checked_div(period.as_nanos()).unwrap_or(0) as u32
    }

    fn round_is_full(&self, scale: Scale) -> bool {
        // Requests admitted in one instant all meet the same queue.
        let span = match self.phase {
            Phase::Probing => scale.duration(self.base).min(scale.queue_age()),
            _ => Duration::ZERO,
        };
        self.round.is_full(self.noise.samples(), span)
    }

    fn round_result(&mut self, now: Instant, scale: Scale) -> Option<Load> {
        if self.round.is_stuck(now) {
            self.enter(self.phase, now);
        }
        self.round_is_full(scale).then(|| self.round.result(now, scale))?
    }
}
