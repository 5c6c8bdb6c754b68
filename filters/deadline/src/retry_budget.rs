//! Keeps the retries that arrive to a share of first attempts.

use seawall_core::config::ensure;
use seawall_core::{
    Change, ConfigError, Duration, Env, Instant, PerDirection, Reason, Refusal, Setup, SharedCell, StateError,
    window::Window,
};

use crate::RetryBudgetConfig;

/// While nobody retries, a worker adds its first attempts to the shared count in batches.
const LARGEST_BATCH: u32 = 32;
const LONGEST_BATCH: Duration = Duration::from_millis(100);

/// First attempts, and retries that were let through.
type Attempts = Window<2>;

pub struct RetryBudget {
    share: Share,
    attempts: SharedCell<Attempts>,
    batches: PerDirection<Batch>,
    pub refusal: Refusal,
}

#[derive(Clone, Copy)]
struct Share {
    percent: f64,
    min_retries: u32,
    window: Duration,
}

/// First attempts that only this worker knows of. They can make the budget too small, never too large.
#[derive(Default)]
struct Batch {
    first_attempts: u32,
    began: Instant,
    last_retry: Instant,
}

impl RetryBudget {
    pub fn new(config: RetryBudgetConfig, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let RetryBudgetConfig { percent, min_retries, window, reply } = config;
        let windows = Duration::from_secs(1)..=Duration::from_secs(3_600);
        ensure(windows.contains(&window), "window", "out of range; use 1s to 1h")?;
        Ok(Self {
            share: Share { percent: percent.0, min_retries, window },
            attempts: setup.cell("attempts.1"),
            batches: PerDirection::default(),
            refusal: setup.refusal(Reason::RetryBudget, "reply", reply.as_ref())?,
        })
    }

    /// Counts an attempt, and says whether it may go on. A first attempt always may.
    pub fn admits(&mut self, env: &Env<'_>, is_retry: bool) -> bool {
        let (now, share, batch) = (env.now(), self.share, self.batches.get_mut(env));
        if now - batch.began >= share.window {
            batch.first_attempts = 0;
        }
        if is_retry {
            batch.last_retry = now;
        } else {
            batch.first_attempts = batch.first_attempts.saturating_add(1);
        }
        let is_calm = now - batch.last_retry >= share.window;
        if is_calm && batch.first_attempts < LARGEST_BATCH && now - batch.began < LONGEST_BATCH {
            return true;
        }
        batch.began = now;
        let first_attempts = core::mem::take(&mut batch.first_attempts);
        let verdict = self
            .attempts
            .update(env, |attempts, now| share.decide(attempts.unwrap_or_default(), now, first_attempts, is_retry));
        verdict.unwrap_or_else(|error| !is_retry || error == StateError::Host)
    }
}

impl Share {
    fn decide(self, mut attempts: Attempts, now: Instant, first: u32, is_retry: bool) -> (Change<Attempts>, bool) {
        attempts.add(now, self.window, [first, 0]);
        let is_admitted = !is_retry || self.has_room(&attempts, now);
        if !is_admitted && first == 0 {
            return (Change::Keep, false);
        }
        attempts.add(now, self.window, [0, (is_retry && is_admitted).into()]);
        (Change::Put(attempts), is_admitted)
    }

    /// The share holds over the window, and also between its newest and its busiest tenth.
    /// Otherwise a whole window's unused budget would land on a service just as it began to fail.
    fn has_room(self, attempts: &Attempts, now: Instant) -> bool {
        let allows = |first: u64, retries: u64| {
            retries < u64::from(self.min_retries).saturating_add((first as f64 * self.percent / 100.0) as u64)
        };
        let [first, retries] = attempts.totals(now, self.window);
        let busiest = attempts.buckets().map(|[first, _]| first).max().unwrap_or(0);
        let newest = attempts.buckets().next().map_or(0, |[_, retries]| retries);
        allows(first, retries) && allows(busiest.into(), newest.into())
    }
}
