//! A service gets three times what it can do, and then slows to a third of its speed.

use std::time::Duration;

use seawall_drills::{Call, Chart, Load, Samples, Service};
use seawall_harness::{Config, Request, Table};

const SLOTS: usize = 12;
const MEAN_TIME: Duration = Duration::from_millis(30);
const CAPACITY: f64 = 400.0;
const SLOWDOWN: u32 = 3;
const CRITICAL_SHARE: f64 = 0.05;

const HEALTHY: &str = "0.6 × capacity";
const SURGE: &str = "3 × capacity";
const SLOWED: &str = "and the service 3 × slower";

const SEAWALL: &str = "
    load_shed:
      rules:
        - name: api
          max_queue_age: 100ms
          priorities: { critical: { path: { prefix: /pay } } }";

/// It measures the unloaded latency at `min_concurrency`, so it is told the number of slots.
const ADAPTIVE_CONCURRENCY: &str = r#"
name: adaptive_concurrency
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.adaptive_concurrency.v3.AdaptiveConcurrency
  gradient_controller_config:
    concurrency_limit_params: { concurrency_update_interval: 0.1s }
    min_rtt_calc_params: { interval: 60s, min_concurrency: 12 }"#;

/// Twice the slots: enough that the healthy phase's bursts pass, and few enough to keep up when slow.
const MAX_REQUESTS: &str = "circuit_breakers: { thresholds: [{ max_requests: 24 }] }";

type Setup = fn(&Service) -> Config;

const SETUPS: [(&str, Setup); 4] = [
    ("Plain Envoy", |service| Config::plain().upstream(service)),
    ("adaptive_concurrency", |service| Config::plain().filter_before(ADAPTIVE_CONCURRENCY).upstream(service)),
    ("max_requests: 24", |service| Config::plain().cluster_with("upstream", service, MAX_REQUESTS)),
    ("Seawall", |service| Config::modules(SEAWALL).upstream(service)),
];

pub async fn run() {
    println!("The service can do 400 requests a second. Callers wait 300 ms, and 5% are critical.");
    println!("3 s at 240 a second, 6 s at 1,200, and 6 s more with the service three times slower.");
    println!("Goodput is answers in time, as a share of what the service can do then.\n");

    let mut table =
        Table::new(["", "Healthy: served", "Surge: goodput", "critical", "p99", "Slowed: goodput", "critical", "p99"]);
    let mut runs = Vec::new();
    for (name, setup) in SETUPS {
        let samples = overload(setup).await;
        let mut row = vec![name.into(), format!("{:.1}%", samples.phase(HEALTHY).percent_served())];
        row.extend(figures(&samples.phase(SURGE), CAPACITY));
        row.extend(figures(&samples.phase(SLOWED), CAPACITY / f64::from(SLOWDOWN)));
        table.row(row);
        runs.push((name, samples));
    }
    println!("{table}");

    let mut chart = Chart::new("A service under overload", "Answers in time, a second");
    for (name, samples) in &runs {
        chart.line(name, samples.served().over_time(0.5, Samples::per_second));
        chart.phases(samples);
    }
    chart.panel("Critical requests served, %");
    for (name, samples) in &runs {
        chart.line(name, samples.class("critical").over_time(0.5, Samples::percent_served));
    }
    chart.save("overload");
}

fn figures(phase: &Samples, capacity: f64) -> [String; 3] {
    let served = phase.served();
    [
        format!("{:.0}%", 100.0 * served.per_second() / capacity),
        format!("{:.1}%", phase.class("critical").percent_served()),
        if served.count() == 0 { "-".into() } else { format!("{:.0} ms", served.latency_ms(99.0)) },
    ]
}

async fn overload(setup: Setup) -> Samples {
    let service = Service::start(SLOTS, MEAN_TIME).await;
    let envoy = setup(&service).workers(2).without_access_log().start().await;
    let load = Load::new(Duration::from_millis(300))
        .phase(HEALTHY, 3.0, 0.6 * CAPACITY)
        .phase(SURGE, 6.0, 3.0 * CAPACITY)
        .phase(SLOWED, 6.0, 3.0 * CAPACITY);
    let call = |_: &str, random: &mut fastrand::Rng| match random.f64() < CRITICAL_SHARE {
        true => Call::new(Request::get("/pay")).class("critical"),
        false => Call::new(Request::get("/")),
    };
    let slow_down = async |phase: &str| {
        if phase == SLOWED {
            service.set_mean_time(MEAN_TIME * SLOWDOWN);
        }
    };
    load.run(&envoy, call, slow_down).await
}
