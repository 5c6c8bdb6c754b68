//! One rule's breakers in shared state: applies each change once, and tells of it once.

use alloc::format;
use alloc::string::String;
use alloc::vec;

use seawall_core::{
    Attribute, Change, ConfigError, Counter, Duration, Exchange, HeaderName, Instant, Key, Level, Mode, PerDirection,
    Reason, Refusal, Setup, StateError, Table, Verdict,
};
use zerocopy::FromZeros;

use crate::batch::Batches;
use crate::blame::Blame;
use crate::breaker::{Admission, Breaker, Cause, Outcome, Pass, Phase, Report};
use crate::census::Census;
use crate::history::Span;
use crate::policy::Policy;
use crate::{Force, RuleConfig, Scope};

const DEFAULT_MAX_KEYS: u32 = 10_000;

/// How long a worker lets calls past a busy, healthy breaker without reading it, unless it hears of trouble.
const ROUTINE_LASTS: Duration = Duration::from_millis(100);

pub struct Circuit {
    pub name: String,
    pub policy: Policy,
    pub blame: Blame,
    pub force: Option<Force>,
    pub census: Census,
    pub tag: Option<Tag>,
    pub refusal: Refusal,
    passed: Counter,
    key: Option<Key>,
    mode: Mode,
    breakers: Table<Breaker>,
    batches: PerDirection<Batches>,
    probes: Counter,
    failures: Counter,
    transitions: [(Phase, Counter); 4],
}

/// Sends a request to the backup route.
pub struct Tag {
    pub header: HeaderName,
    value: String,
    counter: Counter,
}

impl Circuit {
    pub fn new(config: RuleConfig, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let policy = Policy::new(&config)?;
        let kind = if policy.throttle.is_some() { "throttle" } else { "breaker" };
        let tag = config.fail_over.map(|fail_over| Tag {
            header: fail_over.header.unwrap_or(HeaderName::from_static("x-fail-over")),
            value: fail_over.value.as_deref().unwrap_or(setup.rule_name()).into(),
            counter: setup.outcome("failed_over"),
        });
        Ok(Self {
            name: setup.full_name(),
            policy,
            blame: Blame::new(config.failures, policy.hang_after).map_err(|error| error.at("failures"))?,
            force: if setup.mode() == Mode::Disabled { Some(Force::Closed) } else { config.force },
            census: Census::new(setup, &format!("{kind}-census.1")),
            tag,
            refusal: setup.refusal(Reason::CircuitOpen, "reply", config.reply.as_ref())?,
            passed: setup.outcome("allowed"),
            key: match config.key {
                None => Some(Key::all_of(vec![Attribute::Cluster, Attribute::Lane])),
                Some(Scope::Key(key)) => Some(key),
                Some(Scope::Rule) => None,
            },
            mode: setup.mode(),
            breakers: setup.table(&format!("{kind}.1"), config.max_keys.unwrap_or(DEFAULT_MAX_KEYS))?,
            batches: PerDirection::default(),
            probes: setup.outcome("probe"),
            failures: setup.counter("failures", &[]),
            transitions: Phase::ALL.map(|phase| (phase, setup.counter("transitions", &[("state", phase.name())]))),
        })
    }

    /// Decides about a request, and gives the key of its breaker. `None` lets it pass uncounted.
    pub fn admit(&mut self, exchange: &Exchange<'_>) -> Option<(Admission, u64)> {
        let decided = match self.force {
            Some(Force::Open) => Some((Admission::Refuse { retry_after: self.policy.open_for }, 0)),
            Some(Force::Closed) => None,
            None => self.ask_breaker(exchange),
        };
        match decided {
            Some((Admission::Refuse { .. }, _)) => {}
            Some((Admission::Pass(pass), _)) if pass.probe_of_round.is_some() => exchange.count(self.probes),
            _ => exchange.count(self.passed),
        }
        decided
    }

