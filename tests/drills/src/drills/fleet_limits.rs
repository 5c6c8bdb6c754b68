//! Three Envoys share one limit through Limitador, beside Envoy's own `ratelimit` filter.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use seawall_drills::{Call, Load};
use seawall_harness::{Config, Envoy, Limitador, Reply, Request, Table, Upstream};

const WINDOW: f64 = 2.0;
const WINDOWS: usize = 4;
const LIMIT: usize = 2_000;
const AMPLE: usize = 1_000_000;
const RATES: [f64; 3] = [1400.0, 400.0, 200.0];
const SHARES: [usize; 3] = [7, 2, 1];

#[derive(Clone, Copy)]
enum Filter {
    Native,
    Seawall,
}

struct Fleet {
    envoys: Vec<Envoy>,
    _service: Limitador,
    _upstream: Upstream,
}

pub async fn run() {
    println!("Three Envoys take 70%, 20% and 10% of the traffic. Excess: one user sends 4,000 requests in each");
    println!("2 s window, against a limit of 2,000. Busy: one user on 40 connections, within the limit.");
    println!("Rare: 3,000 users send one request each.\n");

    let mut table = Table::new([
        "",
        "Excess: limit used, least to most",
        "Excess: p99",
        "Excess: requests a call",
        "Busy: requests a call",
        "Busy: requests a second",
        "Rare: calls",
    ]);
    let cases = [
        ("Envoy's ratelimit", Filter::Native, true),
        ("Seawall", Filter::Seawall, true),
        ("Seawall, Limitador without headers", Filter::Seawall, false),
    ];
    for (name, filter, sends_headers) in cases {
        let [used, p99, excess_per_call] = Fleet::start(filter, LIMIT, sends_headers).await.excess().await;
        let fleet = Fleet::start(filter, AMPLE, sends_headers).await;
        let [busy_per_call, throughput] = fleet.busy().await;
        table.row([name.into(), used, p99, excess_per_call, busy_per_call, throughput, fleet.rare().await]);
    }
    println!("{table}");
}

fn user(id: usize) -> Request {
    Request::get("/").header("x-user-id", id.to_string())
}

fn seconds_into_window() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).expect("after 1970").as_secs_f64() % WINDOW
}

impl Fleet {
    async fn start(filter: Filter, limit: usize, sends_headers: bool) -> Self {
        let limits = format!(
            "- {{ namespace: shop, max_value: {limit}, seconds: {WINDOW}, \
             conditions: [\"descriptors[0].rule == 'user'\"], variables: [\"descriptors[0].client\"] }}"
        );
        // As patient as Envoy's filter is made, so that a busy machine does not bring on the fallback.
        let document = format!(
            "fleet: {{ rate_limit_service: {{ cluster: ratelimit, domain: shop, timeout: 30s }} }}\n\
             rate_limit: {{ rules: [{{ name: user, scope: fleet, key: header.x-user-id, limit: {limit}, per: {WINDOW}s }}] }}"
        );
        let (service, upstream) = (Limitador::start(&limits, sends_headers).await, Upstream::start(Reply::ok()).await);
        let mut envoys = Vec::new();
        for _ in SHARES {
            let config = match filter {
                Filter::Native => Config::plain().envoy_ratelimit("shop", "user"),
                Filter::Seawall => Config::modules(&document),
            };
            let envoy = config.upstream(&upstream).limitador(&service).workers(2).without_access_log().start().await;
            // Opens connections and compiles code.
            envoy.load(200, 4, |_| user(usize::MAX)).await;
            envoys.push(envoy);
        }
        Self { envoys, _service: service, _upstream: upstream }
    }

    async fn calls(&self) -> u64 {
        let mut calls = 0;
        for envoy in &self.envoys {
            calls += envoy.stat("cluster.ratelimit.upstream_rq_total").await;
        }
        calls
    }

    async fn excess(&self) -> [String; 3] {
        let before = self.calls().await;
        tokio::time::sleep(Duration::from_secs_f64(WINDOW - seconds_into_window())).await;
        let late = seconds_into_window();
        let offer = async |index: usize| {
            let load = Load::new(Duration::from_secs(5)).phase("excess", WINDOW * WINDOWS as f64 - 0.1, RATES[index]);
            load.run(&self.envoys[index], |_, _| Call::new(user(0)), async |_| {}).await
        };
        let samples: [_; 3] = tokio::join!(offer(0), offer(1), offer(2)).into();

        let mut passed: BTreeMap<usize, usize> = (0..WINDOWS).map(|window| (window, 0)).collect();
        for sample in samples.iter().flat_map(|samples| samples.iter()).filter(|sample| sample.is_served()) {
            *passed.entry(((late + sample.at + sample.latency.as_secs_f64()) / WINDOW) as usize).or_default() += 1;
        }
        let percent = |count: Option<&usize>| *count.expect("some windows") as f64 * 100.0 / LIMIT as f64;
        let used =
            format!("{:.2}% to {:.2}%", percent(passed.values().take(WINDOWS).min()), percent(passed.values().max()));
        let requests: usize = samples.iter().map(|samples| samples.count()).sum();
        let p99 = samples.iter().map(|samples| samples.latency_ms(99.0)).fold(0.0, f64::max);
        [used, format!("{p99:.0} ms"), format!("{:.0}", requests as f64 / (self.calls().await - before) as f64)]
    }

    async fn busy(&self) -> [String; 2] {
        let (before, began, requests) = (self.calls().await, Instant::now(), 20_000);
        self.spread(requests, |_| user(0)).await;
        let per_second = requests as f64 / began.elapsed().as_secs_f64();
        [format!("{:.0}", requests as f64 / (self.calls().await - before) as f64), format!("{per_second:.0}")]
    }

    async fn rare(&self) -> String {
        let before = self.calls().await;
        self.spread(3_000, |n| user(n + 1)).await;
        (self.calls().await - before).to_string()
    }

    /// Sends numbered requests, all of which must pass.
    async fn spread(&self, count: usize, request: fn(usize) -> Request) {
        let part = async |index: usize| {
            let (first, own) = (SHARES[..index].iter().sum::<usize>() * count / 10, SHARES[index] * count / 10);
            self.envoys[index].load(own, SHARES[index] * 4, |n| request(first + n)).await.status(200)
        };
        let (a, b, c) = tokio::join!(part(0), part(1), part(2));
        assert_eq!(a + b + c, count);
    }
}
