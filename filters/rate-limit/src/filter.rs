use seawall_core::config::ensure;
use seawall_core::{
    Attribute, Change, ConfigError, Counter, Duration, Exchange, Filter, Hooks, Instant, Key, Reason, Refusal, Rules,
    Setup, StateError, Table, Verdict, Worth,
};

use crate::Config;

pub struct RateLimit(Rules<Bucket>);

/// Each key's record is the time at which its bucket will be full again.
struct Bucket {
    key: Option<Key>,
    interval: Duration,
    depth: Duration,
    table: Table<Instant>,
    allowed: Counter,
    refusal: Refusal,
}

impl Filter for RateLimit {
    const SECTION: &'static str = "rate_limit";
    const HOOKS: Hooks = Hooks::NONE;

    type Config = Config;
    type Stream = ();

    fn new(config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let rules = setup.rules(config.rules, |rule, setup| {
            ensure(rule.limit > 0, "limit", "out of range; use 1 or more")?;
            let interval = rule.per.scaled(1.0 / f64::from(rule.limit));
            Ok(Bucket {
                key: rule.key,
                interval,
                depth: interval.times(rule.burst.unwrap_or(rule.limit).into()),
                table: setup.table("full_at.1", rule.max_keys.unwrap_or(100_000))?,
                allowed: setup.outcome("allowed"),
                refusal: setup.refusal(Reason::RateLimited, "reply", rule.reply.as_ref())?,
            })
        });
        rules.map(Self)
    }

    fn on_request(&mut self, _: &mut (), exchange: &mut Exchange<'_>) -> Verdict {
        for rule in self.0.matching(exchange) {
            let key =
                rule.key.as_ref().map(|key| key.value(exchange).ok_or_else(|| exchange.attribute(&Attribute::Ip)));
            let worth = |full_at: &Instant, now| match *full_at > now {
                true => Worth::Rank(full_at.as_nanos()),
                false => Worth::Expired,
            };
            let wait = rule.table.update(exchange, &key, worth, |full_at, now| {
                let full_at = full_at.unwrap_or(now) + rule.interval;
                let wait = full_at - now - rule.depth;
                (if wait.is_zero() { Change::Put(full_at) } else { Change::Keep }, wait)
            });
            if matches!(wait, Ok(Duration::ZERO) | Err(StateError::Host)) {
                exchange.count(rule.allowed);
            } else if let Some(reply) = rule.refusal.issue(exchange) {
                return Verdict::Reply(reply.retry_after(wait.unwrap_or_default()));
            }
        }
        Verdict::Continue
    }
}
