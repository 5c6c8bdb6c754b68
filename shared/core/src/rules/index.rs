use alloc::boxed::Box;
use alloc::vec::Vec;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::RuleId;
use crate::matcher::Conditions;
use crate::{Attribute, Exchange, Match};

/// Testing this many rules one by one is cheaper than hashing, and reads no needless attribute.
const FEW_RULES: usize = 8;

/// Files each rule under the rarest value that it insists on.
#[derive(Default)]
pub(super) struct Index {
    shelves: Vec<Shelf>,
    unfiled: Vec<RuleId>,
}

struct Shelf {
    attribute: Attribute,
    rules: HashMap<Box<[u8]>, Vec<RuleId>>,
    /// Bounds the work that a very long path can cause.
    longest: usize,
}

fn anchors(conditions: &Conditions) -> impl Iterator<Item = (&Attribute, Vec<&[u8]>)> {
    conditions.iter().filter_map(|(attribute, condition)| Some((attribute, condition.anchors()?)))
}

impl Index {
    pub(super) fn new(rules: &[(RuleId, &Match)]) -> Self {
        let mut index = Self::default();
        if rules.len() <= FEW_RULES {
            index.unfiled.extend(rules.iter().map(|(id, _)| id));
            return index;
        }
        let alternatives =
            || rules.iter().flat_map(|(id, matcher)| matcher.alternatives().iter().map(|one| (*id, one)));
        let mut demand: HashMap<(&Attribute, &[u8]), usize> = HashMap::new();
        for (attribute, values) in alternatives().flat_map(|(_, conditions)| anchors(conditions)) {
            for value in values {
                let count = demand.entry((attribute, value)).or_default();
                *count = count.saturating_add(1);
            }
        }
        for (id, conditions) in alternatives() {
            let crowding = |(attribute, values): &(&Attribute, Vec<&[u8]>)| {
                values.iter().filter_map(|value| demand.get(&(*attribute, *value)).copied()).max()
            };
            match anchors(conditions).min_by_key(crowding) {
                Some((attribute, values)) => index.file(id, attribute, &values),
                None => index.unfiled.push(id),
            }
        }
        index.unfiled.dedup();
        index
    }

    fn file(&mut self, id: RuleId, attribute: &Attribute, values: &[&[u8]]) {
        if !self.shelves.iter().any(|shelf| shelf.attribute == *attribute) {
            self.shelves.push(Shelf { attribute: attribute.clone(), rules: HashMap::new(), longest: 0 });
        }
        let Some(shelf) = self.shelves.iter_mut().find(|shelf| shelf.attribute == *attribute) else { return };
        for &value in values {
            shelf.longest = shelf.longest.max(value.len());
            shelf.rules.entry(value.into()).or_default().push(id);
        }
    }

    /// In order, a superset of the rules that match.
    pub(super) fn candidates(&self, request: &Exchange<'_>) -> SmallVec<[RuleId; FEW_RULES]> {
        let mut found = SmallVec::from_slice(&self.unfiled);
        for shelf in &self.shelves {
            let Some(value) = request.attribute(&shelf.attribute) else { continue };
            value.any(|text| {
                let mut look_up = |key: &[u8]| found.extend_from_slice(shelf.rules.get(key).map_or(&[], Vec::as_slice));
                look_up(text);
                if shelf.attribute == Attribute::Path {
                    let slashes = (0..=shelf.longest).zip(text).filter(|(_, byte)| **byte == b'/');
                    slashes.filter_map(|(end, _)| text.get(..end)).for_each(look_up);
                }
                false
            });
        }
        if found.len() > self.unfiled.len() {
            found.sort_unstable();
            found.dedup();
        }
        found
    }
}
