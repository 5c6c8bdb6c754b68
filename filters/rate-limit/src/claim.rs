//! One rule's hold on one request.

use seawall_core::{Duration, Env, Exchange, Rule, RuleId};

use crate::fleet::Ask;
use crate::limiter::Limiter;
use crate::policy::Policy;
use crate::ruling::{Decision, Demand, Hitch, Patience, Standing, Ticket};

pub struct Claim {
    pub rule: RuleId,
    pub chosen_override: Option<RuleId>,
    pub demand: Demand,
    pub is_shadow: bool,
    pub is_keyed: bool,
    pub decision: Decision,
    pub standing: Option<Standing>,
    /// Present while the request is charged to this rule.
    ticket: Option<Ticket>,
    pub has_waited: bool,
    pub hitch: Option<Hitch>,
    pub is_enlisted: bool,
    /// A call to the rate limit service that the filter has yet to make.
    pub ask: Option<Ask>,
}

impl Claim {
    /// `None` if the host fails.
    pub fn new(rule: &Rule<Policy>, request: &Exchange<'_>, separate_lane: Option<&[u8]>) -> Option<Self> {
        Some(Self {
            rule: rule.id,
            chosen_override: rule.override_for(request),
            demand: rule.demand(request, separate_lane)?,
            is_shadow: !rule.is_enforced(),
            is_keyed: rule.is_keyed(),
            decision: Decision::NOW,
            standing: None,
            ticket: None,
            has_waited: false,
            hitch: None,
            is_enlisted: false,
            ask: None,
        })
    }

    pub fn limiter<'a>(&self, policy: &'a Policy) -> Option<&'a Limiter> {
        policy.limiter(self.chosen_override)
    }

    pub fn is_charged(&self) -> bool {
        self.ticket.is_some()
    }

    /// Whether the limit itself makes the request wait.
    pub fn is_delayed(&self) -> bool {
        self.decision != Decision::NOW && self.hitch.is_none()
    }

    pub fn holds_slot(&self, policy: &Policy) -> bool {
        self.is_charged() && self.limiter(policy).is_some_and(Limiter::lends_slots)
    }

    /// Decides without charging.
    pub fn check(&mut self, policy: &Policy, env: &Env<'_>, patience: Patience) {
        self.decision = Decision::NOW;
        if let Some(limiter) = self.limiter(policy).filter(|_| !self.is_charged()) {
            let ruling = limiter.check(env, self.demand, patience);
            (self.decision, self.standing) = (ruling.decision, ruling.standing);
        }
    }

    pub fn charge(&mut self, policy: &Policy, env: &Env<'_>, patience: Patience) {
        self.decision = Decision::NOW;
        if let Some(limiter) = self.limiter(policy).filter(|_| !self.is_charged()) {
            let ruling = limiter.charge(env, self.demand, patience);
            (self.decision, self.standing, self.ticket) = (ruling.decision, ruling.standing, ruling.ticket);
            (self.hitch, self.ask) = (ruling.hitch, ruling.ask);
            self.is_enlisted |= self.hitch == Some(Hitch::AwaitsService);
        }
    }

    pub fn refund(&mut self, policy: &Policy, env: &Env<'_>) {
        if let Some((limiter, ticket)) = self.limiter(policy).zip(self.ticket.take()) {
            limiter.refund(env, self.demand, ticket);
            if let Some(standing) = &mut self.standing {
                standing.remaining = standing.remaining.saturating_add(self.demand.cost);
            }
        }
    }

    pub fn renew(&mut self, policy: &Policy, env: &Env<'_>) {
        let held = self.limiter(policy).zip(self.ticket);
        self.ticket = held.map(|(limiter, ticket)| limiter.renew(env, self.demand, ticket));
    }

    /// What the upstream's last 429 means for this request.
    pub fn hold_off(&self, policy: &Policy, env: &Env<'_>, patience: Duration) -> Decision {
        let left = policy.hold_off.as_ref().map(|hold_off| hold_off.time_left(env, self.demand.client));
        Decision::after(left.unwrap_or_default(), patience)
    }
}
