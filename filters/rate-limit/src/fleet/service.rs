//! The rate limit service, and whether it is up. All of a proxy's workers have one opinion of that.

use alloc::rc::Rc;

use seawall_core::fleet::RateLimitService;
use seawall_core::{Change, Duration, Env, Gauge, Instant, Level, Setup, SharedCell};

const RETRY_AFTER_FAILURE: Duration = Duration::from_millis(500);

pub struct Service {
    pub settings: RateLimitService,
    /// When to try it again. Absent while it is up.
    retry_at: SharedCell<Instant>,
    is_down: Gauge,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Up,
    Down,
    /// It was down, and this request should find out whether it still is.
    Doubtful,
}

impl Service {
    pub fn new(setup: &mut Setup<'_>) -> Option<Rc<Self>> {
        let settings = setup.settings().fleet.rate_limit_service.clone()?;
        Some(Rc::new(Self {
            settings,
            retry_at: setup.common_cell("retry_at.1"),
            is_down: setup.gauge("service_down", &[]),
        }))
    }

    pub fn health(&self, env: &Env<'_>) -> Health {
        let health = self.retry_at.update(env, |retry_at, now| match retry_at {
            None => (Change::Keep, Health::Up),
            Some(retry_at) if now < retry_at => (Change::Keep, Health::Down),
            Some(_) => (Change::Put(now + self.settings.timeout + RETRY_AFTER_FAILURE), Health::Doubtful),
        });
        health.unwrap_or(Health::Down)
    }

    /// `failure` is a call's gRPC status, or `None` for an answer.
    pub fn note(&self, env: &Env<'_>, failure: Option<u8>) {
        let has_changed = self.retry_at.update(env, |retry_at, now| {
            let change = if failure.is_some() { Change::Put(now + RETRY_AFTER_FAILURE) } else { Change::Remove };
            (change, retry_at.is_some() != failure.is_some())
        });
        if has_changed != Ok(true) {
            return;
        }
        env.set(self.is_down, failure.is_some().into());
        let cluster = &self.settings.cluster;
        match failure {
            Some(status) => env.log(
                Level::Warn,
                format_args!(
                    "the rate limit service in cluster {cluster:?} failed with gRPC status {status}; \
                     fleet limits use `fallback_percent` until it answers"
                ),
            ),
            None => env.log(Level::Info, format_args!("the rate limit service in cluster {cluster:?} answers again")),
        }
    }
}
