use crate::config::{MAX_QUEUE, QUEUE_AGE_MS, SLOTS, ms};
use crate::run::Run;
use crate::visit::Visit;

/// Never too many at the upstream, and unless an update was lost, never too few.
pub fn slots_are_exact(run: &Run) {
    let visits = run.open_visits().filter(|visit| visit.wish.area.has_fixed_shedder() && !visit.is_excused);
    let running: Vec<_> = visits.clone().filter(|visit| visit.call.is_upstream()).collect();
    assert!(running.len() <= SLOTS, "more in flight than slots: {running:#?}");
    if !run.weather.loses_updates() {
        let waiting: Vec<_> = visits.filter(|visit| visit.call.is_held()).collect();
        assert!(waiting.len() <= MAX_QUEUE, "the queue is too long: {waiting:#?}");
        assert!(waiting.is_empty() || running.len() == SLOTS, "a slot is idle: {running:#?} while {waiting:#?} wait");
    }
}

pub fn waits_are_short(visits: &[Visit]) {
    for visit in visits.iter().filter(|visit| visit.wish.area.has_fixed_shedder() && visit.passed()) {
        assert!(visit.call.left_at() <= Some(visit.sent + ms(QUEUE_AGE_MS)), "sent on when too old: {visit:?}");
        assert_ne!(visit.call.sent("x-seawall-priority").as_deref(), Some("high"), "a forged priority: {visit:?}");
    }
}
