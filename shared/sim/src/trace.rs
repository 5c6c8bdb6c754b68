//! Keeps the steps of the filters' decisions.

use seawall_core::trace::Trace;
use seawall_core::{Instant, Key};

use crate::Proxy;

/// A [`Trace`] that outlives its request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Traced {
    Matched { section: Option<&'static str>, rule: String },
    Key { key: Key, value: Option<String> },
    Lane(String),
    Deadline(Instant),
}

impl From<Trace<'_>> for Traced {
    fn from(step: Trace<'_>) -> Self {
        match step {
            Trace::Matched { section, rule } => Self::Matched { section, rule: rule.into() },
            Trace::Key { key, value } => Self::Key { key: key.clone(), value: value.map(ToString::to_string) },
            Trace::Lane(lane) => Self::Lane(String::from_utf8_lossy(lane).into()),
            Trace::Deadline(at) => Self::Deadline(at),
        }
    }
}

impl Proxy {
    pub fn start_trace(&self) {
        self.0.borrow_mut().trace = Some(Vec::new());
    }

    /// Ends the trace, and gives its steps in order.
    pub fn take_trace(&self) -> Vec<Traced> {
        self.0.borrow_mut().trace.take().unwrap_or_default()
    }
}
