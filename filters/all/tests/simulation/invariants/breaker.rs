//! An open breaker lets nothing through, and a half-open one only its probes.

use std::collections::HashMap;

use seawall_core::Instant;

use crate::config::{Area, OPEN_FOR_MS, PROBES, ms};
use crate::run::Run;
use crate::visit::Visit;

/// Follows the `pay` rule's breakers by the log.
#[derive(Default)]
pub struct Breakers {
    lines_read: usize,
    /// By lane: the state, and the step in which it began. Absent where the log leaves it in doubt.
    states: HashMap<&'static str, (String, Instant)>,
}

impl Breakers {
    /// A VM that dies may have changed a state and not logged it.
    pub fn check(&mut self, run: &Run, has_vm_died: bool) {
        let (log, now) = (run.proxy.log(), run.proxy.now());
        for lane in ["stable", "canary"] {
            let prefix = format!("circuit_breaker.pay [{lane}] is ");
            let changes =
                log[self.lines_read..].iter().filter_map(|line| line.split_once(&prefix)?.1.split([' ', ':']).next());
            // Racing workers may log out of order.
            match (&changes.collect::<Vec<_>>()[..], has_vm_died) {
                ([], false) => {}
                ([state], false) => _ = self.states.insert(lane, ((*state).into(), now)),
                _ => _ = self.states.remove(lane),
            }
            let Some((state, since)) = self.states.get(lane) else { continue };
            let is_let_through = |visit: &&Visit| {
                let is_ours = visit.wish.area == Area::Pay && visit.is_accountable() && visit.lane() == lane;
                is_ours && (visit.call.is_held() || visit.call.is_upstream())
            };
            let let_through = run.open_visits().filter(is_let_through);
            if state == "open" {
                let late: Vec<_> = let_through.filter(|visit| visit.sent > *since).collect();
                assert!(late.is_empty(), "passed a breaker open since {since:?}: {late:#?}");
            } else if state == "half_open" {
                // A probe that hangs gives up its place.
                let probes: Vec<_> =
                    let_through.filter(|visit| visit.sent >= *since && now - visit.sent < ms(OPEN_FOR_MS)).collect();
                assert!(probes.len() <= PROBES, "too many probes since {since:?}: {probes:#?}");
            }
        }
        self.lines_read = log.len();
    }
}

/// Neither a failing canary nor callers' cancels and tiny deadlines open the stable lane's breaker.
pub fn spares_the_healthy_lane(visits: &[Visit]) {
    let shipping =
        visits.iter().filter(|visit| visit.wish.area == Area::Ship && visit.is_accountable() && !visit.met_jam);
    for visit in shipping.filter(|visit| visit.lane() == "stable") {
        assert_ne!(visit.reason().as_deref(), Some("circuit_open"), "{visit:?}");
    }
}
