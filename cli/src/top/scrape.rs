//! Reads one Envoy's stats.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::Deserialize;
use ureq::Agent;
use ureq::http::Uri;

const TIMEOUT: Duration = Duration::from_secs(3);
const LARGEST_PAGE: u64 = 64 << 20;
const WANTED: &str = r"^wasmcustom\.seawall\.|^http\..*\.downstream_rq_([1-5]xx|time)$";

#[derive(Clone)]
pub struct Admin {
    pub name: String,
    stats_url: String,
    agent: Agent,
}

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

impl Admin {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let url = if text.contains("://") { text.into() } else { format!("http://{text}") };
        let url: Uri = url.parse().map_err(|_| "not a URL; write it like localhost:9901")?;
        let (Some("http"), Some(authority)) = (url.scheme_str(), url.authority()) else {
            return Err("only plain http is spoken; forward the admin port to this machine");
        };
        let base = url.path().trim_end_matches('/').trim_end_matches("/stats");
        // An admin port is private: it is not reached through $http_proxy, nor does it redirect.
        let agent = Agent::config_builder().timeout_global(Some(TIMEOUT)).proxy(None).max_redirects(0).build().into();
        let name = format!("{}{base}", authority.as_str().rsplit('@').next().unwrap_or_default());
        Ok(Self { name, stats_url: format!("http://{authority}{base}/stats"), agent })
    }

    pub fn scrape(&self) -> Result<Sample, String> {
        // A page does not say which of its values are gauges.
        let gauges = self.page("Gauges")?.values.into_keys().collect();
        Ok(Sample { gauges, ..self.page("All")? })
    }

    fn page(&self, kind: &str) -> Result<Sample, String> {
        let query = [("format", "json"), ("histogram_buckets", "detailed"), ("type", kind), ("filter", WANTED)];
        let mut response = self.agent.get(&self.stats_url).query_pairs(query).call().map_err(describe)?;
        let at = Instant::now();
        Sample::parse(&response.body_mut().with_config().limit(LARGEST_PAGE).read_to_vec().map_err(describe)?, at)
    }
}

fn describe(error: ureq::Error) -> String {
    match error {
        ureq::Error::Io(error) => error.to_string(),
        ureq::Error::Timeout(_) => format!("no answer in {} s", TIMEOUT.as_secs()),
        ureq::Error::StatusCode(status) => format!("/stats gave {status}; give the admin port"),
        other => other.to_string(),
    }
}

impl Sample {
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
