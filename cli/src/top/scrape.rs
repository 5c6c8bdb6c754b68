//! Reads one Envoy's stats.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use serde::Deserialize;
use ureq::Agent;

use crate::http::{self, Endpoint};

const WANTED: &str = r"^wasmcustom\.seawall\.|^http\..*\.downstream_rq_([1-5]xx|time)$";

/// An Envoy's stats at one moment, named without `wasmcustom.`.
pub struct Sample {
    pub at: Instant,
    pub values: BTreeMap<String, u64>,
    /// The values that are levels. The others are counters.
    pub gauges: BTreeSet<String>,
    /// What each histogram took in between Envoy's last two stats flushes.
    pub histograms: BTreeMap<String, Vec<Bucket>>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Bucket {
    pub lower_bound: f64,
    pub width: f64,
    pub count: u64,
}

#[derive(Deserialize)]
struct Page {
    stats: Vec<Stat>,
}

#[derive(Deserialize)]
struct Stat {
    name: Option<String>,
    value: Option<serde_json::Value>,
    histograms: Option<Histograms>,
}

#[derive(Deserialize)]
struct Histograms {
    details: Vec<Histogram>,
}

#[derive(Deserialize)]
struct Histogram {
    name: String,
    intervals: Vec<Bucket>,
}

impl Sample {
    pub fn take(agent: &Agent, admin: &Endpoint) -> Result<Self, String> {
        let page = |kind| {
            let query = [("format", "json"), ("histogram_buckets", "detailed"), ("type", kind), ("filter", WANTED)];
            let sent = agent.get(format!("{}/stats", admin.url)).query_pairs(query).call();
            let at = Instant::now();
            match http::finish(sent)? {
                (200, page) => Self::parse(&page, at),
                (status, _) => Err(format!("/stats gave {status}; give the admin port")),
            }
        };
        // A page does not say which of its values are gauges.
        let gauges = page("Gauges")?.values.into_keys().collect();
        Ok(Self { gauges, ..page("All")? })
    }

    fn parse(page: &[u8], at: Instant) -> Result<Self, String> {
        let page: Page = serde_json::from_slice(page).map_err(|_| "not Envoy's stats; give the admin port")?;
        let mut sample = Self { at, values: BTreeMap::new(), gauges: BTreeSet::new(), histograms: BTreeMap::new() };
        let short = |name: String| name.trim_start_matches("wasmcustom.").to_owned();
        for Stat { name, value, histograms } in page.stats {
            sample.values.extend(name.map(short).zip(value.and_then(|value| value.as_u64())));
            let details = histograms.into_iter().flat_map(|histograms| histograms.details);
            sample.histograms.extend(details.map(|histogram| (short(histogram.name), histogram.intervals)));
        }
        Ok(sample)
    }
}
