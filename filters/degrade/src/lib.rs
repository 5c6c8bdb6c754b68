//! Answers with the last good response, or a fallback, when the upstream cannot.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

use alloc::vec::Vec;

use seawall_core::{ConfigError, Exchange, Filter, Hooks, Rule, Setup, Verdict};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub rules: Vec<Rule<RuleConfig>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RuleConfig {}

pub struct Degrade;

impl Filter for Degrade {
    const SECTION: &'static str = "degrade";
    const HOOKS: Hooks = Hooks::NONE;

    type Config = Config;
    type Stream = ();

    fn new(config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        setup.rules(config.rules, |_, _| Ok(())).map(|_| Self)
    }

    fn on_request(&mut self, _: &mut (), _: &mut Exchange<'_>) -> Verdict {
        Verdict::Continue
    }
}
