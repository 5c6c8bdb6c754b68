//! An idempotency key runs at most once, whatever fails.

use std::collections::HashMap;

use seawall_sim::Response;

use crate::upstream::MADE_FOR;
use crate::visit::Visit;

fn identity(visit: &Visit) -> Option<(u32, u8)> {
    Some((visit.wish.user, visit.wish.idempotency_key?))
}

fn reached_the_service(visit: &Visit) -> bool {
    // The simulated proxy sends on a request whose VM died while deciding. Envoy fails it.
    let died_deciding = visit.was_lost && visit.call.left_at() == visit.ended;
    !died_deciding
        && visit.answer.as_ref().is_some_and(|answer| answer.details != Response::connection_refused().details)
}

pub fn run_once(visits: &[Visit]) {
    let mut runs = HashMap::new();
    for visit in visits.iter().filter(|visit| reached_the_service(visit)) {
        if let Some(first) = identity(visit).and_then(|identity| runs.insert(identity, visit)) {
            panic!("a key ran twice:\n{first:?}\n{visit:?}");
        }
    }
}

pub fn replay_their_own_response(visits: &[Visit]) {
    for retry in visits.iter().filter(|visit| !visit.was_lost && visit.reason().as_deref() == Some("replayed")) {
        let first = visits.iter().find(|visit| identity(visit) == identity(retry) && reached_the_service(visit));
        let first = first.unwrap_or_else(|| panic!("a replay of nothing: {retry:?}"));
        let (replay, answer) =
            (retry.call.response().expect("it has a reason"), first.answer.as_ref().expect("it ran"));
        let is_same = (replay.status(), replay.text(MADE_FOR), &replay.body)
            == (answer.status(), answer.text(MADE_FOR), &answer.body);
        assert!(is_same && retry.wish.target == first.wish.target, "a wrong replay:\n{retry:?}\nof\n{first:?}");
    }
}
