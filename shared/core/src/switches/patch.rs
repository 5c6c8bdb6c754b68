//! Applies switches to a document.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::{Switch, Target};
use crate::ConfigError;
use crate::config::{Node, SECTIONS, Step, read};

/// By plan, then by `SECTION.RULE`, then by field.
pub type Plans = BTreeMap<String, BTreeMap<String, BTreeMap<String, Node>>>;

/// (section, switched field, field that would overrule it). The last is left out while the switch is
/// on, so that `percent=0` stops a release whatever its schedule says.
const SUSPENDED: [(&str, &str, &str); 1] = [("canary", "percent", "schedule")];

/// A field to set, in the rule at `index`.
struct Edit {
    section: String,
    index: usize,
    field: String,
    value: Node,
}

/// What a set of switches came to.
pub struct Switched<T> {
    /// `None` only if the document does not load even without switches.
    pub loaded: Option<T>,
    pub in_force: Vec<(Target, Option<String>)>,
    /// The name of each switch that was left out, and why.
    pub invalid: Vec<(String, String)>,
}

/// Loads `document` with as many of `switches` as are valid. Plans apply first, so that a single
/// switch wins over a plan. A switch for a section that the document lacks is another module's.
pub fn apply<T>(document: &Node, switches: &[Switch], load: impl Fn(&Node) -> Result<T, ConfigError>) -> Switched<T> {
    let plans: Plans = document.field("plans").and_then(|plans| read(plans).ok()).unwrap_or_default();
    let (mut accepted, mut invalid) = (Vec::new(), Vec::new());
    for switch in switches {
        match resolve(document, &plans, switch) {
            Ok(resolved) => accepted.extend(resolved),
            Err(problem) => invalid.push((switch.name.clone(), problem)),
        }
    }
    accepted.sort_by_key(|(target, ..)| !matches!(target, Target::Plan(_)));
    let load_without = |left_out: &[usize]| {
        let kept = accepted.iter().enumerate().filter(|(index, _)| !left_out.contains(index));
        load(&edited(document, kept.flat_map(|(_, (.., edits))| edits)))
    };
    let mut left_out = Vec::new();
    let mut loaded = loop {
        let error = match load_without(&left_out) {
            Ok(loaded) => break Some(loaded),
            Err(error) => error,
        };
        let blame = |(.., edits): &Resolved| edits.iter().map(|edit| edit.nearness_to(&error)).max();
        let kept = accepted.iter().enumerate().filter(|(index, _)| !left_out.contains(index));
        let Some((suspect, _)) = kept.max_by_key(|(_, switch)| blame(switch)) else { break None };
        left_out.push(suspect);
    };
    // An error may name a field that no switch set, and so get a sound switch of that rule left out first.
    for suspect in left_out.clone() {
        let others: Vec<usize> = left_out.iter().copied().filter(|index| *index != suspect).collect();
        match load_without(&others) {
            Ok(with_it) => (loaded, left_out) = (Some(with_it), others),
            Err(error) => {
                invalid.extend(accepted.get(suspect).map(|(target, ..)| (target.to_string(), error.to_string())))
            }
        }
    }
    let kept = accepted.into_iter().enumerate().filter(|(index, _)| !left_out.contains(index));
    let in_force = kept.map(|(_, (target, value, _))| (target, value)).collect();
    Switched { loaded, in_force, invalid }
}

/// Tries each plan now, so that none turns out to be broken on the day that it is needed.
pub(crate) fn check_plans(
    document: &Node,
    plans: &Plans,
    check: impl Fn(&Node) -> Result<(), ConfigError>,
) -> Result<(), ConfigError> {
    for (name, plan) in plans {
        let check_edited = |edits: Vec<Edit>| {
            check(&edited(document, &edits))
                .map_err(|error| ConfigError::new(format_args!("with this plan on, {error}")))
        };
        plan_edits(document, plan).and_then(check_edited).map_err(|error| error.at(name).at("plans"))?;
    }
    Ok(())
}

type Resolved = (Target, Option<String>, Vec<Edit>);

fn resolve(document: &Node, plans: &Plans, switch: &Switch) -> Result<Option<Resolved>, String> {
    let (value, target): (_, Target) = (switch.value.clone()?, switch.name.parse()?);
    let edits = match (&target, &value) {
        (Target::Plan(name), _) => {
            let known: Vec<&str> = plans.keys().map(String::as_str).collect();
            let plan = plans.get(name).ok_or_else(|| ConfigError::unknown("plan", name, &known))?;
            plan_edits(document, plan).map_err(|error| error.to_string())?
        }
        (Target::Field { section, .. }, _)
            if SECTIONS.contains(&section.as_str()) && document.field(section).is_none() =>
        {
            return Ok(None);
        }
        (_, Some(value)) => alloc::vec![Edit::new(document, &target, Node::Text(value.clone()))?],
        (_, None) => return Err("has no value; set it again with one".into()),
    };
    Ok(Some((target, value, edits)))
}

fn plan_edits(document: &Node, plan: &BTreeMap<String, BTreeMap<String, Node>>) -> Result<Vec<Edit>, ConfigError> {
    let fields = plan.iter().flat_map(|(rule, fields)| fields.iter().map(move |(field, value)| (rule, field, value)));
    let edit = |(rule, field, value): (&String, &String, &Node)| {
        let edit = format!("{rule}.{field}").parse().and_then(|target| Edit::new(document, &target, value.clone()));
        edit.map_err(|problem| ConfigError::new(problem).at(field).at(rule))
    };
    fields.map(edit).collect()
}

impl Edit {
    fn new(document: &Node, target: &Target, value: Node) -> Result<Self, String> {
        let Target::Field { section, rule, field } = target else {
            return Err("a plan cannot turn on another; list its rules".into());
        };
        let names = document.rule_names(section);
        let index = names.iter().position(|name| name == rule).ok_or_else(|| {
            let all = |section: &&str| {
                document.rule_names(section).into_iter().map(|name| format!("{section}.{name}")).collect::<Vec<_>>()
            };
            let known: Vec<String> = SECTIONS.iter().flat_map(all).collect();
            ConfigError::unknown(
                "rule",
                &format!("{section}.{rule}"),
                &known.iter().map(String::as_str).collect::<Vec<_>>(),
            )
        })?;
        Ok(Self { section: section.clone(), index, field: field.clone(), value })
    }

    fn path(&self) -> [Step; 4] {
        let field = |name: &str| Step::Field(name.into());
        [field(&self.section), field("rules"), Step::Item(self.index), field(&self.field)]
    }

    fn replaces(&self, field: &str) -> bool {
        field == self.field || SUSPENDED.contains(&(&self.section, &self.field, field))
    }

    /// How many leading steps this edit's path shares with the error's.
    fn nearness_to(&self, error: &ConfigError) -> usize {
        self.path().iter().zip(error.path()).take_while(|(own, other)| own == other).count()
    }
}

fn edited<'a>(document: &Node, edits: impl IntoIterator<Item = &'a Edit>) -> Node {
    let mut document = document.clone();
    for edit in edits {
        let [rule_path @ .., _] = edit.path();
        if let Some(Node::Map(fields)) = rule_path.iter().try_fold(&mut document, |node, step| node.child_mut(step)) {
            fields.retain(|(name, _)| !edit.replaces(name));
            fields.push((edit.field.clone(), edit.value.clone()));
        }
    }
    document
}
