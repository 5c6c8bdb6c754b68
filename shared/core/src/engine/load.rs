//! From a document to a running engine.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::cell::Cell;

use super::Engine;
use super::timers::Timers;
use crate::config::{Node, Settings};
use crate::env::Plugin;
use crate::host::{Host, HostError, Property};
use crate::metrics::PluginMetrics;
use crate::setup::Plan;
use crate::state::Space;
use crate::{ConfigError, Instant, Kind, Setup};

/// The last section in the order of filters: no Seawall module follows one that has it.
const LAST_SECTION: &str = "load_shed";

impl Engine {
    /// Builds those of `kinds` that `document` has a section for. It writes no shared data, because
    /// a host also does this in a VM that it then throws away without notice.
    pub fn new(kinds: &[Kind], document: &Node, host: Box<dyn Host>) -> Result<Self, ConfigError> {
        Self::build(kinds, document, host).map_err(|error| error.with_value_from(document))
    }

    fn build(kinds: &[Kind], document: &Node, host: Box<dyn Host>) -> Result<Self, ConfigError> {
        let sections: Vec<&str> = kinds.iter().map(|kind| kind.section).collect();
        let settings = Settings::from_document(document, &sections)?;
        let mut plan = Plan::default();
        let metrics = PluginMetrics::declare(&mut plan.metrics);
        let mut stages = Vec::new();
        for kind in kinds {
            let Some(section) = document.field(kind.section) else { continue };
            let mut setup = Setup::new(&mut plan, document, &settings, kind.section);
            let stage = (kind.build)(section, &mut setup).map_err(|error| error.at(kind.section))?;
            if !plan.regions.is_empty() {
                require_shared_state(&*host).map_err(|error| error.at(kind.section))?;
            }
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
            metric_ids: plan.metrics.define(&*host),
            may_be_followed: document.field(LAST_SECTION).is_none(),
            random_seed: Cell::new(u64::from_le_bytes(seed)),
            clock: Cell::new((Instant::BOOT, false)),
            woken: Cell::default(),
            reads_many_headers: Default::default(),
            has_seen_unverified_address: Cell::new(false),
            host,
        };
        let mut engine = Self {
            plugin,
            stages,
            streams: Vec::new(),
            free_slots: Vec::new(),
            timers: Timers::default(),
            is_nudged: false,
            has_started: false,
        };
        // Only a VM that will serve lives to see a tick, so that is when it joins the shared state.
        if engine.plugin.space.is_needed() {
            engine.tick_by(Instant::ZERO);
        }
        Ok(engine)
    }
}

fn require_shared_state(host: &dyn Host) -> Result<(), ConfigError> {
    let lacking = match (host.get_shared(b"seawall").err(), host.now().err()) {
        (Some(HostError::Unsupported), _) => "shared data",
        (_, Some(HostError::Unsupported)) => "a steady clock",
        _ => return Ok(()),
    };
    Err(ConfigError::new(format_args!(
        "needs {lacking}, which this host lacks; remove the section or use another host"
    )))
}
