//! One fleet-wide limit: decides each request from its key's stock.

use alloc::format;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::Cell;

use seawall_core::{Change, ConfigError, Counter, Duration, Env, Instant, Level, Mode, Setup, StateError, Worth};

use super::protocol::{Answer, ServerLimit};
use super::service::{Health, Service};
use super::stock::{Ask, Now, Stock, Supply};
use crate::client::{Client, Tables};
use crate::clock::Clock;
use crate::ruling::{Decision, Demand, Hitch, Patience, Ruling, Standing, Ticket};

/// A request that waits for another worker's call looks again after this, and then less often.
const FIRST_POLL: Duration = Duration::from_millis(1);

/// For a call's timeout to be reported.
const GRACE: Duration = Duration::from_millis(50);

/// Nothing tells when the service will be back.
const ADVISED_WAIT: Duration = Duration::from_secs(1);

/// A limit, and the sizes that follow from it.
pub struct Terms {
    pub limit: u32,
    pub per: Duration,
    pub longest_call: Duration,
}

impl Terms {
    /// How far ahead allowance is bought.
    pub fn horizon(&self) -> Duration {
        self.per.scaled(0.25).min(Duration::from_secs(1))
    }

    /// With a refill ahead of need, a proxy that goes quiet strands at most 5% of the limit.
    pub fn largest_batch(&self) -> u32 {
        self.limit / 25
    }

    /// The last batches of a window. Each proxy may lose one.
    pub fn step(&self) -> u32 {
        (self.limit / 128).max(1)
    }

    /// With this much left, five more of the largest batches can race a grant and still fit.
    pub fn safe_distance(&self) -> u32 {
        self.limit / 5
    }
}

pub struct FleetLimit {
    service: Rc<Service>,
    on_server: ServerLimit,
    terms: Terms,
    fallback_share: f64,
    is_shadow: bool,
    stocks: Tables<Stock>,
    has_warned: Cell<bool>,
    /// Granted, over the limit, and failed.
    calls: [Counter; 3],
    fallback_requests: Counter,
    mismatches: Counter,
}

impl FleetLimit {
    pub fn new(
        service: Rc<Service>,
        on_server: ServerLimit,
        fallback_share: f64,
        max_keys: u32,
        setup: &mut Setup<'_>,
    ) -> Result<Self, ConfigError> {
        let ServerLimit { name, limit, seconds, .. } = &on_server;
        Ok(Self {
            // The server remembers what was spent, so after a change it is simply asked again.
            stocks: Tables::new(
                &format!("stock.1/{name}/{limit}/{seconds}/{}", service.settings.domain),
                max_keys,
                setup,
            )?,
            terms: Terms {
                limit: *limit,
                per: Duration::from_secs(*seconds),
                longest_call: service.settings.timeout + GRACE,
            },
            service,
            on_server,
            fallback_share,
            is_shadow: setup.mode() == Mode::Shadow,
            has_warned: Cell::new(false),
            calls: ["granted", "over_limit", "failed"]
                .map(|result| setup.counter("service_calls", &[("result", result)])),
            fallback_requests: setup.counter("fallback_requests", &[]),
            mismatches: setup.counter("limit_mismatches", &[]),
        })
    }

    pub fn check(&self, env: &Env<'_>, demand: Demand, patience: Patience) -> Ruling {
        let ruling = self.update(env, demand.client, |stock, now| {
            let decision = match stock.supply(demand.cost) {
                Supply::Ready => Decision::NOW,
                Supply::Short => Decision::Go { wait: FIRST_POLL },
                Supply::Spent => self.until_reset(stock, demand, patience, now),
            };
            ruling(decision, stock, now)
        });
        ruling.unwrap_or_else(Ruling::from)
    }

    pub fn charge(&self, env: &Env<'_>, demand: Demand, patience: Patience) -> Ruling {
        // Most requests need no call, and so need not read the service's health.
        let at_once = self.update(env, demand.client, |stock, now| {
            let mut trial = *stock;
            let (ruling, _) = self.draw(&mut trial, demand, patience, Health::Up, now);
            let is_plain = stock.supply(demand.cost) != Supply::Short && ruling.ask.is_none();
            is_plain.then(|| {
                *stock = trial;
                ruling
            })
        });
        let ruling = at_once.transpose().unwrap_or_else(|| {
            let health = self.service.health(env);
            let (ruling, fell_back) =
                self.update(env, demand.client, |stock, now| self.draw(stock, demand, patience, health, now))?;
            env.add(self.fallback_requests, fell_back.into());
            Ok(ruling)
        });
        ruling.unwrap_or_else(Ruling::from)
    }

    pub fn refund(&self, env: &Env<'_>, demand: Demand, Ticket(window_end): Ticket) {
        let _ = self.update(env, demand.client, |stock, _| {
            stock.give_back(if stock.window_end == window_end { demand.cost } else { 0 });
        });
    }

