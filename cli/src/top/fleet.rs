//! Two rounds of samples, as rates and levels summed over the Envoys.

use std::collections::BTreeMap;

use seawall_core::Reason;
use serde::Serialize;

use super::scrape::{Bucket, Sample};
use crate::http::Endpoint;
use crate::plugins::sections;

#[derive(Default, Serialize)]
pub struct Fleet {
    pub proxies: Vec<Proxy>,
    pub total: Traffic,
    /// Seawall's own replies a second, by reason.
    pub replies: BTreeMap<String, f64>,
    pub rules: Vec<Rule>,
    /// The metrics that belong to no rule.
    pub plugin: Metrics,
    pub switches: Switches,
}

#[derive(Default, Serialize)]
pub struct Switches {
    /// For each switch, how many Envoys apply it.
    pub in_force: BTreeMap<String, usize>,
    /// The most that any Envoy ignores.
    pub invalid: u64,
    /// How many Envoys follow switches, and how many of those cannot reach etcd.
    pub following: usize,
    pub cut_off: usize,
}

#[derive(Serialize)]
pub struct Proxy {
    pub admin: String,
    pub error: Option<String>,
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// Everything that the listeners answered, whether or not a rule took it.
#[derive(Default, Serialize)]
pub struct Traffic {
    pub responses_per_second: f64,
    /// The share of responses that were not 5xx.
    pub availability: Option<f64>,
    pub p99_ms: Option<f64>,
    #[serde(skip)]
    failures_per_second: f64,
    #[serde(skip)]
    latencies: Vec<Bucket>,
}

#[derive(Serialize)]
pub struct Rule {
    pub filter: String,
    pub rule: String,
    #[serde(flatten)]
    pub metrics: Metrics,
}

/// Named `METRIC[.LABEL.VALUE]*`.
#[derive(Default, Serialize)]
pub struct Metrics {
    /// For counters.
    pub per_second: BTreeMap<String, f64>,
    /// For gauges: each answering Envoy's value.
    pub gauges: BTreeMap<String, Vec<u64>>,
    /// For histograms.
    pub p99: BTreeMap<String, f64>,
    #[serde(skip)]
    buckets: BTreeMap<String, Vec<Bucket>>,
}

impl Fleet {
    pub fn between(admins: &[Endpoint], earlier: &[Result<Sample, String>], later: &[Result<Sample, String>]) -> Self {
        let mut fleet = Self::default();
        let mut owners: BTreeMap<Option<(String, String)>, Metrics> = BTreeMap::new();
        for ((admin, earlier), later) in admins.iter().zip(earlier).zip(later) {
            let mut traffic = Traffic::default();
            if let Ok(later) = later {
                let earlier = earlier.as_ref().unwrap_or(later);
                for traffic in [&mut traffic, &mut fleet.total] {
                    traffic.add(earlier, later);
                }
                add_metrics(&mut owners, earlier, later);
            }
            fleet.proxies.push(Proxy { admin: admin.name.clone(), error: later.as_ref().err().cloned(), traffic });
        }
        for (owner, mut metrics) in owners {
            metrics.p99 =
                metrics.buckets.iter().filter_map(|(name, buckets)| Some((name.clone(), p99(buckets)?))).collect();
            let Some((filter, rule)) = owner else {
                fleet.switches.add_health(&metrics);
                fleet.plugin = metrics;
                continue;
            };
            fleet.switches.add_in_force(&format!("{filter}.{rule}"), &metrics);
            if filter == "plans" {
                continue;
            }
            for (reason, rate) in metrics.rates("requests.outcome") {
                if Reason::from_name(reason.as_bytes()).is_some() {
                    *fleet.replies.entry(reason.into()).or_default() += rate;
                }
            }
            fleet.rules.push(Rule { filter, rule, metrics });
        }
        fleet.rules.sort_by_key(|rule| sections().position(|section| section == rule.filter));
        fleet
    }
}

fn add_metrics(owners: &mut BTreeMap<Option<(String, String)>, Metrics>, earlier: &Sample, later: &Sample) {
    let split = |name: &str| {
        let name = name.strip_prefix("seawall.")?;
        Some(match name.splitn(3, '.').collect::<Vec<_>>()[..] {
            [filter, rule, metric] => (Some((filter.to_owned(), rule.to_owned())), metric.to_owned()),
            _ => (None, name.to_owned()),
        })
    };
    for (name, &value) in &later.values {
        let Some((owner, metric)) = split(name) else { continue };
        let metrics = owners.entry(owner).or_default();
        if later.gauges.contains(name) {
            metrics.gauges.entry(metric).or_default().push(value);
        } else {
            *metrics.per_second.entry(metric).or_default() += rate(name, earlier, later);
        }
    }
    for (name, buckets) in &later.histograms {
        let Some((owner, metric)) = split(name) else { continue };
        owners.entry(owner).or_default().buckets.entry(metric).or_default().extend(buckets);
    }
}

fn rate(name: &str, earlier: &Sample, later: &Sample) -> f64 {
    let [before, now] = [earlier, later].map(|sample| sample.values.get(name).copied().unwrap_or(0));
    let seconds = (later.at - earlier.at).as_secs_f64();
    // A counter that fell has restarted from zero.
    if seconds > 0.0 { now.checked_sub(before).unwrap_or(now) as f64 / seconds } else { 0.0 }
}

impl Switches {
    fn add_health(&mut self, plugin: &Metrics) {
        let values = |gauge| plugin.gauges.get(gauge).into_iter().flatten().copied();
        self.following = values("switches_connected").count();
        self.cut_off = values("switches_connected").filter(|&is_connected| is_connected == 0).count();
        self.invalid = values("switches_invalid").max().unwrap_or(0);
    }

