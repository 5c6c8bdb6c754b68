//! Withdraws a lane that does worse than the default lane. All workers feed one [`Trial`], a
//! response at a time: batching one lane's results would make an outage of both look like the other's.

mod evidence;
pub mod trial;

use alloc::format;
use alloc::string::String;
use core::cell::Cell;

use seawall_core::config::ensure;
use seawall_core::{
    Change, ConfigError, Direction, Duration, Env, Feature, Gauge, Instant, Level, PerDirection, Setup, SharedCell,
};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use self::trial::{Finding, Sample, Side, Tolerance, Trial};
use crate::config::GuardConfig;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct State {
    /// Zero while the lane is in use.
    withdrawn_until: Instant,
    trial: Trial,
}

enum Status {
    InUse,
    JustWithdrawn(Finding),
    Withdrawn,
    JustRestored,
}

/// Watches one lane of one rule.
pub struct Guard {
    state: SharedCell<State>,
    tolerance: Tolerance,
    withdraw_for: Duration,
    /// How log lines name the rule and the lane.
    subject: String,
    gauge: Gauge,
    /// What this worker last saw. The directions have a trial each, and one gauge between them.
    was_withdrawn: PerDirection<Cell<bool>>,
}

impl Guard {
    pub fn new(config: &GuardConfig, lane: &str, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        setup.require(Feature::UpstreamFailures, "remove the guard")?;
        let tolerance = Tolerance::from(config);
        ensure(tolerance.latency_ratio >= 1.0, "latency_ratio", "would fault a lane that is no slower; use 1 or more")?;
        let withdraw_for = config.withdraw_for.unwrap_or(Duration::MAX);
        ensure(!withdraw_for.is_zero(), "withdraw_for", "no time at all; use more, or remove it to wait for an edit")?;
        Ok(Self {
            state: setup.cell(&format!("guard.1/{lane}/{:x}", setup.rule_fingerprint())),
            tolerance,
            withdraw_for,
            subject: format!("{}: lane {lane}", setup.full_name()),
            gauge: setup.gauge("withdrawn", &[("lane", lane)]),
            was_withdrawn: PerDirection::default(),
        })
    }

    pub fn has_withdrawn(&self, env: &Env<'_>) -> bool {
        self.update(env, None)
    }

    pub fn record(&self, env: &Env<'_>, side: Side, sample: Sample) {
        self.update(env, Some((side, sample)));
    }

    /// Says whether the lane is withdrawn. If the host fails, the last answer stands.
    fn update(&self, env: &Env<'_>, response: Option<(Side, Sample)>) -> bool {
        let was_withdrawn = self.was_withdrawn.get(env);
        if let Ok(status) = self.state.update(env, |state, now| self.step(state, now, response)) {
            was_withdrawn.set(matches!(status, Status::JustWithdrawn(_) | Status::Withdrawn));
            env.set(self.gauge, Direction::ALL.iter().any(|&way| self.was_withdrawn.of(way).get()).into());
            self.log(env, &status);
        }
        was_withdrawn.get()
    }

    fn step(&self, state: Option<State>, now: Instant, response: Option<(Side, Sample)>) -> (Change<State>, Status) {
        let mut state = state.unwrap_or_else(State::new_zeroed);
        if state.withdrawn_until != Instant::ZERO {
            let is_over = now >= state.withdrawn_until;
            return if is_over { (Change::Remove, Status::JustRestored) } else { (Change::Keep, Status::Withdrawn) };
        }
        let Some((side, sample)) = response else { return (Change::Keep, Status::InUse) };
        let finding = state.trial.add(side, sample, &self.tolerance);
        if finding.is_some() {
            state.withdrawn_until = now + self.withdraw_for;
        }
        (Change::Put(state), finding.map_or(Status::InUse, Status::JustWithdrawn))
    }

    fn log(&self, env: &Env<'_>, status: &Status) {
        let subject = &self.subject;
        match (status, self.withdraw_for) {
            (Status::JustWithdrawn(why), Duration::MAX) => {
                env.log(Level::Warn, format_args!("{subject} is withdrawn until the rule changes: {why}"));
            }
            (Status::JustWithdrawn(why), time) => {
                env.log(Level::Warn, format_args!("{subject} is withdrawn for {time}: {why}"));
            }
            (Status::JustRestored, _) => env.log(Level::Info, format_args!("{subject} is being tried again")),
            (Status::InUse | Status::Withdrawn, _) => {}
        }
    }
}
