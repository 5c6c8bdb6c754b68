//! A stored copy is a whole, good, recent response to the same question from the same audience.

use std::collections::HashMap;

use crate::config::{Area, FRESH_FOR_MS, MAX_STALE_MS, ms};
use crate::upstream::MADE_FOR;
use crate::visit::Visit;

pub fn reach_only_their_audience(visits: &[Visit]) {
    let by_id: HashMap<_, _> = visits.iter().map(|visit| (visit.call.id().to_string(), visit)).collect();
    let writes: Vec<_> = visits.iter().filter(|visit| is_sure_write(visit)).collect();
    for reader in visits.iter().filter(|visit| !visit.was_lost && visit.reason().as_deref() == Some("stale")) {
        let copy = reader.call.response().expect("it has a reason");
        let source = by_id[copy.text(MADE_FOR).unwrap_or_else(|| panic!("a copy of no success: {reader:?}"))];
        let original = source.answer.as_ref().expect("it was answered");
        let check = |holds: bool, fault: &str| assert!(holds, "{fault}:\n{reader:?}\ngot the response to\n{source:?}");

        check(is_same_resource(reader, source), "a copy crossed callers, lanes, hosts or paths");
        check(reader.wish.method != "POST" && source.wish.method == "GET", "a copy of or for another method");
        let is_shared = reader.wish.area != Area::Account;
        let is_personal = source.wish.has_credentials || original.text("cache-control") == Some("private");
        check(!(is_shared && is_personal), "a personal response was shared");
        check(original.text("cache-control") != Some("no-store"), "no-store was stored");
        check(copy.text("set-cookie").is_none() || !is_shared, "a cookie was replayed");
        check(reader.wish.accepts_gzip || copy.text("content-encoding").is_none(), "gzip was not accepted");
        check(reader.wish.method == "HEAD" || copy.body == original.body, "the body differs");

        let Some(stored) = source.answered else { return check(false, "a cut-off response was stored") };
        check(reader.sent - stored <= ms(FRESH_FOR_MS + MAX_STALE_MS), "the copy is too old");
        let is_between = |write: &Visit| stored < write.sent && write.answered.is_some_and(|at| at < reader.sent);
        let missed = writes.iter().find(|write| is_between(write) && is_same_resource(write, source));
        check(missed.is_none(), &format!("the copy outlived the write {missed:?}"));
    }
}

fn is_same_resource(one: &Visit, other: &Visit) -> bool {
    let (a, b) = (&one.wish, &other.wish);
    (a.host, &a.target) == (b.host, &b.target)
        && (a.area != Area::Account || a.user == b.user)
        && one.lane() == other.lane()
}

/// A POST that succeeded, with nothing to keep the filter from noting it.
fn is_sure_write(visit: &Visit) -> bool {
    let succeeded =
        || visit.call.response().is_some_and(|response| response.status() == 200 && response.reason().is_none());
    visit.wish.method == "POST" && !visit.wish.is_grpc && visit.passed() && !visit.met_jam && succeeded()
}
