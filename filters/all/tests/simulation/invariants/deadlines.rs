use seawall_core::Instant;
use seawall_core::deadline::GRACE;

use crate::config::{Area, MIN_RETRIES, RESERVE_MS, RETRY_PERCENT, TIMEOUT_MS, ms};
use crate::visit::Visit;

/// The upstream is told no more than is left of the rule's time and the caller's, and never 0.
pub fn only_shorten(visits: &[Visit]) {
    for visit in visits.iter().filter(|visit| visit.is_accountable()) {
        let budget = visit.wish.budget_ms.unwrap_or(TIMEOUT_MS).min(TIMEOUT_MS).saturating_sub(RESERVE_MS);
        let left_at = |now: Instant| budget.saturating_sub((now - visit.sent).as_millis());
        let Some(sent_on) = visit.call.left_at() else {
            let ran_out = visit.ended.is_some_and(|ended| left_at(ended) <= 1) || visit.wish.area == Area::Search;
            assert!(ran_out || visit.reason().as_deref() != Some("deadline_exceeded"), "expired early: {visit:?}");
            continue;
        };
        let left = left_at(sent_on);
        let told = |name| visit.call.sent(name).and_then(|text| text.trim_end_matches('m').parse::<u64>().ok());
        let check = |name, most| {
            assert!(
                told(name).is_some_and(|told| (1..=most).contains(&told)),
                "{name}: {:?}, not {most}: {visit:?}",
                told(name)
            );
        };
        check("x-request-timeout-ms", left);
        check("x-envoy-upstream-rq-timeout-ms", left + GRACE.as_millis());
        if visit.wish.is_grpc {
            check("grpc-timeout", left);
        }
    }
}

/// The window moves in tenths, and a worker reports first attempts late, so the spans differ.
pub fn retries_keep_to_the_budget(visits: &[Visit]) {
    let budgeted: Vec<_> = visits.iter().filter(|visit| visit.wish.area != Area::Search).collect();
    for (place, visit) in budgeted.iter().enumerate() {
        if !visit.wish.is_retry {
            assert_ne!(visit.reason().as_deref(), Some("retry_budget"), "a first attempt was refused: {visit:?}");
        } else if visit.passed() {
            let seen = budgeted.partition_point(|other| other.sent <= visit.sent + ms(300));
            let within = |span, end: usize| {
                budgeted[..end].iter().rev().take_while(move |other| visit.sent - other.sent < ms(span))
            };
            let retries = within(900, place + 1).filter(|other| other.wish.is_retry && other.passed()).count();
            let firsts = within(1_400, seen).filter(|other| !other.wish.is_retry || other.is_excused).count();
            assert!(retries <= MIN_RETRIES + firsts * RETRY_PERCENT / 100, "{retries} retries of {firsts}: {visit:?}");
        }
    }
}
