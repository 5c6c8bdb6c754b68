//! `fresh_for`: serving fresh copies, and sharing one upstream call among callers.

use seawall_core::{Duration, Exchange, Rule, Verdict};

use super::{Attempt, is_head};
use crate::cache_control::CacheControl;
use crate::cause::Cause;
use crate::copies::Found;
use crate::flights::{LOOK_AGAIN, Landing, Lease, Role};
use crate::plan::Plan;
use crate::storable::{had_token, has_credentials};

/// A leader may leave, or fetch another variant. A caller waits for this many, and then goes itself.
const MOST_LEADERS: u8 = 2;

#[derive(Clone, Copy)]
pub(super) enum Sharing {
    None,
    Leading { topic: u64, lease: Lease },
    Waiting { topic: u64, leader: Lease, leaders: u8 },
}

impl Attempt {
    /// Decides about a request when it comes, and again each time that it is woken.
    pub fn share(&mut self, rule: &mut Rule<Plan>, request: &mut Exchange<'_>) -> Verdict {
        if rule.flights.is_none() {
            return Verdict::Continue;
        }
        let waited = match self.sharing {
            Sharing::Waiting { leader, leaders, .. } => Some((leader, leaders)),
            _ => None,
        };
        self.stop_sharing(rule, request, Landing::Over);
        self.try_sharing(rule, request, waited).unwrap_or(Verdict::Continue)
    }

    fn try_sharing(
        &mut self,
        rule: &mut Rule<Plan>,
        request: &mut Exchange<'_>,
        waited: Option<(Lease, u8)>,
    ) -> Option<Verdict> {
        let (copies, flights, resource) = (rule.copies.as_ref()?, rule.flights.as_ref()?, self.resource.as_ref().ok()?);
        let wishes = CacheControl::of(request.headers());
        if wishes.no_cache || wishes.max_age == Some(Duration::ZERO) {
            return None;
        }
        let now = request.now();
        let is_young = |found: &Found| wishes.max_age.is_none_or(|most| found.freshness.age(now) <= most);
        let is_fresh = |found: &Found| now < found.freshness.fresh_until(&copies.limits);
        let found = match copies.find(request, resource).filter(is_young) {
            Some(found) if is_fresh(&found) => return Some(self.serve(rule, request, found, Cause::Fresh).into()),
            found => found.filter(|found| now < found.freshness.revalidate_until(&copies.limits)),
        };
        if !rule.is_enforced() {
            return None;
        }

        // Nobody should wait for a response that is unlikely to be stored.
        let may_lead = !(wishes.no_store || is_head(request) || request.header("range").is_some());
        // Only a `public` answer to credentials is stored, so their bearers wait only for each other.
        let is_personal = copies.is_shared() && (has_credentials(request.headers()) || had_token(request));
        let topic = request.digest(&(self.rule, resource, is_personal)).ok()? as u64;
        let give_up_at = self.began_at + flights.max_wait;
        match (flights.join(request, topic, may_lead, found.is_none(), waited.map(|_| self.began_at)), found) {
            (Role::Alone, _) => None,
            (Role::Failed, _) => Some(self.stand_in(rule, request, Cause::SharedFailure).into()),
            (Role::Lead(lease), _) => {
                self.sharing = Sharing::Leading { topic, lease };
                // The last leader may have landed between our look at the store and our taking its place.
                if let Some(found) = copies.find(request, resource).filter(is_young).filter(is_fresh) {
                    self.stop_sharing(rule, request, Landing::Over);
                    return Some(self.serve(rule, request, found, Cause::Fresh).into());
                }
                // A 304 would leave the others with nothing.
                for condition in ["if-none-match", "if-modified-since"] {
                    if request.header(condition).is_some() {
                        request.remove_header(condition);
                    }
                }
                None
            }
            (Role::Follow(_), Some(found)) => Some(self.serve(rule, request, found, Cause::Revalidating).into()),
            (Role::Follow(leader), None) => {
                let leaders = waited.map_or(1, |(last, count)| count.saturating_add((last != leader).into()));
                let waits = now < give_up_at && leaders <= MOST_LEADERS && rule.flights.as_mut()?.wait(request, topic);
                waits.then(|| {
                    self.sharing = Sharing::Waiting { topic, leader, leaders };
                    Verdict::Hold { until: give_up_at.min(now + LOOK_AGAIN) }
                })
            }
        }
    }

    /// `landing` matters only if this request leads.
    pub(super) fn stop_sharing(&mut self, rule: &mut Plan, exchange: &Exchange<'_>, landing: Landing) {
        let Some(flights) = &mut rule.flights else { return };
        match core::mem::replace(&mut self.sharing, Sharing::None) {
            Sharing::None => {}
            Sharing::Leading { topic, lease } => flights.land(exchange, topic, lease, landing),
            Sharing::Waiting { topic, .. } => flights.stop_waiting(exchange, topic),
        }
    }
}
