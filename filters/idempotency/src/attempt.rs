//! One rule's work on one request, up to the claim on its key.

mod ending;

use alloc::format;
use alloc::vec::Vec;

use seawall_core::recording::Recording;
use seawall_core::{Duration, Exchange, Instant, Reason, Reply, Rule, RuleId, Verdict};

use crate::etcd::{Swap, Swapped};
use crate::filter::Shared;
use crate::identity::{Body, Fingerprint, Name, Named, declared_length};
use crate::local::Found;
use crate::plan::{Place, Plan};
use crate::quota::Charge;
use crate::record::Head;
use crate::trouble::Trouble;

/// Envoy shows a held request's body only under a setting that no filter can read. So a worker
/// that has never been shown one takes this long a silence to mean that it never will be.
const FIRST_CHUNK_WAIT: Duration = Duration::from_secs(2);
const WHOLE_BODY_WAIT: Duration = Duration::from_secs(60);

/// A response reaches its caller just before it reaches etcd, so a key that seems to be in progress
/// is looked at again after this long.
const SECOND_LOOK_AFTER: Duration = Duration::from_millis(100);

/// A key that keeps changing between one look and the next is busy.
const MOST_LOOKS: u8 = 4;

enum Stage {
    Reading {
        since: Instant,
    },
    /// Waiting for etcd.
    Claiming {
        until: Instant,
        looks: u8,
        has_paused: bool,
    },
    Running,
    /// The upstream has begun to answer.
    Answering(Option<Recording>),
    Over,
}

pub struct Attempt {
    pub rule: RuleId,
    name: Name,
    caller: Vec<u8>,
    head: Head,
    /// Without one the request may not run, but a duplicate still gets its answer.
    charge: Result<Charge, Trouble>,
    stage: Stage,
}

/// What an attempt works with.
pub struct Scene<'a, 'b> {
    pub rule: &'a Rule<Plan>,
    pub shared: &'a mut Shared,
    pub exchange: &'a mut Exchange<'b>,
}

impl Attempt {
    /// `Err` is the verdict on a request that has no key to claim.
    pub fn new(rule: &Rule<Plan>, request: &Exchange<'_>) -> Result<Self, Option<Reply>> {
        let (name, caller) = match rule.naming.name(request) {
            Named::Known { name, caller } => (name, caller),
            Named::Keyless if !rule.is_required => {
                request.count(rule.keyless);
                return Err(None);
            }
            Named::Keyless | Named::Unusable => return Err(rule.answer(request, Reason::KeyMissing, &[])),
        };
        let owner = request.secure_random().ok_or_else(|| rule.refuse(request, Trouble::Host))?;
        let (head, stage) = (Head::new(owner, Fingerprint::of(request)), Stage::Reading { since: request.now() });
        Ok(Self { rule: rule.id, name, caller, head, charge: Err(Trouble::Host), stage })
    }

    pub fn is_reading(&self) -> bool {
        matches!(self.stage, Stage::Reading { .. })
    }

    /// Takes the request as far as it can go now.
    pub fn advance(&mut self, scene: &mut Scene<'_, '_>, body: &Body) -> Verdict {
        let verdict = match self.stage {
            Stage::Reading { since } => self.read(scene, body, since),
            Stage::Claiming { until, looks, has_paused } => self.hear_etcd(scene, until, looks, has_paused),
            _ => Ok(Verdict::Continue),
        };
        verdict.unwrap_or_else(|trouble| {
            self.stand_down(scene);
            scene.rule.refuse(scene.exchange, trouble).into()
        })
    }

    fn read(&mut self, scene: &mut Scene<'_, '_>, body: &Body, since: Instant) -> Result<Verdict, Trouble> {
        let request = &mut *scene.exchange;
        if scene.rule.reads_content {
            if request.request_ended_at().is_none() && declared_length(request) != Some(0) {
                let (wait, trouble) = if scene.shared.is_shown_bodies {
                    (WHOLE_BODY_WAIT, Trouble::BodyStalled)
                } else {
                    (FIRST_CHUNK_WAIT, Trouble::BodyUnseen)
                };
                request.gather_body();
                return (request.now() < since + wait).then_some(Verdict::Hold { until: since + wait }).ok_or(trouble);
            }
            if body.has_gaps {
                return Err(Trouble::Host);
            }
            self.head.fingerprint.add_content(body);
        }
        self.claim(scene)
    }

