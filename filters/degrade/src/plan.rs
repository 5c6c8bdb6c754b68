//! A rule, checked and ready to run.

use alloc::rc::Rc;
use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::pressure::Pressure;
use seawall_core::state::slots::SHARE_OF_MEMORY;
use seawall_core::{ConfigError, Counter, Duration, Env, Reason, Refusal, Setup, Size};

use crate::RuleConfig;
use crate::cause::{Cause, Triggers};
use crate::copies::{Copies, Naming, Sizes};
use crate::cors::Grants;
use crate::flights::Flights;
use crate::freshness::Limits;
use crate::storable::NotStored;
use crate::store::Store;

const DEFAULT_MAX_STALE: Duration = Duration::from_secs(3_600);
const DEFAULT_REFRESH_EVERY: Duration = Duration::from_secs(1);
const DEFAULT_MAX_WAIT: Duration = Duration::from_secs(5);
const DEFAULT_MAX_BODY: Size = Size::kib(256);
const DEFAULT_MAX_KEYS: u32 = 100_000;

/// A rule without copies stores only what origins may read its fallback.
const GRANTS_ALONE: Size = Size::kib(256);

/// Envoy's default buffer limit, which a reply must fit.
const LARGEST_BODY: Size = Size::mib(1);
const MOST_KEYS: u32 = 1_000_000;
const MOST_IGNORED: usize = 64;

pub struct Plan {
    /// `None` for a rule that has only a fallback.
    pub copies: Option<Copies>,
    /// `Some` with `fresh_for`.
    pub flights: Option<Flights>,
    pub grants: Grants,
    pub triggers: Triggers,
    pub slower_than: Option<Duration>,
    forced_share: f64,
    pressures: Vec<Pressure>,
    pub stale: Refusal,
    pub fallback: Option<Refusal>,
    pub unanswered: Counter,
    pub stored: Counter,
    causes: [Counter; Cause::NAMES.len()],
    not_stored: [Counter; NotStored::NAMES.len()],
}

impl Plan {
    /// `storing_rules` is how many rules in the section store copies.
    pub fn new(config: RuleConfig, setup: &mut Setup<'_>, storing_rules: usize) -> Result<Self, ConfigError> {
        check(&config)?;
        let sizes = sizes(&config, setup.settings().max_memory, storing_rules)?;
        let stores = config.stores();
        let audience = config.audience.ok_or_else(|| {
            ConfigError::new("missing; say who may share a stored copy: `everyone`, or a key such as claim.sub")
                .at("audience")
        })?;
        let limits = Limits {
            max_stale: config.max_stale.unwrap_or(DEFAULT_MAX_STALE),
            fresh_for: config.fresh_for.unwrap_or_default(),
            stale_while_revalidate: config.stale_while_revalidate,
        };
        let naming = Naming { audience, ignore_query: config.ignore_query };
        let store = Rc::new(Store::new(setup, &naming.layout(setup.settings()), sizes.max_keys, sizes.max_storage)?);
        let refresh_every = config.refresh_every.unwrap_or(DEFAULT_REFRESH_EVERY);
        let pressures =
            config.under_pressure.iter().enumerate().map(|(index, name)| {
                setup.watch_pressure(name).map_err(|error| error.at_item(index).at("under_pressure"))
            });
        let max_wait = config.max_wait.unwrap_or(DEFAULT_MAX_WAIT);
        Ok(Self {
            pressures: pressures.collect::<Result<_, _>>()?,
            copies: stores
                .then(|| Copies::new(setup, Rc::clone(&store), naming, limits, refresh_every, &sizes))
                .transpose()?,
            flights: config.fresh_for.map(|_| Flights::new(setup, max_wait)).transpose()?,
            grants: Grants::new(store, config.fallback.is_some(), limits.max_stale),
            triggers: Triggers::new(config.statuses, config.triggers),
            slower_than: config.slower_than,
            forced_share: if config.always { 1.0 } else { config.percent.map_or(0.0, |percent| percent.fraction()) },
            stale: setup.refusal(Reason::Stale, "", None)?,
            fallback: config
                .fallback
                .map(|reply| setup.refusal(Reason::Fallback, "fallback", Some(&reply)))
                .transpose()?,
            unanswered: setup.outcome("unanswered"),
            stored: setup.counter("stored", &[]),
            causes: Cause::NAMES.map(|cause| setup.counter("answered", &[("cause", cause)])),
            not_stored: NotStored::NAMES.map(|reason| setup.counter("not_stored", &[("reason", reason)])),
        })
    }

