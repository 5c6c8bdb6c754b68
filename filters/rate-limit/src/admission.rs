//! Takes a request past all of its rules, or none.
//!
//! Shared data has no transactions. So every rule is checked before any is charged, and a request
//! that then loses a race gives back what it took. A request that must wait takes a turn only in the
//! rule that holds it, and meets the others when it is about to leave, so that they count it when the
//! upstream sees it.

use seawall_core::{Duration, Env, Reply, Rules, Verdict};

use crate::claim::Claim;
use crate::policy::Policy;
use crate::ruling::{Decision, Hitch, Patience};
use crate::{When, fields};

/// One attempt to let a request go.
pub struct Admission<'a> {
    pub rules: &'a Rules<Policy>,
    pub env: &'a Env<'a>,
    /// How much of every rule's `max_wait` is gone.
    pub waited: Duration,
    pub waited_on_service: Duration,
}

/// Each claim beside its rule.
pub fn paired<'a>(
    rules: &'a Rules<Policy>,
    claims: &'a mut [Claim],
) -> impl Iterator<Item = (&'a mut Claim, &'a Policy)> {
    claims.iter_mut().filter_map(|claim| rules.get(claim.rule).map(|rule| (claim, &rule.body)))
}

impl Admission<'_> {
    pub fn decide(&self, claims: &mut [Claim]) -> Verdict {
        // Narrow rules are charged first. A charge that is given back then stood in the way only of
        // requests that the wider rule, being spent, would have refused anyway.
        claims.sort_unstable_by_key(|claim| (claim.is_shadow, !claim.is_keyed, claim.rule));
        let first_shadow = claims.partition_point(|claim| !claim.is_shadow);
        let Some((enforced, shadows)) = claims.split_at_mut_checked(first_shadow) else { return Verdict::Continue };
        match self.enforce(enforced) {
            Decision::NOW => {
                paired(self.rules, enforced).for_each(|(claim, policy)| self.count_pass(claim, policy));
                paired(self.rules, shadows).for_each(|(claim, policy)| self.shadow(claim, policy));
                Verdict::Continue
            }
            Decision::Go { wait } => Verdict::Hold { until: self.env.now() + wait },
            Decision::Refuse { .. } | Decision::TooDear => self.refuse(enforced).into(),
        }
    }

    fn enforce(&self, claims: &mut [Claim]) -> Decision {
        let hold_offs = paired(self.rules, claims).map(|(claim, policy)| self.hold_off(claim, policy));
        let held_off = hold_offs.max().unwrap_or(Decision::NOW);
        // When the others are clear, the first rule's charge can be its check.
        let others = claims.get_mut(1..).unwrap_or_default();
        let mut worst = self.check(others).max(held_off);
        if worst != Decision::NOW {
            worst = worst.max(self.check(claims.get_mut(..1).unwrap_or_default()));
        }
        if worst.is_refusal() {
            return worst;
        }
        if held_off != Decision::NOW {
            self.leave_paced_queues(claims);
            return held_off;
        }
        let slowest = claims.iter().position(|claim| claim.decision == worst).unwrap_or(0);
        if let Some(up_to_slowest) = claims.get_mut(..=slowest) {
            up_to_slowest.rotate_right(1);
        }
        self.charge(claims)
    }

    fn hold_off(&self, claim: &mut Claim, policy: &Policy) -> Decision {
        claim.decision = claim.hold_off(policy, self.env, self.patience(claim, policy).left);
        claim.has_waited |= claim.is_delayed();
        claim.decision
    }

    fn check(&self, claims: &mut [Claim]) -> Decision {
        let decisions = paired(self.rules, claims).map(|(claim, policy)| {
            let held_off = claim.decision;
            claim.check(policy, self.env, self.patience(claim, policy));
            claim.decision = claim.decision.max(held_off);
            claim.decision
        });
        decisions.max().unwrap_or(Decision::NOW)
    }

    fn charge(&self, claims: &mut [Claim]) -> Decision {
        let stopped = paired(self.rules, claims).enumerate().find_map(|(place, (claim, policy))| {
            claim.charge(policy, self.env, self.patience(claim, policy));
            let is_window = claim.limiter(policy).is_some_and(|limiter| limiter.quota.is_window());
            claim.has_waited |= claim.is_delayed();
            (claim.decision != Decision::NOW).then_some((place, claim.decision, is_window && claim.is_delayed()))
        });
        let Some((place, decision, is_window)) = stopped else { return Decision::NOW };
        let earlier = paired(self.rules, claims).take(place).filter(|(claim, _)| !claim.has_waited);
        earlier.for_each(|(claim, policy)| claim.refund(policy, self.env));
        if is_window {
            self.leave_paced_queues(claims);
        }
        decision
    }

    /// A window or a hold-off lets many requests go at once, so they must be paced again after it.
    fn leave_paced_queues(&self, claims: &mut [Claim]) {
        for (claim, policy) in paired(self.rules, claims) {
            if claim.limiter(policy).is_some_and(|limiter| limiter.quota.is_bucket()) {
                claim.refund(policy, self.env);
            }
        }
    }

    /// The rule with the longest wait answers, since an earlier retry would be refused again.
    fn refuse(&self, claims: &mut [Claim]) -> Option<Reply> {
        paired(self.rules, claims).for_each(|(claim, policy)| claim.refund(policy, self.env));
        let strictest = claims.iter().rev().max_by_key(|claim| claim.decision)?;
        let policy = self.rules.get(strictest.rule)?;
        let unavailable = policy.unavailable.as_ref().filter(|_| strictest.hitch == Some(Hitch::ServiceUnavailable));
        let mut reply = unavailable.unwrap_or(&policy.refusal).issue(self.env)?;
        reply.retry_after = match strictest.decision {
            Decision::Refuse { retry_after } => Some(retry_after),
            Decision::Go { .. } | Decision::TooDear => None,
        };
        for (name, value) in fields::of(self.rules, claims, When::Refusals) {
            if reply.headers.get(name).is_none() {
                reply.headers.push(name, value);
            }
        }
        Some(reply)
    }

    /// A shadow rule meets the requests that the enforced rules let go, and decides alone.
    fn shadow(&self, claim: &mut Claim, policy: &Policy) {
        if !self.hold_off(claim, policy).is_refusal() {
            claim.charge(policy, self.env, self.patience(claim, policy));
        }
        claim.has_waited |= claim.is_delayed();
        if claim.decision.is_refusal() {
            policy.refusal.issue(self.env);
        } else {
            self.count_pass(claim, policy);
        }
    }

    fn count_pass(&self, claim: &Claim, policy: &Policy) {
        self.env.count(if claim.has_waited { policy.delayed } else { policy.allowed });
    }

    fn patience(&self, claim: &Claim, policy: &Policy) -> Patience {
        Patience {
            left: policy.max_wait - self.waited,
            on_service: self.waited_on_service,
            is_enlisted: claim.is_enlisted,
        }
    }
}
