use std::collections::HashMap;

use crate::config::{Area, canary_percent};
use crate::visit::Visit;

/// On every worker and across reloads, a user who is in at one percentage is in at any higher one.
pub fn are_sticky(visits: &[Visit]) {
    let mut bounds = HashMap::new();
    for visit in visits.iter().filter(|visit| !visit.was_lost) {
        assert_ne!(visit.lane(), "forged", "a caller chose its lane: {visit:?}");
        if visit.is_excused || visit.wish.area == Area::Search {
            continue;
        }
        let (out_at, in_at) = bounds.entry(visit.wish.user).or_insert((0, 100));
        match visit.lane().as_str() {
            "stable" => *out_at = canary_percent(visit.version).max(*out_at),
            "canary" => *in_at = canary_percent(visit.version).min(*in_at),
            _ => panic!("a lane that no rule gives: {visit:?}"),
        }
        assert!(out_at < in_at, "a user was out at {out_at}% and in at {in_at}%: {visit:?}");
    }
}
