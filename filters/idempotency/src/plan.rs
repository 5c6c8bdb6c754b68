//! A rule, checked and ready to run.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::fleet::key_prefix;
use seawall_core::recording::Recorded;
use seawall_core::status::StatusSet;
use seawall_core::{ConfigError, Counter, Duration, Env, HeaderName, Mode, Reason, Refusal, Reply, Setup, Size};

use crate::identity::Naming;
use crate::local::Local;
use crate::quota::{Limit, Quota};
use crate::trouble::{Trouble, Troubles};
use crate::{CompareBody, Replies, RuleConfig, RunAgain, Store};

const DEFAULT_TTL: Duration = Duration::from_secs(86_400);
const DEFAULT_MAX_RUN_TIME: Duration = Duration::from_secs(60);
const DEFAULT_MAX_BODY: Size = Size::kib(64);
const DEFAULT_LOCAL_KEYS: u32 = 100_000;
const DEFAULT_ETCD_KEYS: u32 = 1_000_000;
const DEFAULT_ETCD_STORAGE: Size = Size::mib(256);

/// Envoy's default buffer limit, which a reply must fit. etcd's default limit on a write is higher.
const LARGEST_BODY: Size = Size::mib(1);
const MOST_KEYS: u32 = 100_000_000;
const SPANS: core::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(30 * 86_400);

/// How long a rule's keys bind, and when they do not.
pub struct Terms {
    pub ttl: Duration,
    pub max_run_time: Duration,
    run_again: Vec<RunAgain>,
}

impl Terms {
    /// How long a claim is kept if nobody ends it.
    pub fn claim_span(&self) -> Duration {
        self.max_run_time + self.ttl
    }

    pub fn runs_again(&self, earlier: Reason) -> bool {
        match earlier {
            Reason::OutcomeUnknown => self.run_again.contains(&RunAgain::OutcomeUnknown),
            Reason::AlreadyDone => self.run_again.contains(&RunAgain::AlreadyDone),
            _ => false,
        }
    }
}

pub enum Place {
    Local(Local),
    Etcd { prefix: String },
}

/// How the requests that were let go have ended.
pub struct Endings {
    pub kept: Counter,
    pub not_kept: Counter,
    pub unknown: Counter,
    pub freed: Counter,
}

pub struct Plan {
    pub naming: Naming,
    pub is_required: bool,
    pub reads_content: bool,
    pub terms: Terms,
    pub free_on: Option<StatusSet>,
    pub max_body: usize,
    pub place: Place,
    pub quota: Quota,
    pub ran: Counter,
    pub keyless: Counter,
    pub endings: Endings,
    answers: Vec<(Reason, Refusal)>,
    troubles: Troubles,
}

impl Plan {
    /// `local_rules` is how many rules in the section keep their records in memory.
    pub fn new(config: RuleConfig, setup: &mut Setup<'_>, local_rules: u64) -> Result<Self, ConfigError> {
        let missing = |field: &str, advice: &str| ConfigError::new(format_args!("missing; {advice}")).at(field);
        let Some(audience) = config.audience.clone() else {
            return Err(missing("audience", "say whose key it is: `everyone`, or a key such as claim.sub"));
        };
        let Some(store) = config.store else {
            return Err(missing("store", "use `etcd`, or `local` to protect one proxy until it restarts"));
        };
        let Some(compare_body) = config.compare_body else {
            return Err(missing("compare_body", "use `length`, or `content` with allow_on_headers_stop_iteration"));
        };
        let etcd = setup.settings().fleet.etcd.as_ref().filter(|_| store == Store::Etcd);
        ensure(store == Store::Local || etcd.is_some(), "store", "no etcd is configured; add `fleet.etcd`")?;
        // A shadow rule may hold no request, neither for etcd nor for its body.
        let may_hold = setup.mode() != Mode::Shadow;
        let folder = format!("idempotency/{}", setup.rule_name());
        let prefix = etcd.filter(|_| may_hold).map(|etcd| key_prefix(&etcd.prefix, &folder));

        let (ttl, max_run_time) =
            (config.ttl.unwrap_or(DEFAULT_TTL), config.max_run_time.unwrap_or(DEFAULT_MAX_RUN_TIME));
        for (field, span) in [("ttl", ttl), ("max_run_time", max_run_time)] {
            ensure(SPANS.contains(&span), field, "out of range; use 1s to 30d")?;
        }
        let frees_success = config.free_on.as_ref().is_some_and(|set| (100..400).any(|status| set.contains(status)));
        ensure(!frees_success, "free_on", "includes a status that is not an error; use 400 to 599")?;
        let max_body = config.max_body.unwrap_or(DEFAULT_MAX_BODY);
        ensure(max_body <= LARGEST_BODY, "max_body", "too large; use 1MiB or less")?;
        let (per_caller, in_all) = limits(&config, store, setup.settings().max_memory, local_rules)?;

        let half_of_memory = setup.settings().max_memory.0 / 2;
        let [kept, not_kept, unknown, freed] =
            ["kept", "not_kept", "unknown", "freed"].map(|result| setup.counter("ended", &[("result", result)]));
        Ok(Self {
            naming: Naming::new(audience, config.id),
            is_required: config.required,
            reads_content: compare_body == CompareBody::Content && may_hold,
            terms: Terms { ttl, max_run_time, run_again: config.run_again },
            free_on: config.free_on,
            max_body: max_body.0 as usize,
            place: match prefix {
                Some(prefix) => Place::Etcd { prefix },
                None => Place::Local(Local::new(setup, in_all.keys, in_all.bytes.min(half_of_memory))?),
            },
            quota: Quota::new(setup, per_caller, in_all)?,
            ran: setup.outcome("ran"),
            keyless: setup.outcome("keyless"),
            endings: Endings { kept, not_kept, unknown, freed },
            answers: answers(config.replies, config.documentation, setup)?,
            troubles: Troubles::new(setup),
        })
    }

