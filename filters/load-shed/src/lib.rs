//! Keeps a service doing useful work when it is sent more than it can do.
//!
//! An overloaded service queues requests until their callers have left, and then spends all its time
//! answering nobody. This filter sends it only what it can work on, holds the rest briefly, most
//! important first, and drops whatever has waited too long.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

mod auto;
pub mod config;
mod gate;
mod orca;
mod priority;
mod queue;
mod shedder;
mod stamp;

use alloc::vec::Vec;

use seawall_core::{
    ConfigError, Env, Exchange, Filter, HeaderName, Hooks, Match, Reply, RuleId, Rules, Setup, Verdict, Wakeup,
};
use smallvec::SmallVec;

use crate::config::Config;
use crate::priority::Priority;
use crate::shedder::{Claim, Shedder};

/// Carries a request's priority to the next hop. Absent means normal.
pub const PRIORITY_HEADER: &str = "x-seawall-priority";

pub struct LoadShed {
    rules: Rules<Shedder>,
    trust_priority_from: Option<Match>,
    /// Whether any rule is enforced. If none is, no request may be changed.
    is_enforcing: bool,
    divert_headers: Vec<HeaderName>,
}

/// A request's slot or place in the queue, under its rule and under any shadow rules before that.
#[derive(Default)]
pub struct Claims(SmallVec<[(RuleId, Claim); 1]>);

impl LoadShed {
    /// Removes the headers that only Seawall may write. Gives the priority that an earlier hop
    /// chose, if this caller is believed.
    fn screen(&self, exchange: &mut Exchange<'_>) -> Option<Priority> {
        for name in &self.divert_headers {
            if exchange.header(name).is_some() {
                exchange.remove_header(name);
            }
        }
        let claimed = Priority::parse(exchange.header(PRIORITY_HEADER)?);
        let believed =
            claimed.filter(|_| self.trust_priority_from.as_ref().is_some_and(|callers| callers.matches(exchange)));
        // The next hop may believe this one.
        if believed.is_none() && self.is_enforcing {
            exchange.remove_header(PRIORITY_HEADER);
        }
        believed
    }

    fn for_each_claim(&mut self, claims: &mut Claims, mut visit: impl FnMut(&mut Shedder, &mut Claim)) {
        for (id, claim) in &mut claims.0 {
            if let Some(rule) = self.rules.get_mut(*id) {
                visit(rule, claim);
            }
        }
    }
}

impl Filter for LoadShed {
    const SECTION: &'static str = "load_shed";
    const HOOKS: Hooks = Hooks::HOLD.and(Hooks::RESPONSE).and(Hooks::RESPONSE_TRAILERS);

    type Config = Config;
    type Stream = Claims;

    fn new(config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let rules = setup.rules(config.rules, Shedder::new)?;
        let enforced = || rules.iter().filter(|rule| rule.is_enforced());
        let mut divert_headers: Vec<_> = enforced().filter_map(|rule| rule.divert_header().cloned()).collect();
        divert_headers.sort_unstable();
        divert_headers.dedup();
        let is_enforcing = enforced().next().is_some();
        Ok(Self { rules, trust_priority_from: config.trust_priority_from, is_enforcing, divert_headers })
    }

    fn on_request(&mut self, claims: &mut Claims, exchange: &mut Exchange<'_>) -> Verdict {
        let inherited = self.screen(exchange);
        let mut verdict = Verdict::Continue;
        // Only the last can be enforced, and a shadow rule always continues.
        for id in self.rules.applicable(exchange) {
            let Some(rule) = self.rules.get_mut(id) else { continue };
            let priority = inherited.unwrap_or_else(|| rule.priority_of(exchange));
            if rule.is_enforced() && inherited.is_none() && priority != Priority::Normal {
                exchange.set_header(PRIORITY_HEADER, priority.name());
            }
            let mut claim = Claim::None;
            verdict = rule.arrive(&mut claim, priority, exchange);
            claims.0.push((id, claim));
        }
        verdict
    }

    fn on_resume(&mut self, claims: &mut Claims, exchange: &mut Exchange<'_>, _: Wakeup) -> Verdict {
        let held = claims.0.last_mut().and_then(|(id, claim)| Some((self.rules.get_mut(*id)?, claim)));
        held.map_or(Verdict::Continue, |(rule, claim)| rule.resume(claim, exchange))
    }

    // The slot goes back with the response's headers, so that streams and slow readers hold none.
    fn on_response(&mut self, claims: &mut Claims, exchange: &mut Exchange<'_>) -> Option<Reply> {
        self.for_each_claim(claims, |rule, claim| rule.respond(claim, exchange));
        None
    }

    fn on_response_trailers(&mut self, claims: &mut Claims, exchange: &mut Exchange<'_>) {
        self.for_each_claim(claims, |rule, claim| rule.read_trailers(claim, exchange));
    }

    fn on_done(&mut self, mut claims: Claims, exchange: &mut Exchange<'_>) {
        self.for_each_claim(&mut claims, |rule, claim| rule.abandon(claim, exchange));
    }

    fn on_start(&mut self, env: &Env<'_>) {
        self.rules.iter().for_each(|rule| rule.show_fixed_limit(env));
    }

    fn on_signal(&mut self, env: &Env<'_>, topic: u64) {
        if let Some(rule) = self.rules.iter_mut().find(|rule| rule.topic() == topic) {
            rule.serve_queue(env);
        }
    }
}
