//! Metrics are declared while a configuration loads, and defined once it has been accepted.
//!
//! A rule's metric is named `seawall.FILTER.RULE.METRIC`, then `.LABEL.VALUE` for each label.

use alloc::string::String;
use alloc::vec::Vec;

use crate::host::{Host, MetricKind};

#[derive(Clone, Copy, Debug)]
pub struct Counter(pub(crate) usize);

#[derive(Clone, Copy, Debug)]
pub struct Gauge(pub(crate) usize);

#[derive(Clone, Copy, Debug)]
pub struct Histogram(pub(crate) usize);

#[derive(Default)]
pub(crate) struct Declared(Vec<(MetricKind, String)>);

impl Declared {
    pub(crate) fn add(&mut self, kind: MetricKind, name: String) -> usize {
        let index = self.0.len();
        self.0.push((kind, name));
        index
    }

    /// The host's id for each metric. A host without metrics still gets working filters.
    pub(crate) fn define(self, host: &dyn Host) -> Vec<Option<u32>> {
        self.0.iter().map(|(kind, name)| host.define_metric(*kind, name).ok()).collect()
    }
}

/// The metrics that belong to no rule.
pub(crate) struct PluginMetrics {
    pub host_errors: Counter,
    pub contended: Counter,
    pub unverified_addresses: Counter,
    pub memory_bytes: Gauge,
}

impl PluginMetrics {
    pub(crate) fn declare(declared: &mut Declared) -> Self {
        let mut counter = |name: &str| Counter(declared.add(MetricKind::Counter, name.into()));
        Self {
            host_errors: counter("seawall.host_errors"),
            contended: counter("seawall.contended"),
            unverified_addresses: counter("seawall.unverified_addresses"),
            memory_bytes: Gauge(declared.add(MetricKind::Gauge, "seawall.memory_bytes".into())),
        }
    }
}

/// Makes a user's text one part of a dotted metric name.
pub fn name_part(text: &str) -> String {
    text.chars().map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' }).collect()
}
