//! Two small filters that use as much of the core as the real ones do.

use seawall_core::{
    Change, ConfigError, Duration, Env, Exchange, Filter, Hooks, Instant, Key, Kind, Reason, Refusal, Reply,
    ReplyConfig, Rule, Rules, Setup, SharedCell, StateError, StreamId, Table, Verdict, Wakeup, WorkerId, Worth,
    deadline::Deadline,
};
use seawall_sim::{Proxy, Request, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub const FILTERS: &[Kind] = &[Kind::of::<Quota>(), Kind::of::<Gate>()];

pub fn quotas(rules: Value) -> Value {
    json!({ "rate_limit": { "rules": rules } })
}

pub fn user(id: impl ToString) -> Request {
    Request::get("/").header("x-user", id.to_string())
}

pub fn passes(proxy: &Proxy, request: Request) -> bool {
    proxy.call(request, Response::new(200)).reason().is_none()
}

#[derive(Deserialize)]
pub struct QuotaSection {
    rules: Vec<Rule<QuotaConfig>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QuotaConfig {
    key: Option<Key>,
    limit: Option<u64>,
    per: Option<Duration>,
    max_keys: Option<u32>,
    reply: Option<ReplyConfig>,
    timeout: Option<Duration>,
}

struct QuotaRule {
    config: QuotaConfig,
    table: Table<Spent>,
    refusal: Refusal,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Spent {
    count: u64,
    until: Instant,
}

/// Allows `limit` requests a key, and writes the rules that took a request into `x-rule`.
pub struct Quota(Rules<QuotaRule>);

impl Filter for Quota {
    const SECTION: &'static str = "rate_limit";
    const HOOKS: Hooks = Hooks::NONE;
    type Config = QuotaSection;
    type Stream = ();

    fn new(section: QuotaSection, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let rules = setup.rules(section.rules, |config, setup| {
            let table = setup.table("spent.1", config.max_keys.unwrap_or(100_000))?;
            Ok(QuotaRule {
                table,
                refusal: setup.refusal(Reason::RateLimited, "reply", config.reply.as_ref())?,
                config,
            })
        });
        rules.map(Self)
    }

    fn on_request(&mut self, _: &mut (), exchange: &mut Exchange<'_>) -> Verdict {
        let mut names = Vec::new();
        for rule in self.0.applicable(exchange).into_iter().filter_map(|id| self.0.get(id)) {
            names.push(rule.name.as_str());
            if let Some(timeout) = rule.config.timeout {
                exchange.set_deadline(Deadline::new(exchange.now() + timeout, exchange.now(), timeout));
            }
            if let Some(reply) = rule.is_spent(exchange).then(|| rule.refusal.issue(exchange)).flatten() {
                return Verdict::Reply(reply);
            }
        }
        exchange.set_header("x-rule", names.join(","));
        Verdict::Continue
    }
}

impl QuotaRule {
    fn is_spent(&self, exchange: &mut Exchange<'_>) -> bool {
        let key = self.config.key.as_ref().and_then(|key| key.value(exchange));
        let text = key.as_ref().map(|key| key.text().into_owned());
        let is_spent = self.config.limit.is_some_and(|limit| {
            let worth = |spent: &Spent, now| match spent.count {
                _ if spent.until <= now => Worth::Expired,
                count if count >= limit => Worth::Pinned,
                count => Worth::Rank(count),
            };
            let outcome = self.table.update(exchange, &key, worth, |spent, now| {
                let spent = spent.unwrap_or(Spent { count: 0, until: now + self.config.per.unwrap_or(Duration::MAX) });
                if spent.count < limit {
                    (Change::Put(Spent { count: spent.count + 1, ..spent }), false)
                } else {
                    (Change::Keep, true)
                }
            });
            outcome.unwrap_or_else(|error| error == StateError::Contended)
        });
        drop(key);
        text.inspect(|text| exchange.set_header("x-key", text));
        is_spent
    }
}

#[derive(Deserialize)]
pub struct GateConfig {
    wait: Duration,
}

/// Holds `/wait` until a request for `/open` comes on any worker, or refuses it after `wait`.
/// Gives `/slow` that long upstream, and replaces a 500.
pub struct Gate {
    wait: Duration,
    refusal: Refusal,
    waiting_worker: SharedCell<WorkerId>,
    waiting: Vec<StreamId>,
}

impl Filter for Gate {
    const SECTION: &'static str = "load_shed";
    const HOOKS: Hooks = Hooks::HOLD.and(Hooks::RESPONSE);
    type Config = GateConfig;
    type Stream = ();

    fn new(config: GateConfig, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let refusal = setup.refusal(Reason::QueueTimeout, "reply", None)?;
        Ok(Self { wait: config.wait, refusal, waiting_worker: setup.cell("worker.1"), waiting: Vec::new() })
    }

    fn on_request(&mut self, _: &mut (), exchange: &mut Exchange<'_>) -> Verdict {
        match exchange.path() {
            Some(b"/wait") => {
                let worker = exchange.worker().unwrap();
                let _ = self.waiting_worker.update(exchange, |_, _| (Change::Put(worker), ()));
                self.waiting.push(exchange.id());
                return Verdict::Hold { until: exchange.now() + self.wait };
            }
            Some(b"/open") => exchange.signal(self.waiting_worker.get(exchange).unwrap().unwrap(), 0),
            Some(b"/slow") => exchange.set_alarm(exchange.now() + self.wait),
            _ => {}
        }
        Verdict::Continue
    }

    fn on_signal(&mut self, env: &Env<'_>, _: u64) {
        self.waiting.drain(..).for_each(|stream| env.wake(stream));
    }

    fn on_resume(&mut self, _: &mut (), exchange: &mut Exchange<'_>, why: Wakeup) -> Verdict {
        if why == Wakeup::Due { self.refusal.issue(exchange).into() } else { Verdict::Continue }
    }

    fn on_alarm(&mut self, _: &mut (), exchange: &mut Exchange<'_>) -> Option<Reply> {
        self.refusal.issue(exchange)
    }

    fn on_refusal(&mut self, _: &mut (), _: &mut Exchange<'_>, refusal: &mut Reply) {
        refusal.headers.push("x-seen-by-gate", "one\r\nset-cookie: two");
    }

    fn on_response(&mut self, _: &mut (), exchange: &mut Exchange<'_>) -> Option<Reply> {
        exchange.set_response_header("x-answer", format!("{:?}", exchange.answer()?));
        (exchange.status() == Some(500)).then(|| self.refusal.issue(exchange))?
    }
}
