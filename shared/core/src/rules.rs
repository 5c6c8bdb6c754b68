//! Rules: what every filter's section is a list of.

mod index;
mod parse;

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

use serde::Deserialize;
use smallvec::SmallVec;

use self::index::Index;
use crate::trace::Trace;
use crate::{Exchange, Match};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Enforce,
    /// Decide and count, but change nothing.
    Shadow,
    Disabled,
}

/// A rule's place in its section.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleId(pub usize);

/// The fields that every rule has, around a filter's own: first its configuration, and after
/// [`Setup::rules`](crate::Setup::rules) whatever the filter built from that.
#[derive(Clone, Debug)]
pub struct Rule<T> {
    pub id: RuleId,
    pub name: String,
    pub mode: Mode,
    pub matcher: Match,
    pub body: T,
}

impl<T> Rule<T> {
    pub fn is_enforced(&self) -> bool {
        self.mode == Mode::Enforce
    }
}

impl<T> Deref for Rule<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.body
    }
}

impl<T> DerefMut for Rule<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.body
    }
}

/// A section's rules, indexed so that a request is tested only against those that might take it.
pub struct Rules<T> {
    rules: Vec<Rule<T>>,
    index: Index,
    /// `None` for rules inside another rule.
    pub(crate) section: Option<&'static str>,
}

impl<T> Rules<T> {
    /// Each rule's `id` is its place in `rules`. A section's own come from [`Setup::rules`](crate::Setup::rules).
    pub fn new(rules: Vec<Rule<T>>) -> Self {
        let active = rules.iter().filter(|rule| rule.mode != Mode::Disabled);
        let index = Index::new(&active.map(|rule| (rule.id, &rule.matcher)).collect::<Vec<_>>());
        Self { rules, index, section: None }
    }

    /// Every rule that matches and is not disabled, in order, tested as the iterator advances.
    pub fn matching<'r>(&'r self, request: &Exchange<'_>) -> impl Iterator<Item = &'r Rule<T>> {
        let candidates = self.index.candidates(request).into_iter().filter_map(|id| self.get(id));
        candidates.filter(move |rule| rule.matcher.matches(request)).inspect(move |rule| {
            request.host().trace(Trace::Matched { section: self.section, rule: &rule.name });
        })
    }

    /// For sections where the first match wins: the first enforced rule that matches, preceded by
    /// the shadow rules that match before it.
    pub fn applicable(&self, request: &Exchange<'_>) -> SmallVec<[RuleId; 2]> {
        let mut found = SmallVec::new();
        for rule in self.matching(request) {
            found.push(rule.id);
            if rule.is_enforced() {
                break;
            }
        }
        found
    }

    pub fn get(&self, id: RuleId) -> Option<&Rule<T>> {
        self.rules.get(id.0)
    }

    pub fn get_mut(&mut self, id: RuleId) -> Option<&mut Rule<T>> {
        self.rules.get_mut(id.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Rule<T>> {
        self.rules.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Rule<T>> {
        self.rules.iter_mut()
    }
}
