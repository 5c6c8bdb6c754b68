//! Three hops that each retry three times, in front of a service that fails.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use seawall_drills::{Call, Chart, Load, Samples};
use seawall_harness::{Config, Plugin, Reply, Request, Table, Upstream};

const BUDGET: &str = "deadline: { rules: [{ name: api, timeout: 2s, reserve: 20ms, retry_budget: {} }] }";

const RETRIES: &str = "
    retry_policy:
      retry_on: gateway-error
      num_retries: 3
      retry_back_off: { base_interval: 0.005s, max_interval: 0.05s }";

const UNBOUNDED: &str = "circuit_breakers: { thresholds: [{ max_retries: 100000 }] }";
const ENVOYS_BUDGET: &str = "circuit_breakers: { thresholds: [{ retry_budget: {} }] }";

const RATE: f64 = 50.0;
/// As long as the budget's window, so that it has all the credit that it can have.
const HEALTHY: usize = 10;
const FAILING: usize = 6;

struct Run {
    callers: Samples,
    /// The calls that reached the service in each second.
    arrivals: Vec<usize>,
}

pub async fn run() {
    println!("Callers send {RATE} requests a second through three hops, each of which retries three times.");
    println!("After {HEALTHY} s the service behind them fails every call for {FAILING} s.\n");

    let mut table = Table::new(["", "Load on the failing service", "In its worst second", "Callers' p99"]);
    let mut chart = Chart::new("Load on a failing service behind three retrying hops", "Calls a second");
    let runs = [
        ("Plain Envoy", storm(|_| Config::plain(), UNBOUNDED).await),
        ("Envoy's retry_budget", storm(|_| Config::plain(), ENVOYS_BUDGET).await),
        ("Seawall", storm(|hop| Config::plain().plugin(Plugin::modules(BUDGET).name(hop)), UNBOUNDED).await),
    ];
    for (name, Run { callers, arrivals }) in runs {
        let failing = callers.phase("failing");
        let worst = arrivals[HEALTHY..].iter().max().copied().unwrap_or(0);
        table.row([
            name.into(),
            format!("{:.2} x", arrivals[HEALTHY..].iter().sum::<usize>() as f64 / failing.count() as f64),
            format!("{:.2} x", worst as f64 / failing.per_second()),
            format!("{:.0} ms", failing.latency_ms(99.0)),
        ]);
        let seconds = arrivals.iter().take(HEALTHY + FAILING).enumerate();
        chart.line(name, seconds.map(|(second, calls)| (second as f64 + 0.5, *calls as f64)).collect());
        chart.phases(&callers);
    }
    println!("{table}");
    chart.save("retry-storm");
}

/// A budget counts the retries that arrive, so the service has a proxy of its own, which does not retry.
async fn storm(proxy: fn(&str) -> Config, limits: &str) -> Run {
    let service = Upstream::start(Reply::ok()).await;
    let hop = |number: usize, next: SocketAddr| {
        let name = format!("hop{number}");
        let config = proxy(&name).without_access_log();
        config.cluster_with(&name, next, limits).route_action(&format!("cluster: {name}"))
    };
    let mut chain = hop(4, service.address());
    for number in (1..=3).rev() {
        let retrying = hop(number, chain.address()).route_action(RETRIES);
        chain = retrying.virtual_host("include_request_attempt_count: true").listener(chain);
    }
    let envoy = chain.workers(2).start().await;

    let (began, arrivals) = (Instant::now(), Arc::new(Mutex::new(Vec::new())));
    let answer_with = |status| {
        let arrivals = Arc::clone(&arrivals);
        service.set_with(move |_| {
            arrivals.lock().expect("not poisoned").push(began.elapsed().as_secs() as usize);
            Reply::status(status)
        });
    };
    let load = Load::new(Duration::from_secs(3)).phase("healthy", HEALTHY as f64, RATE);
    let on_phase = async |phase: &str| answer_with(if phase == "failing" { 503 } else { 200 });
    let callers =
        load.phase("failing", FAILING as f64, RATE).run(&envoy, |_, _| Call::new(Request::get("/")), on_phase).await;

    let seconds = arrivals.lock().expect("not poisoned");
    let in_second = |second| seconds.iter().filter(|&&at| at == second).count();
    Run { callers, arrivals: (0..=seconds.last().copied().unwrap_or(0)).map(in_second).collect() }
}
