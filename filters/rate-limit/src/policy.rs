//! One rule: whom it exempts, denies and limits, and by which limiter.

use alloc::rc::Rc;
use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::setup::Names;
use seawall_core::{
    Address, Attribute, ConfigError, Counter, Duration, Exchange, Feature, Match, Mode, Percent, Reason, Refusal, Rule,
    RuleId, Rules, Setup,
};

use crate::client::{Client, Keys};
use crate::fleet::Service;
use crate::hold_off::HoldOff;
use crate::limiter::{Limiter, Sharing};
use crate::quota::Quota;
use crate::ruling::Demand;
use crate::{Algorithm, OverrideConfig, RuleConfig, Scope, When};

const DEFAULT_MAX_KEYS: u32 = 100_000;

/// Envoy ends a stream that has been idle this long, by default.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub struct Policy {
    keys: Option<Keys>,
    scope: Scope,
    cost: u32,
    cost_from: Option<Attribute>,
    allow: Option<(Match, Counter)>,
    deny: Option<(Match, Refusal)>,
    usual: Option<Limiter>,
    overrides: Option<Rules<Limiter>>,
    pub hold_off: Option<HoldOff>,
    pub max_wait: Duration,
    pub ratelimit_headers: When,
    pub x_ratelimit_headers: When,
    pub refusal: Refusal,
    /// For a fleet rule with no fallback.
    pub unavailable: Option<Refusal>,
    pub allowed: Counter,
    pub delayed: Counter,
}

impl Policy {
    pub fn new(config: RuleConfig, service: Option<&Rc<Service>>, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        check(&config)?;
        if config.max_wait.is_some_and(|wait| !wait.is_zero()) {
            setup.require(Feature::Timers, "refuse without waiting").map_err(|error| error.at("max_wait"))?;
        }
        if config.algorithm == Some(Algorithm::Concurrency) {
            // A long request's slot would expire unless it were renewed.
            setup.require(Feature::Timers, "use load_shed").map_err(|error| error.at("algorithm"))?;
        }
        let (quota, cost) = (Quota::of(&config), config.cost.unwrap_or(1));
        let max_keys = config.max_keys.unwrap_or(DEFAULT_MAX_KEYS);
        let sharing = sharing(&config, service)?;
        let mut limiter = |quota, chosen_override: Option<&str>| {
            let limiter = Limiter::new(quota, chosen_override, sharing.as_ref(), max_keys, setup)?;
            let mend = "less than the rule's `cost`, so nothing could pass; raise it or `burst`, or lower `cost`";
            ensure(cost <= limiter.dearest, "limit", mend).map(|()| limiter)
        };
        let usual = quota.map(|quota| limiter(quota, None)).transpose()?;
        let overrides = quota.filter(|_| !config.overrides.is_empty());
        let overrides = overrides.map(|quota| build_overrides(quota, config.overrides, limiter)).transpose()?;

        let unavailable = sharing.filter(|sharing| sharing.fallback_share == 0.0);
        let reply = config.reply.as_ref();
        let only_denies = quota.is_none() && config.obey_retry_after.is_none();
        let mut denial = || setup.refusal(Reason::Denied, "reply", reply.filter(|_| only_denies));
        let deny = config.deny.map(|list| denial().map(|refusal| (list, refusal))).transpose()?;
        Ok(Self {
            keys: config.key.map(|key| Keys::new(key, setup)),
            scope: config.scope.unwrap_or(Scope::Proxy),
            cost,
            cost_from: config.cost_from,
            allow: config.allow.map(|list| (list, setup.outcome("exempt"))),
            deny,
            usual,
            overrides,
            hold_off: config.obey_retry_after.map(|longest| HoldOff::new(longest, max_keys, setup)).transpose()?,
            max_wait: config.max_wait.unwrap_or_default(),
            ratelimit_headers: config.ratelimit_headers.unwrap_or(When::Refusals),
            x_ratelimit_headers: config.x_ratelimit_headers.unwrap_or(When::Never),
            refusal: setup.refusal(Reason::RateLimited, "reply", reply)?,
            unavailable: unavailable.map(|_| setup.refusal(Reason::StoreUnavailable, "reply", None)).transpose()?,
            allowed: setup.outcome("allowed"),
            delayed: setup.outcome("delayed"),
        })
    }

    pub fn denial(&self, request: &Exchange<'_>) -> Option<&Refusal> {
        self.deny.as_ref().filter(|(list, _)| is_listed(list, request, true)).map(|(_, refusal)| refusal)
    }

    /// The counter of exempt requests, if this is one.
    pub fn exemption(&self, request: &Exchange<'_>) -> Option<Counter> {
        self.allow.as_ref().filter(|(list, _)| is_listed(list, request, false)).map(|(_, counter)| *counter)
    }

    pub fn override_for(&self, request: &Exchange<'_>) -> Option<RuleId> {
        Some(self.overrides.as_ref()?.matching(request).next()?.id)
    }

    pub fn limiter(&self, chosen_override: Option<RuleId>) -> Option<&Limiter> {
        match chosen_override {
            Some(id) => Some(&self.overrides.as_ref()?.get(id)?.body),
            None => self.usual.as_ref(),
        }
    }

    pub fn is_keyed(&self) -> bool {
        self.keys.is_some()
    }

