//! One client floods a service that fifty others are using.

use std::time::Duration;

use seawall_drills::{Call, Chart, Load, Samples, Service};
use seawall_harness::{Config, Request, Table};

const LIMIT: &str = "
    rate_limit:
      rules:
        - { name: per-user, key: header.x-user-id, limit: 20, per: 1s }";

const USUAL_RATE: f64 = 200.0;
const FLOOD_RATE: f64 = 1000.0;

pub async fn run() {
    println!("The service can do 400 requests a second. Fifty users send 200, and wait 300 ms.");
    println!("For 4 s, one more user sends 1,000 a second.\n");

    let mut table = Table::new(["", "Others served in the flood", "Their p99", "Served after it"]);
    let mut chart = Chart::new("Other users during one user's flood", "Served, %");
    for (name, config) in [("Plain Envoy", Config::plain()), ("Seawall", Config::modules(LIMIT))] {
        let others = flood(config).await.class("other");
        let during = others.phase("flood");
        table.row([
            name.into(),
            format!("{:.1}%", during.percent_served()),
            format!("{:.0} ms", during.latency_ms(99.0)),
            format!("{:.1}%", others.phase("after").percent_served()),
        ]);
        chart.line(name, others.over_time(0.25, Samples::percent_served));
        chart.phases(&others);
    }
    println!("{table}");
    chart.save("flood");
}

async fn flood(config: Config) -> Samples {
    let service = Service::start(12, Duration::from_millis(30)).await;
    let envoy = config.upstream(&service).workers(2).without_access_log().start().await;
    let load = Load::new(Duration::from_millis(300))
        .phase("before", 2.0, USUAL_RATE)
        .phase("flood", 4.0, USUAL_RATE + FLOOD_RATE)
        .phase("after", 3.0, USUAL_RATE);
    let call = |phase: &str, random: &mut fastrand::Rng| {
        let flooding = phase == "flood" && random.f64() * (USUAL_RATE + FLOOD_RATE) < FLOOD_RATE;
        let (class, user) = if flooding { ("flooder", 0) } else { ("other", random.u32(1..=50)) };
        Call::new(Request::get("/").header("x-user-id", user.to_string())).class(class)
    };
    load.run(&envoy, call, async |_| {}).await
}
