//! What a filter asks for while its configuration loads: rules, metrics, replies and shared state.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Write;

use hashbrown::HashSet;

use crate::config::{Node, Settings, Step, ensure};
use crate::feature::{Feature, Lacking};
use crate::host::MetricKind;
use crate::metrics::{Declared, name_part};
use crate::pressure::Pressure;
use crate::state::{Codec, Record, Region, tag};
use crate::{
    ConfigError, Counter, Gauge, Histogram, Instant, Mode, Reason, Refusal, Reply, ReplyConfig, Rule, RuleId, Rules,
    SharedCell, Table,
};

const MOST_RULES: usize = 4_096;
const LONGEST_NAME: usize = 100;
const MOST_KEYS: u32 = 100_000_000;

/// The sections whose rules raise a [`Pressure`] flag.
const PRESSURE_SECTIONS: [&str; 2] = ["circuit_breaker", "load_shed"];

/// All that a module's filters have asked for. Nothing reaches the host unless all of them load.
#[derive(Default)]
pub(crate) struct Plan {
    pub metrics: Declared,
    pub regions: Vec<u64>,
    pub lacking: Lacking,
    watched: HashSet<String>,
}

/// Scoped to a section, or inside [`Setup::rules`] to one rule.
pub struct Setup<'a> {
    plan: &'a mut Plan,
    document: &'a Node,
    settings: &'a Settings,
    section: &'static str,
    rule: &'a str,
    rule_index: Option<usize>,
    mode: Mode,
}

impl<'a> Setup<'a> {
    pub(crate) fn new(plan: &'a mut Plan, document: &'a Node, settings: &'a Settings, section: &'static str) -> Self {
        Self { plan, document, settings, section, rule: "_", rule_index: None, mode: Mode::Enforce }
    }

    pub fn settings(&self) -> &Settings {
        self.settings
    }

    /// The rule's name, or `_` outside a rule.
    pub fn rule_name(&self) -> &str {
        self.rule
    }

