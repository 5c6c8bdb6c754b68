//! What a module costs apart from one request's CPU: starting, memory, loading long documents, and
//! two workers on one key.

use std::time::Instant;

use seawall_harness::{Config, Envoy, Plugin, Reply, Request, Table, Upstream, percentile};

const ONE_LIMIT: &str = "rate_limit: { rules: [{ name: user, key: header.x-user-id, limit: 1000000, per: 1s }] }";
const OTHER_FOUR: &str = "
canary: { rules: [{ name: release, lane: canary, percent: 10, key: header.x-user-id }] }
degrade: { rules: [{ name: all, audience: everyone }] }
circuit_breaker: { rules: [{ name: all }] }
load_shed: { rules: [{ name: all, concurrency: 1000 }] }";

const ROUNDS: usize = 15;
const REQUESTS: usize = 4_000;

type Case = (&'static str, fn() -> Config);

const CASES: [Case; 3] = [
    ("No filter", Config::plain),
    ("rate-limit", || Config::modules(ONE_LIMIT)),
    ("The bundle, five filters on", || Config::bundle(&format!("{ONE_LIMIT}{OTHER_FOUR}"))),
];

pub async fn run() {
    let upstream = Upstream::start(Reply::ok()).await;
    println!("Start-up is until Envoy's workers run. Memory is resident, and a worker's is the step from 1 to 9.");
    println!("CPU is the workers' time for one user on one URL, as the median of {ROUNDS} interleaved rounds.\n");
    println!("{}", running(&upstream).await);
    println!("From writing a discovery file until one worker uses it, which is after two VMs have loaded it.\n");
    println!("{}", loading(&upstream).await);
}

async fn running(upstream: &Upstream) -> Table {
    let mut table = Table::new([
        "",
        "Start-up, s",
        "Memory with 1 worker, MiB",
        "Each further worker, MiB",
        "CPU with 1 worker, µs",
        "CPU with 2, µs",
    ]);
    for (name, config) in CASES {
        let start = async |workers| config().upstream(upstream).workers(workers).without_access_log().start().await;
        let began = Instant::now();
        let one = start(1).await;
        let start_up = began.elapsed().as_secs_f64();
        let memory = resident_mib(&one).await;
        let per_worker = (resident_mib(&start(9).await).await - memory) / 8.0;

        let two = start(2).await;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            rounds.push([cpu_micros(&one).await, cpu_micros(&two).await]);
        }
        let [alone, together] = [0, 1].map(|index| percentile(rounds.iter().map(|round| round[index]), 50.0));
        let [a, b, c, d, e] = [start_up, memory, per_worker, alone, together].map(|figure| format!("{figure:.1}"));
        table.row([name.into(), a, b, c, d, e]);
    }
    table
}

async fn serve(envoy: &Envoy) {
    let tally = envoy.load(REQUESTS, 18, |_| Request::get("/").header("x-user-id", "ada")).await;
    assert_eq!(tally.status(200), REQUESTS);
}

async fn resident_mib(envoy: &Envoy) -> f64 {
    serve(envoy).await;
    envoy.resident_bytes() as f64 / f64::from(1 << 20)
}

async fn cpu_micros(envoy: &Envoy) -> f64 {
    let before = envoy.worker_cpu_time();
    serve(envoy).await;
    (envoy.worker_cpu_time() - before).as_secs_f64() * 1e6 / REQUESTS as f64
}

async fn loading(upstream: &Upstream) -> Table {
    let rule = |index: u32, fields: &str| format!(r#"{{"name": "r{index}", "limit": 9, "per": "1s", {fields}}}"#);
    let on_path = |index| rule(index, &format!(r#""key": "header.x-user-id", "match": {{"path": "/{index}"}}"#));
    let ids: Vec<_> = (0..100_000).map(|index| format!("user-{index}")).collect();
    let ranges: Vec<_> = (0..100_000).map(|index| format!("{}/28", std::net::Ipv4Addr::from(index * 32))).collect();
    let cases = [
        ("1 rule", on_path(0)),
        ("1,000 rules", (0..1_000).map(on_path).collect::<Vec<_>>().join(",")),
        ("A list of 100,000 ids", rule(0, &format!(r#""allow": {{"header.x-user-id": {ids:?}}}"#))),
        ("A list of 100,000 ranges", rule(0, &format!(r#""deny": {{"ip": {ranges:?}}}"#))),
    ];
    let mut table = Table::new(["", "As JSON text, ms"]);
    let config = Config::plain().plugin(Plugin::file("dist/rate-limit.wasm", ONE_LIMIT).json());
    let envoy = config.live().upstream(upstream).workers(1).start().await;
    for (name, rules) in cases {
        let (document, began) = (format!(r#"{{"rate_limit": {{"rules": [{rules}]}}}}"#), Instant::now());
        envoy.push(&document).await;
        table.row([name.into(), began.elapsed().as_millis().to_string()]);
    }
    table
}
