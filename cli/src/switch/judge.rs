//! What the proxies make of a set of switches, as far as can be told.

use std::collections::BTreeMap;

use seawall_core::ConfigError;
use seawall_core::config::{Node, SECTIONS};
use seawall_core::switches::{Switch, Target, apply};

use crate::plugins::Plugin;

/// For each switch that the proxies would ignore, why. Without `plugins`, only the form is judged.
pub fn problems(switches: &[Switch], plugins: &[&Plugin]) -> BTreeMap<String, String> {
    let results: Vec<_> = plugins.iter().map(|plugin| try_on(plugin, switches)).collect();
    let problem = |switch: &Switch| {
        if let Err(problem) = check_form(switch) {
            return Some(problem);
        }
        // Separate modules share a prefix, and each takes the switches that are its own.
        if plugins.is_empty() || results.iter().any(|(in_force, _)| in_force.contains(&switch.name)) {
            return None;
        }
        let given = results.iter().find_map(|(_, invalid)| invalid.get(&switch.name).cloned());
        given.or(Some("the configuration has no such section; correct the name".into()))
    };
    switches.iter().filter_map(|switch| Some((switch.name.clone(), problem(switch)?))).collect()
}

fn check_form(switch: &Switch) -> Result<(), String> {
    match (switch.name.parse()?, switch.value.as_ref()?) {
        (Target::Field { section, .. }, _) if !SECTIONS.contains(&section.as_str()) => {
            Err(ConfigError::unknown("section", &section, &SECTIONS))
        }
        (Target::Field { .. }, None) => Err("has no value; give one after the name".into()),
        _ => Ok(()),
    }
}

/// The names in force, and the problems of the others.
fn try_on(plugin: &Plugin, switches: &[Switch]) -> (Vec<String>, BTreeMap<String, String>) {
    let switched = apply(&plugin.node(), switches, |edited| {
        // A proxy tries its plans when it starts, and not again under each set of switches.
        let mut edited = edited.clone();
        if let Node::Map(fields) = &mut edited {
            fields.retain(|(name, _)| name != "plans");
        }
        plugin.run(&edited)
    });
    (switched.in_force.iter().map(|(target, _)| target.to_string()).collect(), switched.invalid.into_iter().collect())
}
