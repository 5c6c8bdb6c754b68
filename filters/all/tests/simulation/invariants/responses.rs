//! Every request gets one answer. The simulated proxy itself panics at a second.

use crate::config::{FALLBACK, ms};
use crate::run::Run;
use crate::visit::Visit;

/// Twice the longest that the rules' waits add up to.
const LONGEST_HOLD_MS: u64 = 700;

const REFUSALS: [&str; 5] = ["rate_limited", "retry_budget", "circuit_open", "overloaded", "queue_timeout"];

pub fn none_hangs(run: &Run) {
    for visit in run.open_visits() {
        let longest = ms(if visit.call.is_held() { LONGEST_HOLD_MS } else { 3_000 });
        assert!(run.proxy.now() - visit.sent <= longest, "a request hangs: {visit:?}");
    }
}

pub fn each_is_whole_and_single(visits: &[Visit]) {
    for visit in visits.iter().filter(|visit| !visit.was_cancelled && !visit.was_lost) {
        let response = visit.call.response().unwrap_or_else(|| panic!("no response: {visit:?}"));
        match response.reason() {
            None => {
                let answer = visit.answer.as_ref().unwrap_or_else(|| panic!("a reply with no reason: {visit:?}"));
                let is_intact = match visit.answered {
                    Some(_) => response.body == answer.body,
                    None => answer.body.starts_with(&response.body),
                };
                assert!(is_intact && response.status() == answer.status(), "a response was changed: {visit:?}");
            }
            Some("fallback") if visit.wish.method != "HEAD" => {
                assert_eq!(response.body, FALLBACK.as_bytes(), "{visit:?}")
            }
            Some(reason) if REFUSALS.contains(&reason) => {
                assert_eq!(visit.call.left_at(), None, "a refused request reached the upstream: {visit:?}");
            }
            Some(_) => {}
        }
    }
}
