//! Lanes and their metrics.

use alloc::collections::BTreeMap;
use alloc::rc::Rc;

use seawall_core::{Counter, Histogram, Setup};

use crate::config::LaneName;

/// Stands in metrics for all inherited lanes that the configuration does not name, so that callers
/// cannot create metrics. No lane's own name begins with an underscore.
const UNLISTED: &str = "_other";

#[derive(Clone)]
pub struct Lane {
    pub name: Rc<[u8]>,
    pub requests: Counter,
    pub responses: Option<ResponseMetrics>,
}

#[derive(Clone, Copy)]
pub struct ResponseMetrics {
    pub errors: Counter,
    pub latency: Histogram,
}

pub struct Lanes {
    pub default: Lane,
    named: BTreeMap<Rc<[u8]>, Lane>,
    unlisted: Lane,
}

impl Lanes {
    pub fn new<'a>(
        default: &'a LaneName,
        others: impl Iterator<Item = &'a LaneName>,
        has_response_metrics: bool,
        setup: &mut Setup<'_>,
    ) -> Self {
        let mut declare = |name: &str| {
            let label = [("lane", name)];
            let responses = has_response_metrics.then(|| ResponseMetrics {
                errors: setup.counter("lane_errors", &label),
                latency: setup.histogram("lane_latency_ms", &label),
            });
            Lane { name: name.as_bytes().into(), requests: setup.counter("lane_requests", &label), responses }
        };
        let (default, unlisted) = (declare(&default.0), declare(UNLISTED));
        let mut named = BTreeMap::from([(Rc::clone(&default.name), default.clone())]);
        for LaneName(name) in others {
            named.entry(name.as_bytes().into()).or_insert_with(|| declare(name));
        }
        Self { default, named, unlisted }
    }

    pub fn get(&self, name: &[u8]) -> Lane {
        self.named.get(name).cloned().unwrap_or_else(|| Lane { name: name.into(), ..self.unlisted.clone() })
    }

    pub fn is_default(&self, lane: &Lane) -> bool {
        lane.name == self.default.name
    }
}
