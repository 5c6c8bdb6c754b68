//! What must hold, judged by what callers and the upstream see.
//!
//! The filters let a request pass when the host fails them, so such a request counts against no
//! limit. Nothing excuses a hung request, a second response, a key that runs twice or a copy in the wrong hands.

mod breaker;
mod copies;
mod deadlines;
mod keys;
mod lanes;
mod limits;
mod responses;
mod shedding;

pub use breaker::Breakers;

use crate::run::Run;

pub fn check_moment(run: &Run) {
    responses::none_hangs(run);
    limits::uploads_are_capped(run);
    shedding::slots_are_exact(run);
}

pub fn check_history(run: &Run) {
    let visits = &run.visits;
    responses::each_is_whole_and_single(visits);
    lanes::are_sticky(visits);
    limits::buckets_hold(visits);
    limits::windows_hold(visits);
    deadlines::only_shorten(visits);
    deadlines::retries_keep_to_the_budget(visits);
    keys::run_once(visits);
    keys::replay_their_own_response(visits);
    copies::reach_only_their_audience(visits);
    breaker::spares_the_healthy_lane(visits);
    shedding::waits_are_short(visits);
}
