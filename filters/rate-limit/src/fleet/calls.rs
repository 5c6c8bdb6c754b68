//! One worker's calls to the rate limit service, and its requests that wait for them.

use alloc::collections::{BTreeMap, BTreeSet};
use core::ops::Bound;

use seawall_core::callout::{CallEvent, CallId};
use seawall_core::status::grpc;
use seawall_core::{Env, RuleId, Rules, StreamId};

use super::protocol::{Answer, SHOULD_RATE_LIMIT};
use super::{Ask, FleetLimit};
use crate::claim::Claim;
use crate::client::Client;
use crate::policy::Policy;
use crate::ruling::Hitch;

/// The host's calls and the filter's waiting requests are bounded, and so are these.
#[derive(Default)]
pub struct Calls {
    in_flight: BTreeMap<CallId, Errand>,
    waiting: BTreeSet<(u128, StreamId)>,
}

#[derive(Clone, Copy)]
struct Errand {
    rule: RuleId,
    chosen_override: Option<RuleId>,
    client: Client,
    ask: Ask,
}

impl Errand {
    fn limit<'a>(&self, rules: &'a Rules<Policy>) -> Option<&'a FleetLimit> {
        rules.get(self.rule)?.limiter(self.chosen_override)?.fleet()
    }
}

impl Calls {
    /// Does what a request's claims have asked for. Says whether it waits for the service.
    pub fn serve(&mut self, rules: &Rules<Policy>, env: &Env<'_>, stream: StreamId, claims: &mut [Claim]) -> bool {
        let mut waits = false;
        for claim in claims {
            let (rule, chosen_override, client) = (claim.rule, claim.chosen_override, claim.demand.client);
            if claim.hitch == Some(Hitch::AwaitsService) {
                self.waiting.insert((client.key, stream));
                waits = true;
            }
            if let Some(ask) = claim.ask.take() {
                self.send(rules, env, Errand { rule, chosen_override, client, ask });
            }
        }
        waits
    }

    pub fn forget(&mut self, stream: StreamId, claims: &mut [Claim]) {
        for claim in claims {
            claim.hitch = None;
            self.waiting.remove(&(claim.demand.client.key, stream));
        }
    }

    pub fn on_call(&mut self, rules: &Rules<Policy>, env: &Env<'_>, call: CallId, event: CallEvent) {
        let answer = match event {
            CallEvent::Message(message) => Answer::read(&message).ok_or(grpc::INTERNAL),
            CallEvent::Closed(status) => Err(status),
        };
        if let Some(errand) = self.in_flight.remove(&call) {
            self.finish(rules, env, errand, answer);
        }
    }

    fn send(&mut self, rules: &Rules<Policy>, env: &Env<'_>, errand: Errand) {
        let Some(limit) = errand.limit(rules) else { return };
        let (service, request) = (&limit.service().settings, limit.request(errand.client, errand.ask));
        match env.call(&service.cluster, SHOULD_RATE_LIMIT, &request, service.timeout) {
            Some(call) => _ = self.in_flight.insert(call, errand),
            None => self.finish(rules, env, errand, Err(grpc::UNAVAILABLE)),
        }
    }

    fn finish(&mut self, rules: &Rules<Policy>, env: &Env<'_>, errand: Errand, answer: Result<Answer, u8>) {
        let next = errand.limit(rules).and_then(|limit| limit.settle(env, errand.client, errand.ask, answer));
        let key = errand.client.key;
        let first = (Bound::Included((key, StreamId::default())), Bound::Unbounded);
        while let Some(&waiter) = self.waiting.range(first).next().filter(|(waits_for, _)| *waits_for == key) {
            self.waiting.remove(&waiter);
            env.wake(waiter.1);
        }
        if let Some(ask) = next {
            self.send(rules, env, Errand { ask, ..errand });
        }
    }
}
