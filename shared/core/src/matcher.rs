//! `match`: which requests a rule takes.

mod condition;
mod ip_set;
mod parse;
mod pattern;
mod range;

use alloc::vec;
use alloc::vec::Vec;

pub use condition::Condition;
pub use ip_set::IpSet;

use crate::{Attribute, Exchange};

/// Conditions that must all hold, cheapest attribute first.
pub type Conditions = Vec<(Attribute, Condition)>;

/// Alternatives, any of which is enough.
#[derive(Clone, Debug)]
pub struct Match(Vec<Conditions>);

/// Matches every request.
impl Default for Match {
    fn default() -> Self {
        Self(vec![Vec::new()])
    }
}

impl Match {
    pub fn matches(&self, request: &Exchange<'_>) -> bool {
        let holds =
            |(attribute, condition): &(Attribute, Condition)| condition.holds(request.attribute(attribute).as_ref());
        self.0.iter().any(|conditions| conditions.iter().all(holds))
    }

    pub fn alternatives(&self) -> &[Conditions] {
        &self.0
    }

    pub fn mentions(&self, attribute: &Attribute) -> bool {
        self.0.iter().flatten().any(|(found, _)| found == attribute)
    }

    /// Limits each alternative that names no method to `methods`, which are in upper case.
    pub fn default_to_methods(&mut self, methods: &[&str]) {
        for conditions in &mut self.0 {
            if !conditions.iter().any(|(attribute, _)| *attribute == Attribute::Method) {
                let methods = methods.iter().map(|method| method.as_bytes().into()).collect();
                conditions.push((Attribute::Method, Condition::OneOf(methods)));
            }
        }
    }
}
