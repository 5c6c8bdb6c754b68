//! A service with many URLs, a few of them popular, dies and comes back.

use std::collections::HashSet;
use std::time::Duration;

use seawall_drills::{Call, Chart, Load, Samples};
use seawall_harness::{Client, Config, Nginx, Reply, Request, Table, Upstream};

const DEGRADE: &str = "degrade: { rules: [{ name: all, audience: everyone }] }";
const BREAKER: &str = "circuit_breaker: { rules: [{ name: all }] }";

/// nginx stores nothing without a lifetime, and a second is the shortest.
const USE_STALE: &str = "
    proxy_cache copies;
    proxy_cache_valid 200 1s;
    proxy_cache_use_stale error timeout http_500 http_502 http_503 http_504;";

const URLS: u32 = 10_000;
const RATE: f64 = 400.0;
const BEFORE: f64 = 60.0;
const OUTAGE: f64 = 20.0;
const AFTER: f64 = 10.0;

pub async fn run() {
    println!("Callers send {RATE} requests a second for {URLS} URLs of 1 KiB, by Zipf's law with exponent 1.");
    println!("Each proxy starts empty. After {BEFORE} s the service refuses connections for {OUTAGE} s.\n");

    // Side by side, since they mostly wait.
    let (plain, nginx, alone, with_breaker) = tokio::join!(
        behind_envoy(Config::plain()),
        behind_nginx(),
        behind_envoy(Config::modules(DEGRADE)),
        behind_envoy(Config::modules(&format!("{DEGRADE}\n{BREAKER}"))),
    );

    let mut table =
        Table::new(["", "Answered in the outage", "Of those for a URL served before", "Median latency", "p99"]);
    let runs = [
        ("Plain Envoy", &plain),
        ("nginx, proxy_cache_use_stale", &nginx),
        ("Seawall, degrade", &alone),
        ("Seawall, degrade and circuit breaker", &with_breaker),
    ];
    for (name, run) in runs {
        let seen: HashSet<u64> = run.phase("before").served().iter().map(|sample| sample.key).collect();
        let during = run.phase("outage");
        let known = during.filter(|sample| seen.contains(&sample.key));
        table.row([
            name.into(),
            format!("{:.1}%", during.percent_served()),
            format!("{} of {}", known.served().count(), known.count()),
            format!("{:.1} ms", during.latency_ms(50.0)),
            format!("{:.1} ms", during.latency_ms(99.0)),
        ]);
    }
    println!("{table}");

    let mut chart = Chart::new("Requests answered while the service is down", "Answered, %");
    let answered = |run: &Samples| run.over_time(1.0, Samples::percent_served);
    chart.line("Plain Envoy", answered(&plain));
    chart.line("Seawall, degrade", answered(&alone));
    chart.line("nginx, proxy_cache_use_stale", answered(&nginx));
    chart.phases(&plain);
    chart.save("outage");
}

async fn service() -> Upstream {
    Upstream::with(|request| Reply::ok().body(format!("{:1024}", request.path))).await
}

async fn behind_envoy(config: Config) -> Samples {
    let service = service().await;
    let envoy = config.upstream(&service).workers(2).without_access_log().start().await;
    outage(&envoy, &service).await
}

async fn behind_nginx() -> Samples {
    let service = service().await;
    let nginx = Nginx::start(service.address(), USE_STALE).await;
    outage(&Client::new(nginx.address()), &service).await
}

async fn outage(proxy: &Client, service: &Upstream) -> Samples {
    let mut total = 0.0;
    let add_weight = |rank| {
        total += 1.0 / f64::from(rank);
        total
    };
    let cumulative_weights: Vec<f64> = (1..=URLS).map(add_weight).collect();
    let call = |_: &str, random: &mut fastrand::Rng| {
        let draw = random.f64() * total;
        let url = cumulative_weights.partition_point(|weight| *weight < draw);
        Call::new(Request::get(&format!("/items/{url}"))).key(url as u64)
    };
    let on_phase = async |phase: &str| match phase {
        "outage" => service.stop().await,
        "after" => service.restart().await,
        _ => {}
    };
    let load = Load::new(Duration::from_secs(5))
        .phase("before", BEFORE, RATE)
        .phase("outage", OUTAGE, RATE)
        .phase("after", AFTER, RATE);
    load.run(proxy, call, on_phase).await
}
