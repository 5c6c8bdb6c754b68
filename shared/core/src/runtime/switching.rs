//! Replaces the engine when the switches change, and reports what is in force.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec;
use alloc::vec::Vec;

use log::Level;

use super::{NewHost, Runtime};
use crate::config::Node;
use crate::engine::Engine;
use crate::host::MetricKind;
use crate::metrics::name_part;
use crate::state::tag;
use crate::switches::{Switched, Target, Watcher, apply};
use crate::{ConfigError, Env, Filter, Kind};

/// Long-lived streams keep replaced engines in memory. Past this many, the oldest lets its streams go.
const MOST_REPLACED: usize = 8;

const INVALID_GAUGE: &str = "seawall.switches_invalid";

pub(super) struct Switching {
    /// Runs the watcher, and sees no requests.
    pub control: Engine,
    kinds: &'static [Kind],
    document: Node,
    new_host: NewHost,
    in_force: Vec<(Target, Option<String>)>,
}

impl Switching {
    pub(super) fn new(kinds: &'static [Kind], document: &Node, new_host: NewHost) -> Result<Self, ConfigError> {
        let fleet = document.field(Watcher::SECTION).cloned().unwrap_or(Node::Null);
        let fleet = Node::Map(vec![(Watcher::SECTION.into(), fleet)]);
        let control = Engine::load(&[Kind::of::<Watcher>()], &fleet, new_host())?.accept();
        Ok(Self { control, kinds, document: document.clone(), new_host, in_force: Vec::new() })
    }
}

impl Runtime {
    pub(super) fn follow_switches(&mut self) {
        let Some(switching) = &mut self.switching else { return };
        let Some(switches) = switching.control.with_env(|env| env.plugin.new_switches.take()) else { return };
        let load = |document: &Node| Engine::load(switching.kinds, document, (switching.new_host)());
        let switched = apply(&switching.document, &switches, load);
        switching.control.with_env(|env| report(env, &switching.in_force, &switched));
        if let Some(loaded) = switched.loaded.filter(|_| switched.in_force != switching.in_force) {
            let mut engine = loaded.accept();
            engine.start();
            self.replaced.push(core::mem::replace(&mut self.current, engine));
            switching.in_force = switched.in_force;
        }
    }

    pub(super) fn retire_oldest(&mut self) {
        if self.replaced.len() > MOST_REPLACED {
            self.replaced.iter_mut().take(1).for_each(Engine::release_streams);
        }
    }
}

fn report<T>(env: &Env<'_>, before: &[(Target, Option<String>)], now: &Switched<T>) {
    let set = |name: &str, value: usize| {
        let id = env.checked(env.host().define_metric(MetricKind::Gauge, name));
        id.and_then(|id| env.checked(env.host().record_metric(id, value as u64)));
    };
    for (target, _) in before.iter().chain(&now.in_force) {
        set(&gauge_name(target), now.in_force.iter().filter(|(other, _)| other == target).count());
    }
    set(INVALID_GAUGE, now.invalid.len());

    let describe = |(target, value): &(Target, Option<String>)| match value {
        Some(value) => format!("{target}={value}").escape_debug().to_string(),
        None => target.to_string(),
    };
    let in_force: Vec<String> = now.in_force.iter().map(describe).collect();
    if env.plugin.space.is_first_to_see(env, b"switches", tag(&(&in_force, &now.invalid))) {
        let list = if in_force.is_empty() { "none".into() } else { in_force.join(", ") };
        env.log(Level::Warn, format_args!("switches in force: {list}"));
        for (name, problem) in &now.invalid {
            env.log(Level::Error, format_args!("switch {name} is ignored: {}", problem.replace(char::is_control, " ")));
        }
    }
}

/// Only valid switches get here, so the names are bounded by the document.
fn gauge_name(target: &Target) -> String {
    match target {
        Target::Plan(name) => format!("seawall.plans.{}.switched", name_part(name)),
        Target::Field { section, rule, field } => {
            format!("seawall.{section}.{}.switched.field.{field}", name_part(rule))
        }
    }
}
