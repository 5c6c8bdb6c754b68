//! One rule: which of the requests that it matches it takes, and into which lane.

use alloc::borrow::Cow;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::{ConfigError, Counter, Exchange, Key, Match, Mode, Percent, Setup};

use crate::bucket::{BUCKETS, bucket, split};
use crate::config::{GuardConfig, RuleConfig, WeightedLane};
use crate::guard::Guard;
use crate::lane::{Lane, Lanes};
use crate::share::Share;
use crate::visitor::{IdCookie, NewIds};

const MOST_LANES: usize = 16;

/// One of a rule's lanes.
pub struct Arm {
    pub lane: Lane,
    pub guard: Option<Rc<Guard>>,
    weight: u32,
    opt_in: Option<Match>,
}

pub enum Decision<'a> {
    Take(&'a Arm),
    /// The user would have had a lane, but its guard has withdrawn it.
    SendBack,
    /// A user like those that the rule takes, and so one to compare them with.
    Leave,
    /// The request lacks the rule's key.
    Ignore,
}

pub struct Release {
    arms: Vec<Arm>,
    share: Share,
    key: Option<Key>,
    id_cookie: Option<Rc<IdCookie>>,
    salt: String,
    opt_out: Option<Match>,
    is_enforced: bool,
    picked: Counter,
    opted_in: Counter,
    opted_out: Counter,
    withdrawn: Counter,
}

impl Release {
    pub fn new(config: RuleConfig, lanes: &Lanes, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let starts_empty = config.opt_in.is_some() || !config.schedule.is_empty();
        let percent = config.percent.unwrap_or(Percent(if starts_empty { 0.0 } else { 100.0 }));
        let share = Share::new(percent, &config.schedule)?;
        let weighted = match (config.lane, config.lanes) {
            (Some(lane), None) => vec![WeightedLane { lane, weight: None, opt_in: config.opt_in }],
            (None, Some(weighted)) => {
                ensure(config.opt_in.is_none(), "opt_in", "does not say which lane; move it into one of `lanes`")?;
                check_weighted(&weighted)?;
                weighted
            }
            (None, None) => return Err(ConfigError::new("missing; name the rule's lane, or give `lanes`").at("lane")),
            (Some(_), Some(_)) => return Err(ConfigError::new("the rule also has `lanes`; keep one").at("lane")),
        };
        ensure(
            config.key.is_some() || config.anonymous.is_some() || !(share.is_ever_partial() || weighted.len() > 1),
            "key",
            "missing; say what tells users apart, such as header.x-user-id, or add `anonymous`",
        )?;
        let id_cookie = config.anonymous.map(IdCookie::new).transpose().map_err(|error| error.at("anonymous"))?;
        Ok(Self {
            arms: arms(weighted, config.guard.as_ref(), lanes, setup).map_err(|error| error.at("guard"))?,
            share,
            key: config.key,
            id_cookie: id_cookie.map(Rc::new),
            salt: config.salt.unwrap_or_else(|| setup.rule_name().into()),
            opt_out: config.opt_out,
            is_enforced: setup.mode() == Mode::Enforce,
            picked: setup.outcome("picked"),
            opted_in: setup.outcome("opted_in"),
            opted_out: setup.outcome("opted_out"),
            withdrawn: setup.outcome("withdrawn"),
        })
    }

    pub fn guards(&self) -> impl Iterator<Item = &Rc<Guard>> {
        self.arms.iter().filter_map(|arm| arm.guard.as_ref())
    }

    /// Such a rule leaves no users like its own in the default lane.
    pub fn takes_all_it_matches(&self) -> bool {
        !self.is_keyed() && self.share.is_always_everyone()
    }

    /// Decides about a request that the rule matches, and counts the outcome.
    pub fn decide(&self, request: &Exchange<'_>, new_ids: &mut NewIds) -> Decision<'_> {
        let asks = |option: &Option<Match>| option.as_ref().is_some_and(|option| option.matches(request));
        if asks(&self.opt_out) {
            request.count(self.opted_out);
            return Decision::Leave;
        }
        if let Some(arm) = self.arms.iter().find(|arm| asks(&arm.opt_in)) {
            return self.take(arm, self.opted_in, request);
        }
        let key = self.key.as_ref().and_then(|key| key.value(request));
        let user = match (&key, &self.id_cookie) {
            (Some(key), _) => Some(key.text()),
            (None, Some(cookie)) => new_ids.id(cookie, request, self.is_enforced).map(Cow::Borrowed),
            (None, None) => None,
        };
        if user.is_none() && self.is_keyed() {
            return Decision::Ignore;
        }
        match self.pick(&user.unwrap_or_default(), self.share.buckets(|| request.unix_time())) {
            Some(arm) => self.take(arm, self.picked, request),
            None => Decision::Leave,
        }
    }

    fn is_keyed(&self) -> bool {
        self.key.is_some() || self.id_cookie.is_some()
    }

    fn pick(&self, user: &[u8], buckets: u32) -> Option<&Arm> {
        if buckets < BUCKETS && bucket(&self.salt, user) >= buckets {
            return None;
        }
        match self.arms.as_slice() {
            [only] => Some(only),
            arms => arms.get(split(&self.salt, user, arms.iter().map(|arm| arm.weight))?),
        }
    }

    fn take<'a>(&self, arm: &'a Arm, outcome: Counter, request: &Exchange<'_>) -> Decision<'a> {
        let is_withdrawn = arm.guard.as_ref().is_some_and(|guard| guard.has_withdrawn(request));
        request.count(if is_withdrawn { self.withdrawn } else { outcome });
        if is_withdrawn { Decision::SendBack } else { Decision::Take(arm) }
    }
}

fn check_weighted(lanes: &[WeightedLane]) -> Result<(), ConfigError> {
    ensure((1..=MOST_LANES).contains(&lanes.len()), "lanes", format_args!("list from 1 to {MOST_LANES} lanes"))?;
    ensure(lanes.iter().any(|lane| lane.weight != Some(0)), "lanes", "every weight is 0; raise one")?;
    lanes.iter().enumerate().try_for_each(|(index, this)| {
        let is_new = lanes.iter().take(index).all(|earlier| earlier.lane != this.lane);
        ensure(is_new, "lane", "listed twice; add its weights together").map_err(|e| e.at_item(index).at("lanes"))
    })
}

fn arms(
    weighted: Vec<WeightedLane>,
    guard: Option<&GuardConfig>,
    lanes: &Lanes,
    setup: &mut Setup<'_>,
) -> Result<Vec<Arm>, ConfigError> {
    if guard.is_some() && weighted.iter().all(|arm| *arm.lane.0.as_bytes() == *lanes.default.name) {
        return Err(ConfigError::new(
            "the rule has only the default lane, which cannot be withdrawn; remove the guard",
        ));
    }
    let arm = |WeightedLane { lane: name, weight, opt_in }| {
        let lane = lanes.get(name.0.as_bytes());
        let guard = guard.filter(|_| !lanes.is_default(&lane)).map(|guard| Guard::new(guard, &name.0, setup));
        // A rule that is not enforced sends its lane no requests to judge.
        let guard = guard.transpose()?.filter(|_| setup.mode() == Mode::Enforce).map(Rc::new);
        Ok(Arm { lane, guard, weight: weight.unwrap_or(1).into(), opt_in })
    };
    weighted.into_iter().map(arm).collect()
}
