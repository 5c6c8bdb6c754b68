//! The headers that tell a client where it stands: the IETF draft "RateLimit header fields for
//! HTTP", and the older `X-RateLimit-*`.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::cmp::Reverse;

use seawall_core::{Rule, Rules};

use crate::When;
use crate::claim::Claim;
use crate::limiter::Limiter;
use crate::policy::Policy;
use crate::ruling::Decision;

/// These are lists, to which each hop adds its own items.
pub const LISTS: [&str; 2] = ["ratelimit", "ratelimit-policy"];

struct Report<'a> {
    rule: &'a Rule<Policy>,
    limiter: &'a Limiter,
    remaining: u32,
    reset_seconds: u64,
}

/// The headers of the rules that send them at least as often as `when`.
pub fn of(rules: &Rules<Policy>, claims: &[Claim], when: When) -> Vec<(&'static str, String)> {
    let reports = || claims.iter().filter_map(|claim| Report::new(rules.get(claim.rule)?, claim));
    let mut fields = Vec::new();

    // A rule's name has no character that a structured field's string would need to escape.
    let list = |parameters: fn(&Report<'_>) -> String| {
        let listed = reports().filter(|report| report.rule.ratelimit_headers >= when);
        listed.map(|report| format!("\"{}\";{}", report.rule.name, parameters(&report))).collect::<Vec<_>>().join(", ")
    };
    let values = [list(Report::standing), list(|report| report.limiter.description.clone())];
    fields.extend(LISTS.into_iter().zip(values).filter(|(_, value)| !value.is_empty()));

    let listed = reports().filter(|report| report.rule.x_ratelimit_headers >= when);
    if let Some(tightest) = listed.min_by_key(|report| (report.remaining, Reverse(report.reset_seconds))) {
        fields.extend([
            ("x-ratelimit-limit", tightest.limiter.quota.limit.to_string()),
            ("x-ratelimit-remaining", tightest.remaining.to_string()),
            ("x-ratelimit-reset", tightest.reset_seconds.to_string()),
        ]);
    }
    fields
}

impl<'a> Report<'a> {
    fn new(rule: &'a Rule<Policy>, claim: &Claim) -> Option<Self> {
        let standing = claim.standing.filter(|_| !claim.is_shadow)?;
        let reset_seconds = match claim.decision {
            // The same as Retry-After.
            Decision::Refuse { retry_after } => retry_after.as_secs_ceil().max(1),
            Decision::Go { .. } | Decision::TooDear => standing.reset.as_secs_ceil(),
        };
        // Allowance enough for a refused request means that the pause has another cause.
        let is_held_off = claim.decision.is_refusal() && standing.remaining >= claim.demand.cost;
        let remaining = if is_held_off { 0 } else { standing.remaining };
        Some(Self { rule, limiter: claim.limiter(rule)?, remaining, reset_seconds })
    }
}

impl Report<'_> {
    fn standing(report: &Report<'_>) -> String {
        match report.limiter.lends_slots() {
            true => format!("r={}", report.remaining),
            false => format!("r={};t={}", report.remaining, report.reset_seconds),
        }
    }
}
