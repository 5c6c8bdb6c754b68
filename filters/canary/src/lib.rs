//! Puts each request in a lane, the same one at every hop.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod bucket;

use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::config::ensure;
use seawall_core::{
    ConfigError, Counter, Exchange, Filter, HeaderName, Hooks, Key, Percent, Rule, Rules, Setup, Verdict,
};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub header: Option<HeaderName>,
    pub default_lane: Option<String>,
    pub rules: Vec<Rule<RuleConfig>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {
    pub lane: String,
    pub percent: Option<Percent>,
    pub key: Option<Key>,
    pub salt: Option<String>,
}

struct Choice {
    lane: Rc<[u8]>,
    key: Option<Key>,
    salt: String,
    buckets: u32,
    taken: Counter,
}

pub struct Canary {
    header: HeaderName,
    default_lane: Rc<[u8]>,
    rules: Rules<Choice>,
}

impl Filter for Canary {
    const SECTION: &'static str = "canary";
    const HOOKS: Hooks = Hooks::NONE;

    type Config = Config;
    type Stream = ();

    fn new(config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let rules = setup.rules(config.rules, |rule, setup| {
            ensure(rule.percent.is_none() || rule.key.is_some(), "key", "missing; say whom to pick")?;
            let buckets = rule.percent.map_or(Some(bucket::BUCKETS), bucket::buckets_in);
            Ok(Choice {
                taken: setup.outcome(&rule.lane),
                lane: rule.lane.as_bytes().into(),
                key: rule.key,
                salt: rule.salt.unwrap_or_else(|| setup.rule_name().into()),
                buckets: buckets.ok_or_else(|| ConfigError::new("too fine; use steps of 0.01").at("percent"))?,
            })
        })?;
        Ok(Self {
            header: config.header.unwrap_or(HeaderName::from_static("x-lane")),
            default_lane: config.default_lane.as_deref().unwrap_or("stable").as_bytes().into(),
            rules,
        })
    }

    fn on_request(&mut self, _: &mut (), exchange: &mut Exchange<'_>) -> Verdict {
        let is_in = |rule: &&Rule<Choice>| match &rule.key {
            Some(key) => key.value(exchange).is_some_and(|key| bucket::bucket(&rule.salt, &key.text()) < rule.buckets),
            None => true,
        };
        let taking = self.rules.matching(exchange).filter(is_in).inspect(|rule| exchange.count(rule.taken));
        let lane = { taking }.find(|rule| rule.is_enforced()).map_or(&self.default_lane, |rule| &rule.lane);
        exchange.set_header(&self.header, lane);
        exchange.set_lane(Rc::clone(lane));
        Verdict::Continue
    }
}
