//! Client-side adaptive throttling, after chapter 21 of Google's *Site Reliability Engineering*:
//! send the upstream a multiple of what it accepts, and refuse the rest here.
//!
//! The history's `failed` holds every call that was not accepted, our own refusals included.

use seawall_core::Instant;

use crate::breaker::{Admission, Breaker, Cause, Phase};
use crate::history::Totals;
use crate::policy::{Policy, Throttling};

impl Breaker {
    pub fn admit_throttled(
        &mut self,
        policy: &Policy,
        throttling: &Throttling,
        now: Instant,
        chance: f64,
    ) -> (Admission, Option<Cause>) {
        let totals = self.totals(policy, now);
        let refused = if totals.calls < policy.min_requests.into() { 0.0 } else { throttling.share_to_refuse(totals) };
        let was_throttling = self.phase() == Phase::Throttling;
        let mut cause = None;
        if refused > 0.0 {
            cause = (!was_throttling).then_some(Cause::Unaccepted(totals));
            self.set_phase(Phase::Throttling);
            // The phase outlasts the refusals, so that a share which hovers near zero does not
            // flood the log. Moving its end in steps saves writes.
            if self.until < now + throttling.window.scaled(0.25) {
                self.until = now + throttling.window.scaled(0.5);
                self.remember(policy, now);
            }
        } else if was_throttling && now >= self.until {
            cause = Some(Cause::Accepted);
            self.set_phase(Phase::Closed);
        }
        if chance < refused {
            self.history.add(policy.span, now, true, false);
            return (Admission::SOON, cause);
        }
        (self.pass(policy, now), cause)
    }
}

impl Throttling {
    fn share_to_refuse(&self, totals: Totals) -> f64 {
        let (requests, accepts) = (totals.calls as f64, totals.calls.saturating_sub(totals.failed) as f64);
        ((requests - self.multiplier * accepts) / (requests + 1.0)).min(self.most_refused)
    }

    /// The share of calls that may fail before any is refused.
    pub fn tolerated_percent(&self) -> f64 {
        100.0 - 100.0 / self.multiplier
    }
}