    fn claim(&mut self, scene: &mut Scene<'_, '_>) -> Result<Verdict, Trouble> {
        let (rule, request) = (scene.rule, &*scene.exchange);
        self.head.start(clock(scene)?, rule.terms.max_run_time);
        self.charge = rule.quota.admit(request, &self.caller, rule.terms.claim_span());
        match &rule.place {
            Place::Local(local) => {
                match local.claim(request, &self.name, self.head, &rule.terms, self.charge.is_ok())? {
                    Found::Nothing => self.run(scene),
                    Found::Earlier(reason, response) => Ok(self.turn_away(scene, reason, &response)),
                }
            }
            Place::Etcd { .. } => self.ask_etcd(scene, Vec::new(), 0, false, Duration::ZERO),
        }
    }

    /// Claims the key if it still holds `expected`.
    fn ask_etcd(
        &mut self,
        scene: &mut Scene<'_, '_>,
        expected: Vec<u8>,
        looks: u8,
        has_paused: bool,
        delay: Duration,
    ) -> Result<Verdict, Trouble> {
        let value = if self.charge.is_ok() { self.head.encode(&[]) } else { Vec::new() };
        let swap = Swap { key: self.etcd_key(scene.rule), expected, value, span: scene.rule.terms.claim_span() };
        let request = &*scene.exchange;
        let (client, link) = scene.shared.etcd(request).ok_or(Trouble::Unreachable)?;
        if !client.has_room_for_a_key() {
            return Err(Trouble::Unreachable);
        }
        client.ask(request, link, swap, request.id(), request.now() + delay);
        let until = request.now() + delay + link.timeout;
        self.stage = Stage::Claiming { until, looks: looks.saturating_add(1), has_paused };
        Ok(Verdict::Hold { until })
    }

    fn hear_etcd(
        &mut self,
        scene: &mut Scene<'_, '_>,
        until: Instant,
        looks: u8,
        has_paused: bool,
    ) -> Result<Verdict, Trouble> {
        let request = &*scene.exchange;
        let answer = scene.shared.etcd(request).and_then(|(client, _)| client.take(request.id()));
        let record = match answer.transpose()? {
            Some(Swapped::Yes) => return self.run(scene),
            Some(Swapped::No(record)) => record,
            None if request.now() < until => return Ok(Verdict::Hold { until }),
            None => return Err(Trouble::Unreachable),
        };
        if !record.is_empty() {
            let (earlier, response) = Head::decode(&record).ok_or(Trouble::UnknownRecord)?;
            match earlier.answer_to(&self.head.fingerprint, !response.is_empty(), clock(scene)?) {
                Reason::InProgress if !has_paused => {
                    return self.ask_etcd(scene, Vec::new(), looks, true, SECOND_LOOK_AFTER);
                }
                reason if scene.rule.terms.runs_again(reason) => _ = self.charge?,
                reason => return Ok(self.turn_away(scene, reason, response)),
            }
        }
        if looks >= MOST_LOOKS {
            return Ok(self.turn_away(scene, Reason::InProgress, &[]));
        }
        self.ask_etcd(scene, record, looks, has_paused, Duration::ZERO)
    }

    /// Nothing stands in the way, and if the request has a charge, the key is now its own.
    fn run(&mut self, scene: &mut Scene<'_, '_>) -> Result<Verdict, Trouble> {
        self.charge?;
        self.stage = Stage::Running;
        scene.exchange.count(scene.rule.ran);
        // The route's own retries would run the request again behind this filter's back.
        if scene.rule.is_enforced() && !scene.rule.terms.runs_again(Reason::OutcomeUnknown) {
            scene.exchange.set_header("x-envoy-max-retries", "0");
        }
        Ok(Verdict::Continue)
    }

    fn turn_away(&mut self, scene: &mut Scene<'_, '_>, reason: Reason, response: &[u8]) -> Verdict {
        self.stand_down(scene);
        scene.rule.answer(scene.exchange, reason, response).into()
    }

    /// Gives back whatever a request that will not run has taken.
    fn stand_down(&mut self, scene: &mut Scene<'_, '_>) {
        let (was, request) = (core::mem::replace(&mut self.stage, Stage::Over), &*scene.exchange);
        if let (Stage::Claiming { .. }, Some((client, link))) = (was, scene.shared.etcd(request)) {
            client.withdraw(request, link, request.id());
        }
        if let Ok(charge) = self.charge {
            scene.rule.quota.refund(request, &self.caller, charge);
        }
    }

    fn etcd_key(&self, rule: &Plan) -> Vec<u8> {
        let Place::Etcd { prefix } = &rule.place else { return Vec::new() };
        format!("{prefix}{:032x}", u128::from_be_bytes(self.name)).into()
    }
}

/// The time as the rule's records have it.
fn clock(scene: &Scene<'_, '_>) -> Result<u64, Trouble> {
    match scene.rule.place {
        Place::Local(_) => Ok(scene.exchange.now().as_nanos()),
        Place::Etcd { .. } => scene.exchange.unix_time().map(|now| now.as_nanos()).ok_or(Trouble::Host),
    }
}