    /// `section.rule`, as logs and other rules refer to it.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.section, self.rule)
    }

    /// Stands for this rule in every configuration that has it, as the topic of a signal.
    pub fn rule_tag(&self) -> u64 {
        tag(&self.rule)
    }

    /// Changes with any edit to this rule. Put it in a `layout` for state that an edit should clear.
    pub fn rule_fingerprint(&self) -> u64 {
        let rules = self.document.field(self.section).and_then(|fields| fields.field("rules"));
        rules.and_then(|rules| rules.child(&Step::Item(self.rule_index?))).map_or(0, Node::fingerprint)
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Refuses the configuration on a host without `feature`. `mend` says how to do without it.
    pub fn require(&self, feature: Feature, mend: &str) -> Result<(), ConfigError> {
        self.plan.lacking.require(feature, mend)
    }

    /// Checks the section's `rules` and builds each. An error from `build` needs only its path
    /// inside the rule.
    pub fn rules<C, T>(
        &mut self,
        configured: Vec<Rule<C>>,
        mut build: impl FnMut(C, &mut Setup<'_>) -> Result<T, ConfigError>,
    ) -> Result<Rules<T>, ConfigError> {
        ensure(configured.len() <= MOST_RULES, "rules", format_args!("too many; use {MOST_RULES} or fewer"))?;
        let mut names = Names::default();
        let mut rules = Vec::with_capacity(configured.len());
        for (index, Rule { name, mode, matcher, body, .. }) in configured.into_iter().enumerate() {
            let mut setup = Setup { plan: self.plan, rule: &name, rule_index: Some(index), mode, ..*self };
            let body = names.take(&name).and_then(|()| build(body, &mut setup));
            let body = body.map_err(|error| error.at_item(index).at("rules"))?;
            rules.push(Rule { id: RuleId(index), name, mode, matcher, body });
        }
        let mut rules = Rules::new(rules);
        rules.section = Some(self.section);
        Ok(rules)
    }

    /// Counts the requests that met this end: `requests.outcome.NAME`. A shadow rule's are
    /// `shadow_requests`, so that no sum mixes what happened with what would have.
    pub fn outcome(&mut self, name: &str) -> Counter {
        let metric = if self.mode == Mode::Shadow { "shadow_requests" } else { "requests" };
        self.counter(metric, &[("outcome", name)])
    }

    pub fn counter(&mut self, metric: &str, labels: &[(&str, &str)]) -> Counter {
        Counter(self.metric(MetricKind::Counter, metric, labels))
    }

    pub fn gauge(&mut self, metric: &str, labels: &[(&str, &str)]) -> Gauge {
        Gauge(self.metric(MetricKind::Gauge, metric, labels))
    }

    pub fn histogram(&mut self, metric: &str, labels: &[(&str, &str)]) -> Histogram {
        Histogram(self.metric(MetricKind::Histogram, metric, labels))
    }

    pub(crate) fn plugin_gauge(&mut self, metric: &str) -> Gauge {
        Gauge(self.plan.metrics.add(MetricKind::Gauge, format!("seawall.{metric}")))
    }

    fn metric(&mut self, kind: MetricKind, metric: &str, labels: &[(&str, &str)]) -> usize {
        let mut name = format!("seawall.{}.{}.{metric}", self.section, name_part(self.rule));
        for (label, value) in labels {
            let _ = write!(name, ".{label}.{}", name_part(value));
        }
        self.plan.metrics.add(kind, name)
    }

    /// The rule's reply for `reason`, with its outcome counter. `custom` is the value of the rule's
    /// field `field`, which by convention is `reply`.
    pub fn refusal(
        &mut self,
        reason: Reason,
        field: &str,
        custom: Option<&ReplyConfig>,
    ) -> Result<Refusal, ConfigError> {
        let mut reply = Reply::new(reason, &self.full_name());
        if let Some(custom) = custom {
            reply = reply.customised(custom).map_err(|error| error.at(field))?;
        }
        Ok(Refusal::new(reply, self.outcome(reason.name()), self.mode))
    }

    /// Numbered cells of bytes. Across reloads, the same section, rule and `layout` get the same
    /// state. So `layout` names the purpose and the record's version, like `bucket.1`: old and new
    /// code run side by side, and must not read each other's records.
    pub fn region(&mut self, layout: &str) -> Region {
        self.claim_region(&self.full_name(), layout, true)
    }

    /// One value for the whole rule. See [`Setup::region`] for `layout`.
    pub fn cell<T: Codec>(&mut self, layout: &str) -> SharedCell<T> {
        SharedCell::new(self.region(layout))
    }

    /// Like [`Setup::cell`], but common to both directions, as a rule's metrics are.
    pub fn common_cell<T: Codec>(&mut self, layout: &str) -> SharedCell<T> {
        SharedCell::new(self.claim_region(&self.full_name(), layout, false))
    }

    /// A record for each key. `max_keys` is the value of the rule's field of that name.
    pub fn table<R: Record>(&mut self, layout: &str, max_keys: u32) -> Result<Table<R>, ConfigError> {
        ensure((1..=MOST_KEYS).contains(&max_keys), "max_keys", format_args!("out of range; use 1 to {MOST_KEYS}"))?;
        let region = self.region(&format!("{layout}/{}", size_of::<R>()));
        let [evicted, rejected] =
            ["evicted", "rejected"].map(|action| self.counter("table_full", &[("action", action)]));
        Ok(Table::new(region, max_keys, evicted, rejected))
    }

    /// This rule's flag, to raise. Watchers come earlier in the order, so they are known by now.
    pub fn pressure(&mut self) -> Pressure {
        let name = self.full_name();
        let is_watched = self.mode == Mode::Enforce && self.plan.watched.contains(&name);
        Pressure(is_watched.then(|| self.pressure_cell(&name)))
    }

    /// The flag of the rule named like `circuit_breaker.checkout`, to read.
    pub fn watch_pressure(&mut self, name: &str) -> Result<Pressure, ConfigError> {
        let known: Vec<String> = PRESSURE_SECTIONS.iter().flat_map(|section| self.rule_names(section)).collect();
        if known.is_empty() {
            return Err(ConfigError::new(
                "no such rule; name a circuit_breaker or load_shed rule of this same document, which needs seawall.wasm",
            ));
        }
        if !known.iter().any(|other| other == name) {
            let known: Vec<&str> = known.iter().map(String::as_str).collect();
            return Err(ConfigError::new(ConfigError::unknown("rule", name, &known)));
        }
        self.plan.watched.insert(name.into());
        Ok(Pressure(Some(self.pressure_cell(name))))
    }

    fn rule_names(&self, section: &str) -> Vec<String> {
        self.document.rule_names(section).iter().map(|name| format!("{section}.{name}")).collect()
    }

    fn pressure_cell(&mut self, owner: &str) -> SharedCell<Instant> {
        SharedCell::new(self.claim_region(owner, "pressure.1", false))
    }

    fn claim_region(&mut self, owner: &str, layout: &str, is_per_direction: bool) -> Region {
        let region = Region::new(self.plan.regions.len(), is_per_direction);
        self.plan.regions.push(tag(&(owner, layout)));
        region
    }
}

/// The names of a list of rules, which must be plain and unique.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    pub fn take(&mut self, name: &str) -> Result<(), ConfigError> {
        let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        ensure(
            is_plain && name.len() <= LONGEST_NAME,
            "name",
            "not a usable name; use up to 100 letters, digits, dashes, dots and underscores, beginning with a letter or digit",
        )?;
        // Metrics spell a dot as an underscore.
        ensure(self.0.insert(name_part(name)), "name", "another rule in this list has this name; rename one")
    }
}
