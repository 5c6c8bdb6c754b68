//! One breaker: closed, open or half-open. Pure; time and chance are arguments.

use core::fmt;

use seawall_core::{Duration, Instant, Worth};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::batch::Batch;
use crate::history::{History, Span, Totals};
use crate::policy::Policy;

/// A breaker that no request has moved for this long is forgotten, and so closed.
const MEMORY: Duration = Duration::from_secs(600);
const MINUTE: Duration = Duration::from_secs(60);

/// The share of traffic with which `ramp_up` begins.
const FIRST_SHARE: f64 = 0.1;

/// The values are those of the `state` gauge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Closed = 0,
    HalfOpen = 1,
    Open = 2,
    Throttling = 3,
}

/// All zeros is a closed breaker that has seen nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Breaker {
    /// When the phase began. It only grows, so it tells a call of this phase from an earlier one.
    pub since: Instant,
    /// When the open time ends, the probes' places lapse, or throttling may end.
    pub until: Instant,
    pub forget_at: Instant,
    streak: u32,
    failed_rounds: u32,
    probes_out: u16,
    probes_passed: u16,
    phase: u16,
    pub history: History,
}

/// Leave for one call to go upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    /// The breaker's `since` when the call began.
    pub era: Instant,
    pub probe_of_round: Option<u32>,
    /// How many successes the worker may save up and write together.
    pub batch_size: u32,
}

impl Pass {
    /// Whether the breaker is busy and far from opening.
    pub fn is_routine(&self) -> bool {
        self.batch_size >= Batch::SMALLEST
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Pass(Pass),
    Refuse { retry_after: Duration },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Success,
    Failure,
    /// A later hop said that it is overloaded. Only a throttle heeds it.
    Shed,
    /// The call says nothing about the upstream.
    Unknown,
}

/// How a call went.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub pass: Pass,
    pub began: Instant,
    pub outcome: Outcome,
    pub is_slow: bool,
}

/// Why a breaker changed phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    FailureRate(Totals),
    SlowRate(Totals),
    FailureCount(u64),
    ConsecutiveFailures(u32),
    OpenTimeOver,
    ProbeFailed,
    ProbeSlow,
    ProbesPassed(u16),
    Unaccepted(Totals),
    Accepted,
}

impl Breaker {
    pub fn phase(&self) -> Phase {
        let phases = [Phase::HalfOpen, Phase::Open, Phase::Throttling];
        phases.into_iter().find(|phase| *phase as u16 == self.phase).unwrap_or(Phase::Closed)
    }

    /// No flood of new keys can evict a tripped breaker, and a busy one outranks one-off keys.
    pub fn worth(&self, policy: &Policy, now: Instant) -> Worth {
        match self.phase() {
            _ if now >= self.forget_at => Worth::Expired,
            Phase::Closed => Worth::Rank(self.totals(policy, now).calls.saturating_add(self.streak.into())),
            _ => Worth::Pinned,
        }
    }

    pub fn totals(&self, policy: &Policy, now: Instant) -> Totals {
        self.history.totals(policy.span, now)
    }

    /// `chance` is uniform in `[0, 1)`.
    pub fn admit(&mut self, policy: &Policy, now: Instant, chance: f64) -> (Admission, Option<Cause>) {
        if let Some(throttling) = &policy.throttle {
            return self.admit_throttled(policy, throttling, now, chance);
        }
        match self.phase() {
            Phase::Open if now < self.until => (Admission::Refuse { retry_after: self.until - now }, None),
            Phase::Open => {
                self.enter(Phase::HalfOpen, now);
                (self.admit_probe(policy, now, chance), Some(Cause::OpenTimeOver))
            }
            Phase::HalfOpen => (self.admit_probe(policy, now, chance), None),
            _ if chance >= self.share_let_back(policy, now) => (Admission::SOON, None),
            _ => (self.pass(policy, now), None),
        }
    }

    pub fn pass(&self, policy: &Policy, now: Instant) -> Admission {
        let batch_size = Batch::size_for(policy, self.totals(policy, now));
        Admission::Pass(Pass { era: self.since, probe_of_round: None, batch_size })
    }

