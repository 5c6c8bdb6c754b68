//! How long a live switch takes to reach every worker of three proxies.

use std::time::{Duration, Instant};

use seawall_harness::{Config, Connection, Etcd, Reply, Request, Table, Upstream, eventually, percentile};

const DOCUMENT: &str = "
    fleet: { etcd: { cluster: etcd, prefix: /drill } }
    circuit_breaker: { rules: [{ name: all }] }";

const PROXIES: usize = 3;
const WORKERS: usize = 4;
const FLIPS: usize = 40;

pub async fn run() {
    println!(
        "{PROXIES} Envoys with {WORKERS} workers each watch a three-member etcd. A breaker is forced {FLIPS} times.\n"
    );
    let (etcd, upstream) = (Etcd::start(3).await, Upstream::start(Reply::ok()).await);
    let (mut envoys, mut workers) = (Vec::new(), Vec::new());
    for _ in 0..PROXIES {
        let config = Config::modules(DOCUMENT).grpc_cluster("etcd", &etcd.addresses(), "{}");
        let envoy = config.upstream(&upstream).workers(WORKERS).start().await;
        envoy.wait_for_stat("seawall.switches_connected", 1).await;
        // The listener spreads connections evenly, so there is one to each worker.
        for _ in 0..WORKERS {
            workers.push(envoy.connect().await);
        }
        envoys.push(envoy);
    }

    let mut delays = Vec::new();
    for (value, status) in [("open", 503), ("closed", 200)].into_iter().cycle().take(FLIPS) {
        // Out of step with the workers' polling.
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..200))).await;
        let began = Instant::now();
        etcd.put("/drill/switches/circuit_breaker.all.force", &format!(r#"{{"version":1,"value":"{value}"}}"#)).await;
        for worker in &mut workers {
            wait_for_status(worker, status).await;
        }
        delays.push(began.elapsed().as_secs_f64() * 1e3);
    }
    let mut table = Table::new(["", "Median", "Longest"]);
    let [median, longest] = [50.0, 100.0].map(|rank| format!("{:.0} ms", percentile(delays.iter().copied(), rank)));
    table.row(["From the write until the last worker obeys".into(), median, longest]);
    println!("{table}");
}

async fn wait_for_status(worker: &mut Connection, status: u16) {
    eventually("a worker obeys the switch", async || worker.send(Request::get("/")).await.status == status).await;
}
