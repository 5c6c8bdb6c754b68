//! No rate limit is ever passed.

use std::collections::BTreeMap;

use seawall_core::{Duration, Instant};

use crate::config::{Area, PACE, UPLOADS, USER_BURST, USER_RATE, WINDOW_LIMIT, ms};
use crate::run::Run;
use crate::visit::Visit;

/// A held request leaves on the first whole millisecond after its turn.
const TIMER_SLACK: Duration = ms(1);

fn passed(visits: &[Visit], area: Area) -> impl Iterator<Item = &Visit> {
    visits.iter().filter(move |visit| visit.wish.area == area && visit.passed())
}

pub fn uploads_are_capped(run: &Run) {
    let running: Vec<_> = run.open_visits().filter(|visit| visit.wish.area == Area::Upload && visit.passed()).collect();
    assert!(running.len() <= UPLOADS, "too many at once: {running:#?}");
}

pub fn buckets_hold(visits: &[Visit]) {
    let mut by_user = BTreeMap::<_, Vec<_>>::new();
    passed(visits, Area::Api).for_each(|visit| by_user.entry(visit.wish.user).or_default().push((visit.sent, visit)));
    by_user.into_values().for_each(|passes| fit_a_bucket(passes, USER_RATE, USER_BURST));

    let paced = passed(visits, Area::Paced).filter_map(|visit| Some((visit.call.left_at()?, visit)));
    fit_a_bucket(paced.collect(), PACE, 1);
}

/// No stretch of time holds more than the burst and what the rate adds.
fn fit_a_bucket(mut passes: Vec<(Instant, &Visit)>, per_second: u64, burst: u64) {
    passes.sort_by_key(|(at, _)| *at);
    for first in 0..passes.len() {
        for last in first..passes.len() {
            let refilled = (passes[last].0 - passes[first].0 + TIMER_SLACK).as_millis() * per_second / 1_000;
            assert!(((last - first) as u64) < burst + refilled, "over the rate: {:#?}", &passes[first..=last]);
        }
    }
}

/// A step of the wall clock may begin a new window.
pub fn windows_hold(visits: &[Visit]) {
    let mut counts = BTreeMap::<_, usize>::new();
    for visit in passed(visits, Area::Api) {
        let (steps, wall) = visit.sent_by_wall;
        let count = counts.entry((steps, wall.as_nanos() / 1_000_000_000)).or_default();
        *count += 1;
        assert!(*count <= WINDOW_LIMIT, "over the window's limit: {visit:?}");
    }
}