    /// Whether calls have gone badly, and are too many or the rest too few to call the breaker healthy.
    pub fn is_in_trouble(&self, policy: &Policy, now: Instant) -> bool {
        let totals = self.totals(policy, now);
        (totals.failed > 0 || totals.slow > 0) && Batch::size_for(policy, totals) < Batch::SMALLEST
    }

    fn admit_probe(&mut self, policy: &Policy, now: Instant, chance: f64) -> Admission {
        if self.probes_out > 0 && now >= self.until {
            // They hang, or their worker died.
            (self.probes_out, self.failed_rounds) = (0, self.failed_rounds.saturating_add(1));
        }
        // With none out, a reload that lowered `probes` below those passed would strand the breaker.
        if self.probes_out > 0 && self.probes_out.saturating_add(self.probes_passed) >= policy.probes {
            return Admission::SOON;
        }
        self.probes_out = self.probes_out.saturating_add(1);
        self.until = now + policy.open_time(self.failed_rounds.saturating_add(1), chance).max(policy.hang_after);
        self.remember(policy, now);
        Admission::Pass(Pass { era: self.since, probe_of_round: Some(self.failed_rounds), batch_size: 0 })
    }

    fn share_let_back(&self, policy: &Policy, now: Instant) -> f64 {
        if now - self.since >= policy.ramp_up {
            return 1.0;
        }
        FIRST_SHARE + (1.0 - FIRST_SHARE) * (now - self.since).as_secs_f64() / policy.ramp_up.as_secs_f64()
    }

    /// Takes successes that a worker saved up, unless the breaker has opened since.
    pub fn add_batch(&mut self, policy: &Policy, batch: &Batch) {
        if policy.throttle.is_some() || self.is_still_closed(batch.era) {
            self.history.add_successes(policy.span, batch.began, batch.successes);
        }
    }

    pub fn record(&mut self, policy: &Policy, report: &Report, now: Instant, chance: f64) -> Option<Cause> {
        let failed = match (report.outcome, report.pass.probe_of_round) {
            (_, Some(round)) => return self.record_probe(policy, report, round, now, chance),
            (Outcome::Success, _) => false,
            (Outcome::Failure, _) => true,
            (Outcome::Shed, _) if policy.throttle.is_some() => true,
            (Outcome::Shed | Outcome::Unknown, _) => return None,
        };
        if policy.throttle.is_none() && !self.is_still_closed(report.pass.era) {
            return None;
        }
        if policy.consecutive_failures.is_some() {
            self.streak = if failed { self.streak.saturating_add(1) } else { 0 };
        }
        let counts_toward_failures = failed || matches!(policy.span, Span::Calls(_));
        if policy.judges_shares() || (policy.failure_count.is_some() && counts_toward_failures) {
            self.history.add(policy.span, now, failed, report.is_slow);
        }
        let cause = self.trigger(policy, now);
        if cause.is_some() {
            // Falling over again while traffic is still coming back is the same outage.
            let relapsed = now - self.since < policy.ramp_up;
            self.failed_rounds = if relapsed { self.failed_rounds.saturating_add(1) } else { 0 };
            self.enter(Phase::Open, now);
            self.until = now + policy.open_time(self.failed_rounds, chance);
        }
        // Healthy keys that leave nothing to count take no room.
        if *self != Self::new_zeroed() {
            self.remember(policy, now);
        }
        cause
    }

    fn is_still_closed(&self, era: Instant) -> bool {
        self.phase() == Phase::Closed && self.since <= era
    }

    fn trigger(&self, policy: &Policy, now: Instant) -> Option<Cause> {
        let totals = self.totals(policy, now);
        let reaches = |count: u64, percent: Option<f64>| {
            totals.calls >= policy.min_requests.into()
                && percent.is_some_and(|percent| count as f64 * 100.0 >= percent * totals.calls as f64)
        };
        if policy.consecutive_failures.is_some_and(|most| self.streak >= most) {
            Some(Cause::ConsecutiveFailures(self.streak))
        } else if policy.failure_count.is_some_and(|most| totals.failed >= most.into()) {
            Some(Cause::FailureCount(totals.failed))
        } else if reaches(totals.failed, policy.failure_percent) {
            Some(Cause::FailureRate(totals))
        } else {
            reaches(totals.slow, policy.slow_percent).then_some(Cause::SlowRate(totals))
        }
    }