    /// Whether the rule has work to do after a request has gone on.
    pub fn follows_requests(&self) -> bool {
        self.hold_off.is_some()
            || self.usual.as_ref().is_some_and(Limiter::lends_slots)
            || self.ratelimit_headers.max(self.x_ratelimit_headers) == When::Always
    }

    /// `None` if the host fails.
    pub fn demand(&self, request: &Exchange<'_>, separate_lane: Option<&[u8]>) -> Option<Demand> {
        let client = Client::new(self.keys.as_ref(), self.scope, request, separate_lane)?;
        Some(Demand { client, cost: self.stated_cost(request).unwrap_or(self.cost) })
    }

    /// Reads numbers as loosely as a service might, so that `1e3` or `+5.0` does not pass as cheap.
    fn stated_cost(&self, request: &Exchange<'_>) -> Option<u32> {
        let value = request.attribute(self.cost_from.as_ref()?)?;
        let cost: f64 = str::from_utf8(&value.text()).ok()?.trim().parse().ok()?;
        (cost > 0.0).then(|| libm::ceil(cost) as u32)
    }
}

/// An unverified address could be any, so a condition on it is taken to be `in_doubt`.
fn is_listed(list: &Match, request: &Exchange<'_>, in_doubt: bool) -> bool {
    list.alternatives().iter().any(|conditions| {
        conditions.iter().all(|(attribute, condition)| match attribute {
            Attribute::Ip if request.address() == Address::Unverified => in_doubt,
            _ => condition.holds(request.attribute(attribute).as_ref()),
        })
    })
}

fn build_overrides(
    quota: Quota,
    overrides: Vec<OverrideConfig>,
    mut limiter: impl FnMut(Quota, Option<&str>) -> Result<Limiter, ConfigError>,
) -> Result<Rules<Limiter>, ConfigError> {
    let mut names = Names::default();
    let rules = overrides.into_iter().enumerate().map(|(index, config)| {
        let body = names
            .take(&config.name)
            .and_then(|()| limiter(quota.overridden(&config), Some(&config.name)))
            .map_err(|error| error.at_item(index).at("overrides"))?;
        Ok(Rule { id: RuleId(index), name: config.name, mode: Mode::Enforce, matcher: config.matcher, body })
    });
    rules.collect::<Result<_, _>>().map(Rules::new)
}

fn sharing(config: &RuleConfig, service: Option<&Rc<Service>>) -> Result<Option<Sharing>, ConfigError> {
    if config.scope != Some(Scope::Fleet) {
        let problem = "has no effect without `scope: fleet`; add that, or remove this";
        return ensure(config.fallback_percent.is_none(), "fallback_percent", problem).map(|()| None);
    }
    let problem = "the rate limit service counts in fixed windows; use fixed_window, or a second rule for this proxy";
    ensure(config.algorithm.is_none_or(|algorithm| algorithm == Algorithm::FixedWindow), "algorithm", problem)?;
    let problem =
        "the rate limit service counts in fixed windows; remove it, or move it to a second rule for this proxy";
    ensure(config.burst.is_none(), "burst", problem)?;
    ensure(config.warm_up.is_none(), "warm_up", problem)?;
    let problem = "needs a service; add `fleet: {rate_limit_service: {cluster: ..., domain: ...}}`";
    let service = Rc::clone(service.ok_or_else(|| ConfigError::new(problem).at("scope"))?);
    Ok(Some(Sharing { service, fallback_share: config.fallback_percent.map_or(1.0, Percent::fraction) }))
}

fn check(config: &RuleConfig) -> Result<(), ConfigError> {
    ensure(config.cost != Some(0), "cost", "out of range; use 1 or more, or `allow` to exempt requests")?;
    ensure(config.max_wait.is_none_or(|wait| wait <= LONGEST_WAIT), "max_wait", "too long; use 5m or less")?;
    if config.limit.is_some() {
        return Ok(());
    }
    let holds_off = config.obey_retry_after.is_some();
    ensure(holds_off || config.deny.is_some(), "limit", "missing; add it with `per`, as in limit: 100, per: 1s")?;
    ensure(
        holds_off || config.allow.is_none(),
        "allow",
        "exempts from a limit, not from `deny`; add `limit`, or write the exception in `deny` with {not: ...}",
    )?;
    let needing_a_limit = [
        ("per", config.per.is_some()),
        ("burst", config.burst.is_some()),
        ("algorithm", config.algorithm.is_some()),
        ("scope", config.scope.is_some()),
        ("warm_up", config.warm_up.is_some()),
        ("cold_factor", config.cold_factor.is_some()),
        ("cost", config.cost.is_some()),
        ("cost_from", config.cost_from.is_some()),
        ("overrides", !config.overrides.is_empty()),
        ("ratelimit_headers", config.ratelimit_headers.is_some()),
        ("x_ratelimit_headers", config.x_ratelimit_headers.is_some()),
        ("key", config.key.is_some() && !holds_off),
        ("max_keys", config.max_keys.is_some() && !holds_off),
        ("max_wait", config.max_wait.is_some() && !holds_off),
    ];
    let problem = "has no effect without `limit`; add that, or remove this";
    needing_a_limit.into_iter().try_for_each(|(field, is_given)| ensure(!is_given, field, problem))
}
