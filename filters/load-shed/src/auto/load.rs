//! The quantities that the controller measures.

use libm::{expf, logf};
use seawall_core::Duration;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

/// Timers fire late by a few milliseconds, and a pause must never turn into a timeout.
const TIMER_SLACK: Duration = Duration::from_millis(10);

/// The rule's `max_queue_age`: the one hint of how much delay matters to these callers.
#[derive(Clone, Copy, Debug)]
pub struct Scale(Duration);

impl Scale {
    pub fn new(max_queue_age: Duration) -> Self {
        Self(max_queue_age)
    }

    pub fn queue_age(self) -> Duration {
        self.0
    }

    /// The longest that a request waits for evidence of overload before it is let through.
    pub fn pause(self) -> Duration {
        Self::pause_within(self.0)
    }

    pub fn pause_within(allowed: Duration) -> Duration {
        allowed - allowed.scaled(0.25).max(TIMER_SLACK)
    }

    /// Latencies are averaged as logarithms, so that a few slow requests do not sway the mean. The
    /// offset hides changes too small to matter: 1 ms becoming 3 ms is no overload.
    pub fn log(self, latency: Duration) -> f32 {
        logf(latency.as_nanos() as f32 + self.offset())
    }

    pub fn duration(self, log: f32) -> Duration {
        Duration::from_nanos(((expf(log) - self.offset()) as u64).max(1))
    }

    /// A time by which requests of this log latency, and their wait in the queue, are long over.
    pub fn long_after(self, log: f32) -> Duration {
        self.duration(log).max(self.0).times(10)
    }

    fn offset(self) -> f32 {
        self.0.as_nanos() as f32 / 10.0
    }
}

/// One request's experience of the upstream, or a mean of many.
#[derive(Clone, Copy, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Load {
    /// Requests in flight at admission.
    pub concurrency: f32,
    /// See [`Scale::log`].
    pub latency: f32,
    /// The share that timed out.
    pub lost: f32,
}

impl Load {
    /// Makes this the mean of `count` samples, of which `sample` is the latest.
    pub fn include(&mut self, sample: Load, count: f32) {
        self.concurrency += (sample.concurrency - self.concurrency) / count;
        self.latency += (sample.latency - self.latency) / count;
        self.lost += (sample.lost - self.lost) / count;
    }

    /// A moving average over about `window` samples. Cancels come in clumps, as when a connection
    /// closes, so they get a longer one.
    pub fn follow(&mut self, sample: Load, window: f32) {
        let lost = self.lost + (sample.lost - self.lost) / window.max(24.0);
        self.include(sample, window);
        self.lost = lost;
    }

    /// How many of the requests in flight are being worked on, not queued (Little's law). Timeouts
    /// hide part of the queue, beyond the tenth that a heavy tail can explain.
    pub fn useful(&self, base: f32) -> f32 {
        self.concurrency * expf((base - self.latency).min(0.0)) * (1.1 - self.lost).min(1.0)
    }

    /// The least log latency that there could be with only `concurrency` in flight.
    pub fn latency_at(&self, concurrency: f32) -> f32 {
        self.latency + logf(concurrency / self.concurrency).min(0.0)
    }

    pub fn is_mostly_lost(&self) -> bool {
        self.lost > 0.5
    }
}

/// The variance of log latency, from successive differences so that a trend does not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Noise {
    variance: f32,
    /// Zero before the first sample.
    previous: f32,
}

impl Noise {
    pub fn observe(&mut self, latency: f32) {
        let previous = core::mem::replace(&mut self.previous, latency);
        if previous != 0.0 {
            let step = latency - previous;
            self.variance += (step * step / 2.0 - self.variance) / 32.0;
        }
    }

    /// How many samples put the mean latency within about a tenth of the truth.
    pub fn samples(&self) -> f32 {
        (100.0 * self.variance).clamp(12.0, 64.0)
    }

    /// The least rise in latency that is worth an experiment. Where calls vary widely, a few slow
    /// ones together make passing queues at a healthy service.
    pub fn telling_delay(&self, scale: Scale) -> Duration {
        scale.queue_age().scaled(f64::from(0.3 + self.variance.min(0.6) / 2.0))
    }

    /// The share of the limit that an experiment keeps. Noisy experiments last longer, so they cut less.
    pub fn cut(&self) -> f32 {
        0.5 + self.variance.min(0.6) / 2.0
    }
}