    fn add_in_force(&mut self, owner: &str, metrics: &Metrics) {
        for (gauge, values) in &metrics.gauges {
            let Some(label) = gauge.strip_prefix("switched") else { continue };
            let count = values.iter().filter(|&&value| value > 0).count();
            self.in_force
                .extend((count > 0).then(|| (format!("{owner}{}", label.trim_start_matches(".field")), count)));
        }
    }
}

impl Traffic {
    fn add(&mut self, earlier: &Sample, later: &Sample) {
        let is_listener = |name: &String| name.starts_with("http.") && !name.starts_with("http.admin.");
        for name in later.values.keys().filter(|name| is_listener(name) && !name.ends_with("1xx")) {
            let rate = rate(name, earlier, later);
            self.responses_per_second += rate;
            self.failures_per_second += if name.ends_with("5xx") { rate } else { 0.0 };
        }
        self.latencies
            .extend(later.histograms.iter().filter(|(name, _)| is_listener(name)).flat_map(|(_, buckets)| buckets));
        self.availability =
            (self.responses_per_second > 0.0).then(|| 1.0 - self.failures_per_second / self.responses_per_second);
        self.p99_ms = p99(&self.latencies);
    }
}

impl Metrics {
    /// For each value of a counter's last label, its rate, if it is moving.
    pub fn rates(&self, prefix: &str) -> impl Iterator<Item = (&str, f64)> {
        let moving = self.per_second.iter().filter(|(_, rate)| **rate > 0.0);
        moving.filter_map(move |(name, rate)| Some((name.strip_prefix(prefix)?.strip_prefix('.')?, *rate)))
    }

    /// For each value of a gauge's last label, its sum over the Envoys, if that is above zero.
    pub fn raised(&self, prefix: &str) -> impl Iterator<Item = (&str, u64)> {
        let labelled = move |name| Some((str::strip_prefix(name, prefix)?.strip_prefix('.')?, self.sum(name)?));
        self.gauges.keys().map(String::as_str).filter_map(labelled).filter(|(_, sum)| *sum > 0)
    }

    pub fn rate(&self, name: &str) -> f64 {
        self.per_second.get(name).copied().unwrap_or(0.0)
    }

    pub fn sum(&self, gauge: &str) -> Option<u64> {
        Some(self.gauges.get(gauge)?.iter().fold(0, |sum: u64, value| sum.saturating_add(*value)))
    }
}

/// Buckets are pooled first, because percentiles cannot be averaged. Each is at most a tenth as
/// wide as its value, and this gives the middle of the one that holds the percentile.
fn p99(buckets: &[Bucket]) -> Option<f64> {
    let mut buckets = buckets.to_vec();
    buckets.sort_by(|one, other| one.lower_bound.total_cmp(&other.lower_bound));
    let mut below = buckets.iter().map(|bucket| bucket.count as f64).sum::<f64>() * 0.99;
    let bucket = buckets.iter().find(|bucket| {
        below -= bucket.count as f64;
        bucket.count > 0 && below <= 0.0
    })?;
    Some(bucket.lower_bound + bucket.width / 2.0)
}