    /// Counts the answer, and gives it unless the rule is a shadow. `response` is for a replay.
    pub fn answer(&self, env: &Env<'_>, reason: Reason, response: &[u8]) -> Option<Reply> {
        let recorded = Recorded::decode(response).filter(|_| reason == Reason::Replayed);
        let reason = if reason == Reason::Replayed && recorded.is_none() { Reason::AlreadyDone } else { reason };
        let reply = self.answers.iter().find(|(other, _)| *other == reason)?.1.issue(env)?;
        Some(match recorded {
            Some(recorded) => recorded.into_reply(reply),
            None if reason == Reason::InProgress => reply.retry_after(Duration::from_secs(1)),
            None => reply,
        })
    }

    pub fn refuse(&self, env: &Env<'_>, trouble: Trouble) -> Option<Reply> {
        self.troubles.note(env, trouble);
        self.answer(env, Reason::StoreUnavailable, &[])
    }
}

/// For one caller, and in all.
fn limits(
    config: &RuleConfig,
    store: Store,
    max_memory: Size,
    local_rules: u64,
) -> Result<(Limit, Limit), ConfigError> {
    let half = max_memory.0 / 2;
    let (keys, bytes) = match store {
        Store::Local => (DEFAULT_LOCAL_KEYS, half.checked_div(local_rules).unwrap_or(half)),
        Store::Etcd => (DEFAULT_ETCD_KEYS, DEFAULT_ETCD_STORAGE.0),
    };
    let (keys, bytes) = (config.max_keys.unwrap_or(keys), config.max_storage.map_or(bytes, |size| size.0));
    ensure((1..=MOST_KEYS).contains(&keys), "max_keys", format_args!("out of range; use 1 to {MOST_KEYS}"))?;
    ensure(config.max_storage.is_none_or(|size| size >= Size::kib(4)), "max_storage", "too small; use 4KiB or more")?;
    let fits = store == Store::Etcd || bytes <= half;
    ensure(fits, "max_storage", "over half of max_memory; lower it, or raise max_memory")?;
    let fits = config.max_body.is_none_or(|size| size.0 <= bytes);
    ensure(fits, "max_body", "more than the rule may store in all; lower it, or raise max_storage")?;

    let own_keys = config.max_keys_per_caller.unwrap_or(keys.div_ceil(10));
    let advice = format_args!("out of range; use 1 to {keys}, or raise max_keys");
    ensure((1..=keys).contains(&own_keys), "max_keys_per_caller", advice)?;
    // A small cap on keys must not leave them less than a tenth of the bytes.
    let share = (f64::from(own_keys) / f64::from(keys)).max(0.1);
    Ok((Limit { keys: own_keys, bytes: (bytes as f64 * share) as u64 }, Limit { keys, bytes }))
}

fn answers(
    replies: Replies,
    documentation: Option<String>,
    setup: &mut Setup<'_>,
) -> Result<Vec<(Reason, Refusal)>, ConfigError> {
    let is_url =
        |url: &String| !url.is_empty() && url.bytes().all(|byte| byte.is_ascii_graphic() && !b"<>\"".contains(&byte));
    ensure(
        documentation.as_ref().is_none_or(is_url),
        "documentation",
        "not a URL; write it like https://example.com/keys",
    )?;
    let link = documentation.and_then(|url| format!("<{url}>; rel=\"describedby\"").try_into().ok());

    let mut answers = Vec::from([(Reason::Replayed, setup.refusal(Reason::Replayed, "", None)?)]);
    for (reason, custom) in [
        (Reason::InProgress, replies.in_progress),
        (Reason::OutcomeUnknown, replies.outcome_unknown),
        (Reason::AlreadyDone, replies.already_done),
        (Reason::KeyMismatch, replies.key_mismatch),
        (Reason::KeyMissing, replies.key_missing),
        (Reason::StoreUnavailable, replies.store_unavailable),
    ] {
        let mut custom = custom.unwrap_or_default();
        if let Some(link) = &link {
            custom.headers.entry(HeaderName::from_static("link")).or_insert_with(|| Clone::clone(link));
        }
        answers
            .push((reason, setup.refusal(reason, reason.name(), Some(&custom)).map_err(|error| error.at("replies"))?));
    }
    Ok(answers)
}