    /// Also says whether the fallback decided.
    fn draw(&self, stock: &mut Stock, demand: Demand, patience: Patience, health: Health, now: Now) -> (Ruling, bool) {
        let may_wait = health != Health::Down && patience.on_service < self.service.settings.timeout.times(4);
        let (mut need, mut hitch, mut fell_back) = (0, None, false);
        let mut decision = match stock.supply(demand.cost) {
            Supply::Ready => Decision::NOW,
            Supply::Spent => self.until_reset(stock, demand, patience, now),
            // A shadow rule may not delay a request, so it pays afterward.
            Supply::Short if self.is_shadow && stock.borrow(demand.cost, 1.0) => Decision::NOW,
            Supply::Short if may_wait && !self.is_shadow => {
                stock.enlist(if patience.is_enlisted { 0 } else { demand.cost });
                (need, hitch) = (demand.cost, Some(Hitch::AwaitsService));
                Decision::Go { wait: patience.on_service.scaled(0.5).max(FIRST_POLL) }
            }
            // The service answers, so borrowing would overshoot for no outage.
            Supply::Short if health == Health::Up => Decision::Refuse { retry_after: ADVISED_WAIT },
            Supply::Short => {
                (fell_back, hitch) = (true, (self.fallback_share == 0.0).then_some(Hitch::ServiceUnavailable));
                let has_borrowed = stock.borrow(demand.cost, self.fallback_share);
                if has_borrowed { Decision::NOW } else { Decision::Refuse { retry_after: ADVISED_WAIT } }
            }
        };
        let ticket = (decision == Decision::NOW).then(|| {
            stock.take(demand.cost, &self.terms, now);
            Ticket(stock.window_end)
        });
        let ask = match health {
            Health::Up => stock.ask(need, &self.terms, now),
            Health::Doubtful => stock.probe(need, &self.terms, now),
            Health::Down => None,
        };
        if need > 0 && ask.is_some() {
            // The answer will wake it.
            decision = Decision::Go { wait: self.terms.longest_call };
        }
        (Ruling { ticket, hitch, ask, ..ruling(decision, stock, now) }, fell_back)
    }

    fn until_reset(&self, stock: &Stock, demand: Demand, patience: Patience, now: Now) -> Decision {
        if demand.cost > self.terms.limit {
            Decision::TooDear
        } else {
            Decision::after(stock.time_left(now), patience.left)
        }
    }

    pub(super) fn service(&self) -> &Service {
        &self.service
    }

    pub(super) fn request(&self, client: Client, ask: Ask) -> Vec<u8> {
        let window_end = (ask.window_end - Instant::ZERO).as_secs();
        self.on_server.request(&self.service.settings.domain, client.key, window_end, ask.hits())
    }

    /// Takes in an answer or a gRPC status, and gives the call that must follow.
    pub(super) fn settle(&self, env: &Env<'_>, client: Client, ask: Ask, answer: Result<Answer, u8>) -> Option<Ask> {
        let [granted, over_limit, failed] = self.calls;
        env.count(answer.map_or(failed, |answer| if answer.is_granted { granted } else { over_limit }));
        self.service.note(env, answer.err());
        if let Ok(answer) = answer {
            self.compare_limits(env, answer);
        }
        let next = self.update(env, client, |stock, now| {
            stock.settle(ask, answer.ok(), &self.terms);
            (answer.is_ok() && stock.window_end == ask.window_end).then(|| stock.ask(0, &self.terms, now))?
        });
        next.ok()?
    }

    fn compare_limits(&self, env: &Env<'_>, answer: Answer) {
        let (name, ours) = (&self.on_server.name, self.terms.limit);
        let theirs = match answer.count {
            Some(count) if count.limit != ours => format!("a limit of {}", count.limit),
            None if answer.counts_first => "no limit".into(),
            _ => return,
        };
        env.count(self.mismatches);
        if !self.has_warned.replace(true) {
            let mend = "write its configuration with `seawall render`";
            env.log(Level::Warn, format_args!("the rate limit service has {theirs} for {name}, not {ours}; {mend}"));
        }
    }

    fn update<V>(&self, env: &Env<'_>, client: Client, step: impl Fn(&mut Stock, Now) -> V) -> Result<V, StateError> {
        let clock = Clock::wall(env);
        let now = |steady| clock.at(steady).map(|wall| Now { steady, wall });
        let worth = |stock: &Stock, steady| now(steady).map_or(Worth::Pinned, |now| stock.worth(&self.terms, now));
        self.stocks.of(client).update(env, &client.key, worth, |stored, steady| {
            let Some(now) = now(steady) else { return (Change::Keep, Err(StateError::Host)) };
            let before = Stock::current(stored, &self.terms, now);
            let mut stock = before;
            let verdict = step(&mut stock, now);
            (if stock == before { Change::Keep } else { Change::Put(stock) }, Ok(verdict))
        })?
    }
}

fn ruling(decision: Decision, stock: &Stock, now: Now) -> Ruling {
    Ruling::new(decision, Some(Standing { remaining: stock.remaining(), reset: stock.time_left(now) }))
}