    /// Whether to answer this request without trying the upstream.
    pub fn spares_upstream(&self, env: &Env<'_>) -> Option<Cause> {
        if self.forced_share > 0.0 && env.random() < self.forced_share {
            return Some(Cause::Forced);
        }
        self.pressures.iter().any(|pressure| pressure.is_raised(env)).then_some(Cause::Pressure)
    }

    pub fn count_answer(&self, env: &Env<'_>, cause: Cause) {
        self.causes.get(cause as usize).into_iter().for_each(|counter| env.count(*counter));
    }

    pub fn count_not_stored(&self, env: &Env<'_>, why: NotStored) {
        self.not_stored.get(why as usize).into_iter().for_each(|counter| env.count(*counter));
    }
}

fn check(config: &RuleConfig) -> Result<(), ConfigError> {
    let does_something = config.stores() || config.fallback.is_some();
    ensure(does_something, "max_stale", "the rule would have nothing to answer with; raise this, or add a fallback")?;
    let spans = [("slower_than", config.slower_than), ("fresh_for", config.fresh_for), ("max_wait", config.max_wait)];
    for (field, span) in spans {
        ensure(
            span.is_none_or(|span| span >= Duration::from_millis(1)),
            field,
            "too short; use 1ms or more, or remove it",
        )?;
    }
    for (field, span) in [("stale_while_revalidate", config.stale_while_revalidate), ("max_wait", config.max_wait)] {
        ensure(
            span.is_none() || config.fresh_for.is_some(),
            field,
            "has no effect alone; add fresh_for, or remove it",
        )?;
    }
    let max_stale = config.max_stale.unwrap_or(DEFAULT_MAX_STALE);
    ensure(
        config.stale_while_revalidate.is_none_or(|span| span <= max_stale),
        "stale_while_revalidate",
        format_args!("longer than max_stale; use {max_stale} or less, or raise max_stale"),
    )?;
    let has_success =
        config.statuses.as_ref().is_some_and(|statuses| (100..400).any(|status| statuses.contains(status)));
    ensure(!has_success, "statuses", "includes a status that is not an error; use 400 to 599")?;
    ensure(
        config.ignore_query.len() <= MOST_IGNORED,
        "ignore_query",
        "too many; use 64 or fewer, or a prefix like utm_*",
    )?;
    for (index, name) in config.ignore_query.iter().enumerate() {
        if name.is_empty() || name.strip_suffix('*').unwrap_or(name).contains(['*', '=', '&', '?']) {
            let error = ConfigError::new("not a parameter's name; write it like fbclid, or like utm_* for a prefix");
            return Err(error.at_item(index).at("ignore_query"));
        }
    }
    Ok(())
}

fn sizes(config: &RuleConfig, max_memory: Size, storing_rules: usize) -> Result<Sizes, ConfigError> {
    let max_keys = config.max_keys.unwrap_or(DEFAULT_MAX_KEYS);
    ensure((1..=MOST_KEYS).contains(&max_keys), "max_keys", format_args!("out of range; use 1 to {MOST_KEYS}"))?;
    let max_body = config.max_body.unwrap_or(DEFAULT_MAX_BODY);
    ensure(max_body <= LARGEST_BODY, "max_body", "too large; use 1MiB or less")?;

    let even_part = (max_memory.0 / 2).checked_div(storing_rules as u64).unwrap_or(0);
    let default_storage = if config.stores() { even_part } else { even_part.min(GRANTS_ALONE.0) };
    let max_storage = config.max_storage.map_or(default_storage, |size| size.0);
    let most = (max_memory.0 as f64 * SHARE_OF_MEMORY) as u64;
    ensure(max_storage <= most, "max_storage", "over three quarters of max_memory; lower it, or raise max_memory")?;
    let is_usable = config.max_storage.is_none_or(|size| size >= Size::kib(1));
    ensure(is_usable, "max_storage", "too small; use 1KiB or more, or max_stale: 0s to store nothing")?;
    let fits = config.max_body.is_none_or(|size| size.0 <= max_storage);
    ensure(fits, "max_body", "more than the rule may store in all; lower it, or raise max_storage")?;
    Ok(Sizes { max_body: max_body.0.min(max_storage) as usize, max_storage, max_keys })
}