    fn ask_breaker(&mut self, exchange: &Exchange<'_>) -> Option<(Admission, u64)> {
        let key = exchange.digest(&self.key.as_ref().map(|key| key.partial_value(exchange))).ok()? as u64;
        let blank = match self.breakers.memo().recall::<[u64; 2]>(exchange, key) {
            Ok([era, batch_size]) => {
                let pass = Pass { era: Instant::from_nanos(era), probe_of_round: None, batch_size: batch_size as u32 };
                return Some((Admission::Pass(pass), key));
            }
            Err(blank) => blank,
        };
        let chance = exchange.random();
        match self.change(exchange, key, |breaker, policy, now| breaker.admit(policy, now, chance)) {
            Ok(Admission::Pass(pass)) if pass.is_routine() && exchange.now() - pass.era >= self.policy.ramp_up => {
                blank.keep(exchange, [pass.era.as_nanos(), pass.batch_size.into()], exchange.now() + ROUTINE_LASTS);
                Some((Admission::Pass(pass), key))
            }
            Ok(admission) => Some((admission, key)),
            // Only a tripped breaker writes here, and it must not let extra probes through.
            Err(StateError::Contended) => Some((Admission::SOON, key)),
            Err(StateError::Host | StateError::Full) => None,
        }
    }

    /// Refuses a request or fails it over. A shadow rule only counts.
    pub fn turn_away(&self, exchange: &mut Exchange<'_>, retry_after: Duration) -> Verdict {
        let Some(tag) = &self.tag else {
            return self.refusal.issue(exchange).map(|reply| reply.retry_after(retry_after)).into();
        };
        exchange.count(tag.counter);
        if self.mode == Mode::Enforce {
            exchange.set_header(&tag.header, &tag.value);
        }
        Verdict::Continue
    }

    pub fn record(&mut self, exchange: &Exchange<'_>, key: u64, report: &Report) {
        let batches = self.batches.get_mut(exchange);
        match (report.outcome, self.policy.span) {
            (Outcome::Unknown, _) if report.pass.probe_of_round.is_none() => return,
            (Outcome::Success, Span::Time(window))
                if !report.is_slow && batches.save(key, &report.pass, window, exchange.now()) =>
            {
                return;
            }
            (Outcome::Failure, _) => exchange.count(self.failures),
            _ => {}
        }
        let (batch, chance) = (batches.take(key), exchange.random());
        // An error is already counted, and a probe's place lapses by itself.
        let _ = self.change(exchange, key, |breaker, policy, now| {
            batch.iter().for_each(|batch| breaker.add_batch(policy, batch));
            ((), breaker.record(policy, report, now, chance))
        });
    }

    fn change<V>(
        &mut self,
        exchange: &Exchange<'_>,
        key: u64,
        step: impl Fn(&mut Breaker, &Policy, Instant) -> (V, Option<Cause>),
    ) -> Result<V, StateError> {
        let policy = &self.policy;
        let (mut before, mut after) = (Breaker::new_zeroed(), Breaker::new_zeroed());
        let worth = |breaker: &Breaker, now| breaker.worth(policy, now);
        let (verdict, cause) = self.breakers.update(exchange, &key, worth, |stored, now| {
            before = stored.unwrap_or_else(Breaker::new_zeroed);
            after = before;
            let result = step(&mut after, policy, now);
            (if after == before { Change::Keep } else { Change::Put(after) }, result)
        })?;
        if after != before && (cause.is_some() || after.is_in_trouble(policy, exchange.now())) {
            self.breakers.memo().announce_change(exchange);
        }
        self.census.note(exchange, &before, &after);
        if let Some(cause) = cause {
            self.announce(exchange, key, &after, cause);
        }
        Ok(verdict)
    }

    #[cold]
    fn announce(&self, exchange: &Exchange<'_>, key: u64, breaker: &Breaker, cause: Cause) {
        let phase = breaker.phase();
        self.transitions.iter().filter(|(to, _)| *to == phase).for_each(|(_, counter)| exchange.count(*counter));
        let may_be_secret =
            |part: &Attribute| matches!(part, Attribute::Header(_) | Attribute::Cookie(_) | Attribute::Query(_));
        let which = match &self.key {
            None => String::new(),
            Some(parts) if parts.attributes().any(may_be_secret) => format!(" [#{:08x}]", key as u32),
            Some(parts) => format!(" [{}]", parts.partial_value(exchange)),
        };
        let length = match phase {
            Phase::Open => format!(" for {}", Duration::from_millis((breaker.until - exchange.now()).as_millis_ceil())),
            _ => String::new(),
        };
        let (name, is) = (&self.name, if self.mode == Mode::Shadow { "would be" } else { "is" });
        // One level for all, so that no log shows a breaker opening and never closing.
        exchange.log(Level::Warn, format_args!("{name}{which} {is} {}{length}: {cause}", phase.name()));
    }
}
