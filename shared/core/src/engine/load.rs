//! From a document to a running engine.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;

use super::timers::Timers;
use super::{Engine, Nudge};
use crate::config::{Node, Settings};
use crate::env::Plugin;
use crate::host::{Host, HostError, Property};
use crate::metrics::{Declared, PluginMetrics};
use crate::setup::Plan;
use crate::state::Space;
use crate::{ConfigError, Feature, Hooks, Instant, Kind, Setup};

/// The last section in the order of filters: no Seawall module follows one that has it.
const LAST_SECTION: &str = "load_shed";

const REMOVE_SECTION: &str = "remove the section";

/// An engine that has passed every check, and has not yet touched the host.
pub(crate) struct Loaded {
    engine: Engine,
    metrics: Declared,
}

impl Loaded {
    pub(crate) fn settings(&self) -> &Settings {
        &self.engine.plugin.settings
    }

    pub(crate) fn accept(mut self) -> Engine {
        self.engine.plugin.metric_ids = self.metrics.define(&*self.engine.plugin.host);
        self.engine
    }
}

impl Engine {
    pub(crate) fn load(kinds: &[Kind], document: &Node, host: Box<dyn Host>) -> Result<Loaded, ConfigError> {
        Self::build(kinds, document, host).map_err(|error| error.with_value_from(document))
    }

    fn build(kinds: &[Kind], document: &Node, host: Box<dyn Host>) -> Result<Loaded, ConfigError> {
        let sections: Vec<&str> = kinds.iter().map(|kind| kind.section).collect();
        let settings = Settings::from_document(document, &sections)?;
        let mut plan = Plan::default();
        plan.lacking = host.lacking();
        if document.field("fleet").is_some() {
            plan.lacking.require(Feature::Grpc, REMOVE_SECTION).map_err(|error| error.at("fleet"))?;
        }
        let metrics = PluginMetrics::declare(&mut plan.metrics);
        let mut stages = Vec::new();
        for kind in kinds {
            let Some(section) = document.field(kind.section) else { continue };
            let mut setup = Setup::new(&mut plan, document, &settings, kind.section);
            let stage = (kind.build)(section, &mut setup).map_err(|error| error.at(kind.section))?;
            check_host(&*host, kind, &plan)
                .and_then(|()| plan.lacking.check_attributes(section, document))
                .map_err(|error| error.at(kind.section))?;
            stages.push(stage);
        }

        let name = match host.property(Property::PluginName) {
            // Going on without the name would mix this plugin's state with others'.
            Err(HostError::Failed) => {
                return Err(ConfigError::new("the host failed to give the plugin's name; load it again"));
            }
            name => name.ok().flatten().unwrap_or_default(),
        };
        let mut seed = [0; 8];
        let _ = host.fill_random(&mut seed);
        let plugin = Plugin {
            settings,
            space: Space::new(&name, plan.regions),
            metrics,
            metric_ids: Vec::new(),
            may_be_followed: document.field(LAST_SECTION).is_none(),
            random_seed: Cell::new(u64::from_le_bytes(seed)),
            clock: Cell::new((Instant::BOOT, false)),
            woken: Cell::default(),
            filter_timers: Cell::default(),
            callers: Cell::default(),
            memos: Cell::default(),
            new_switches: Cell::default(),
            reads_many_headers: Default::default(),
            has_seen_unverified_address: Cell::new(false),
            has_failed_to_read: Cell::new(false),
            host,
        };
        let (streams, free_slots) = Default::default();
        let engine = Self { plugin, stages, streams, free_slots, timers: Timers::default(), nudge: Nudge::None };
        Ok(Loaded { engine, metrics: plan.metrics })
    }
}

fn check_host(host: &dyn Host, kind: &Kind, plan: &Plan) -> Result<(), ConfigError> {
    // A filter reads a response's body only to replace it, or to send it in place of another.
    if kind.hooks.has(Hooks::RESPONSE_BODY) {
        plan.lacking.require(Feature::ReplacingResponses, REMOVE_SECTION)?;
    }
    if plan.regions.is_empty() { Ok(()) } else { require_shared_state(host) }
}

fn require_shared_state(host: &dyn Host) -> Result<(), ConfigError> {
    let lacking = match (host.get_shared(b"seawall").err(), host.now().err()) {
        (Some(HostError::Unsupported), _) => "shared data",
        (_, Some(HostError::Unsupported)) => "a steady clock",
        _ => return Ok(()),
    };
    Err(ConfigError::new(format_args!("needs {lacking}, which this host lacks; {REMOVE_SECTION}, or use another host")))
}