    fn record_probe(
        &mut self,
        policy: &Policy,
        report: &Report,
        round: u32,
        now: Instant,
        chance: f64,
    ) -> Option<Cause> {
        if self.phase() != Phase::HalfOpen || self.since != report.pass.era {
            return None;
        }
        let holds_place = round == self.failed_rounds;
        self.probes_out = self.probes_out.saturating_sub(holds_place.into());
        let cause = match report.outcome {
            // Even after its place lapsed, or an upstream slower than `open_for` could never close it.
            Outcome::Success if !report.is_slow => {
                self.probes_passed = self.probes_passed.saturating_add(1);
                if self.probes_passed < policy.probes {
                    return None;
                }
                let cause = Cause::ProbesPassed(self.probes_passed);
                self.enter(Phase::Closed, now);
                self.until = now;
                cause
            }
            // Its round already counts as failed, and newer probes know better.
            _ if !holds_place => return None,
            Outcome::Shed | Outcome::Unknown => return None,
            Outcome::Success | Outcome::Failure => {
                self.failed_rounds = self.failed_rounds.saturating_add(1);
                self.enter(Phase::Open, now);
                // The probe showed the upstream as it was when the probe began.
                self.until = report.began + policy.open_time(self.failed_rounds, chance);
                if report.outcome == Outcome::Failure { Cause::ProbeFailed } else { Cause::ProbeSlow }
            }
        };
        self.remember(policy, now);
        Some(cause)
    }

    fn enter(&mut self, phase: Phase, now: Instant) {
        self.set_phase(phase);
        self.since = now.max(self.since + Duration::from_nanos(1));
        (self.streak, self.probes_out, self.probes_passed) = (0, 0, 0);
        self.history.zero();
    }

    pub fn set_phase(&mut self, phase: Phase) {
        self.phase = phase as u16;
    }

    /// In whole minutes, so that a breaker with no other news is written once a minute.
    pub fn remember(&mut self, policy: &Policy, now: Instant) {
        let window = if let Span::Time(window) = policy.span { window } else { Duration::ZERO };
        let at = now.max(self.until) + MEMORY.max(window).max(policy.ramp_up);
        self.forget_at = Instant::ZERO + MINUTE.times(at.as_nanos().div_ceil(MINUTE.as_nanos()));
    }
}

impl Admission {
    /// A refusal when the next call may well pass.
    pub const SOON: Self = Self::Refuse { retry_after: Duration::from_secs(1) };
}

impl Phase {
    pub const ALL: [Self; 4] = [Self::Closed, Self::HalfOpen, Self::Open, Self::Throttling];

    pub fn name(self) -> &'static str {
        match self {
            Self::Closed => "closed",
            Self::HalfOpen => "half_open",
            Self::Open => "open",
            Self::Throttling => "throttling",
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailureRate(Totals { calls, failed, .. }) => write!(out, "{failed} of {calls} calls failed"),
            Self::SlowRate(Totals { calls, slow, .. }) => write!(out, "{slow} of {calls} calls were slow"),
            Self::FailureCount(count) => write!(out, "failures in the window reached {count}"),
            Self::ConsecutiveFailures(count) => write!(out, "failures in a row reached {count}"),
            Self::OpenTimeOver => out.write_str("the open time is over"),
            Self::ProbeFailed => out.write_str("a probe failed"),
            Self::ProbeSlow => out.write_str("a probe was slow"),
            Self::ProbesPassed(count) => write!(out, "{count} of {count} probes succeeded"),
            Self::Unaccepted(Totals { calls, failed, .. }) => {
                write!(out, "{failed} of {calls} calls were not accepted")
            }
            Self::Accepted => out.write_str("the upstream accepts enough calls again"),
        }
    }
}
