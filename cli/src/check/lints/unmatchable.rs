//! Rules that contradict themselves, and rules whose every request an earlier rule takes.
//! Each test here may miss a case, but never claims one that is not so.

use seawall_core::matcher::{Condition, Conditions};
use seawall_core::{Attribute, Mode, Value, path};

use super::{Context, Warnings};
use crate::plugins::{RuleText, sections};

pub fn check(context: &Context<'_>) -> Warnings {
    let mut warnings = Warnings::new();
    for section in sections() {
        let mut earlier: Vec<&RuleText> = Vec::new();
        for rule in context.plugin.rules_of(section) {
            if let Some(cause) = cause(rule, &earlier) {
                warnings.push((rule.fields.at, format!("{} can never match: {cause}", rule.full_name())));
            }
            if ends_the_search(rule) {
                earlier.push(rule);
            }
        }
    }
    warnings
}

fn ends_the_search(rule: &RuleText) -> bool {
    let takes_all_it_matches = match rule.section {
        "rate_limit" => false,
        // Any further field, such as `percent`, lets some requests pass on.
        "canary" => {
            rule.fields.entries().iter().all(|(key, _)| matches!(key.text(), Some("name" | "mode" | "match" | "lane")))
        }
        _ => true,
    };
    takes_all_it_matches && rule.mode == Mode::Enforce
}

fn cause(rule: &RuleText, earlier: &[&RuleText]) -> Option<String> {
    let mut cause = None;
    for wanted in rule.matcher.alternatives() {
        if let Some((attribute, _)) = wanted.iter().find(|(attribute, condition)| is_impossible(attribute, condition)) {
            cause.get_or_insert(format!("no value meets its condition on `{attribute}`; correct that"));
        } else {
            let taker =
                earlier.iter().find(|other| other.matcher.alternatives().iter().any(|wider| covers(wider, wanted)))?;
            cause = Some(format!("the earlier rule `{}` takes its requests; move it above that one", taker.name));
        }
    }
    cause
}

fn covers(wider: &Conditions, narrower: &Conditions) -> bool {
    wider.iter().all(|(attribute, needed)| {
        matches!(needed, Condition::UnderPath(prefixes) if prefixes.iter().any(|prefix| prefix.is_empty()))
            || narrower.iter().any(|(other, given)| other == attribute && implies(attribute, given, needed))
    })
}

fn is_impossible(attribute: &Attribute, condition: &Condition) -> bool {
    let excludes = |one: &Condition, other: &Condition| match other {
        Condition::Not(inner) => implies(attribute, one, inner),
        Condition::Present(false) => !one.holds(None),
        _ => false,
    };
    match condition {
        Condition::OneOf(values) => values.is_empty(),
        Condition::Prefix(prefixes) | Condition::UnderPath(prefixes) => prefixes.is_empty(),
        Condition::Pattern(patterns) => patterns.is_empty(),
        Condition::InNetworks(networks) => networks.networks().next().is_none(),
        Condition::All(parts) => {
            parts.iter().any(|one| is_impossible(attribute, one) || parts.iter().any(|other| excludes(one, other)))
        }
        _ => false,
    }
}

/// Whether `needed` holds whenever `given` does.
fn implies(attribute: &Attribute, given: &Condition, needed: &Condition) -> bool {
    use Condition::{All, InNetworks, Not, OneOf, Pattern, Prefix, Present, UnderPath};
    match (given, needed) {
        (_, All(parts)) => parts.iter().all(|part| implies(attribute, given, part)),
        (_, Present(true)) => !given.holds(None),
        (All(parts), _) => parts.iter().any(|part| implies(attribute, part, needed)),
        (Present(false), _) => needed.holds(None),
        (Not(given), Not(needed)) => implies(attribute, needed, given),
        // A claim can be a list, which may hold the excluded value beside the given one.
        (OneOf(_), Not(_)) if matches!(attribute, Attribute::Claim(_)) => false,
        (OneOf(values), _) => values.iter().all(|value| needed.holds(Some(&Value::Text((**value).into())))),
        (UnderPath(given), UnderPath(wide)) => {
            given.iter().all(|one| wide.iter().any(|other| path::is_under(one, other)))
        }
        (Prefix(given), Prefix(wide)) => given.iter().all(|one| wide.iter().any(|other| one.starts_with(other))),
        (Pattern(given), Pattern(wide)) => {
            given.iter().all(|one| wide.iter().any(|other| one.source() == other.source()))
        }
        (InNetworks(given), InNetworks(wide)) => given.networks().all(|network| wide.covers(network)),
        _ => false,
    }
}
