//! One rule on one worker: takes each request through the rule's [`Gate`], and acts on the result.

mod excess;
mod response;
mod waiting;

use seawall_core::{
    Attribute, Change, ConfigError, Counter, Duration, Env, Exchange, Feature, Gauge, HeaderName, Histogram, Key,
    PerDirection, Setup, SharedCell, StateError, Verdict,
};

use self::excess::{Cause, Excess};
use self::response::UsageLimits;
use self::waiting::{Held, Wait};
use crate::config::{Priorities, RuleConfig};
use crate::gate::{Arrival, Gate, Policy, Tenant, Ticket, Turn};
use crate::priority::{Mix, Priority};
use crate::stamp;

/// What a request has under one rule.
pub enum Claim {
    None,
    Waiting(Wait),
    Slot(Ticket),
    /// It had a slot, and the response has begun.
    Answered,
}

struct Metrics {
    admitted: Counter,
    /// Gone while waiting: the caller left, or another filter answered.
    abandoned: Counter,
    queued: Counter,
    bad_stamps: Counter,
    bad_load_reports: Counter,
    in_flight: Gauge,
    queue_length: Gauge,
    concurrency_limit: Gauge,
    queue_wait_ms: Histogram,
}

pub struct Shedder {
    policy: Policy,
    gate: SharedCell<Gate>,
    held: PerDirection<Held>,
    mix: PerDirection<Mix>,
    priorities: Priorities,
    key: Option<Key>,
    queued_since: Option<Attribute>,
    refused_share: f64,
    usage_limits: Option<UsageLimits>,
    excess: Excess,
    metrics: Metrics,
    topic: u64,
}

impl Shedder {
    pub fn new(config: RuleConfig, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        config.check()?;
        let policy = config.policy(setup.mode());
        if policy.max_queue > 0 {
            setup.require(Feature::Timers, "set it to 0").map_err(|error| error.at("max_queue"))?;
        }
        Ok(Self {
            policy,
            gate: setup.cell(Gate::LAYOUT),
            held: PerDirection::default(),
            mix: PerDirection::default(),
            priorities: config.priorities,
            key: config.key,
            queued_since: config.queued_since,
            refused_share: config.refuse_percent.fraction(),
            usage_limits: UsageLimits::new(config.max_cpu_percent, config.max_memory_percent),
            excess: Excess::new(config.divert, config.reply.as_ref(), setup)?,
            metrics: Metrics {
                admitted: setup.outcome("admitted"),
                abandoned: setup.outcome("abandoned"),
                queued: setup.counter("queued", &[]),
                bad_stamps: setup.counter("bad_stamps", &[]),
                bad_load_reports: setup.counter("bad_load_reports", &[]),
                in_flight: setup.gauge("in_flight", &[]),
                queue_length: setup.gauge("queue_length", &[]),
                concurrency_limit: setup.gauge("concurrency_limit", &[]),
                queue_wait_ms: setup.histogram("queue_wait_ms", &[]),
            },
            topic: setup.rule_tag(),
        })
    }

    /// Until the first request, the gauge's 0 would say that there is no limit.
    pub fn show_fixed_limit(&self, env: &Env<'_>) {
        if let Some(limit) = self.policy.concurrency {
            env.set(self.metrics.concurrency_limit, limit.into());
        }
    }

    pub fn topic(&self) -> u64 {
        self.topic
    }

    pub fn divert_header(&self) -> Option<&HeaderName> {
        self.excess.divert_header()
    }

    pub fn priority_of(&self, request: &Exchange<'_>) -> Priority {
        self.priorities.of(request)
    }

    pub fn arrive(&mut self, claim: &mut Claim, priority: Priority, exchange: &mut Exchange<'_>) -> Verdict {
        let age = self.age_on_arrival(exchange);
        if age > self.policy.max_queue_age {
            return self.excess.shed(Cause::Stale, priority, exchange);
        }
        let standing = self.standing(priority, exchange);
        if standing < self.refused_share {
            return self.excess.shed(Cause::Ordered, priority, exchange);
        }
        let tenant = self.tenant(exchange);
        let arrival = self.update(exchange, |gate, turn| {
            let is_strained = standing < gate.strain.share_to_refuse(turn.now);
            if is_strained { Arrival::Full } else { gate.arrive(turn, priority, tenant) }
        });
        match arrival {
            Ok(Arrival::Admitted(ticket)) => self.admit(claim, ticket, exchange),
            Ok(Arrival::Waits(terms)) => self.enqueue(claim, priority, tenant, age, terms, exchange),
            Ok(Arrival::Full) | Err(StateError::Contended) => self.excess.shed(Cause::Full, priority, exchange),
            Err(StateError::Host | StateError::Full) => Verdict::Continue,
        }
    }

    fn admit(&self, claim: &mut Claim, ticket: Ticket, env: &Env<'_>) -> Verdict {
        *claim = Claim::Slot(ticket);
        env.count(self.metrics.admitted);
        env.adjust(self.metrics.in_flight, 1);
        Verdict::Continue
    }

    fn age_on_arrival(&self, request: &Exchange<'_>) -> Duration {
        let Some(value) = self.queued_since.as_ref().and_then(|header| request.attribute(header)) else {
            return Duration::ZERO;
        };
        let Some(stamp) = stamp::parse(&value.text()) else {
            request.count(self.metrics.bad_stamps);
            return Duration::ZERO;
        };
        request.unix_time().map_or(Duration::ZERO, |now| now - stamp)
    }

    /// See [`Mix::standing`].
    fn standing(&mut self, priority: Priority, env: &Env<'_>) -> f64 {
        if self.refused_share == 0.0 && self.usage_limits.is_none() {
            return 1.0;
        }
        self.mix.get_mut(env).standing(priority, env.random() as f32).into()
    }

    /// Requests that lack the key are one tenant.
    fn tenant(&self, request: &Exchange<'_>) -> Tenant {
        let digest = self.key.as_ref().and_then(|key| request.digest(&key.partial_value(request)).ok());
        digest.unwrap_or(0) as Tenant
    }

    /// Applies a change to the shared gate. `change` may run more than once.
    fn update<V>(&self, env: &Env<'_>, mut change: impl FnMut(&mut Gate, &Turn<'_>) -> V) -> Result<V, StateError> {
        let wall = || env.unix_time().unwrap_or_default();
        let (verdict, limit) = self.gate.update(env, |gate, now| {
            let mut gate = gate.unwrap_or_default();
            let verdict = change(&mut gate, &Turn { policy: &self.policy, now, wall: &wall });
            let limit = gate.enforced_limit(&self.policy);
            (Change::Put(gate), (verdict, limit))
        })?;
        env.set(self.metrics.concurrency_limit, limit.unwrap_or(0).into());
        Ok(verdict)
    }
}
