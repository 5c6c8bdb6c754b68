//! How many idempotency keys one etcd takes in a second, and how many it holds.

use std::ops::Range;
use std::time::{Duration, Instant};

use seawall_harness::{Config, Envoy, Etcd, Reply, Request, Table, Upstream, percentile};
use tokio::task::JoinSet;

const DOCUMENT: &str = "
    fleet: { etcd: { cluster: etcd, prefix: /drill, timeout: 10s } }
    idempotency:
      rules:
        - { name: pay, audience: header.x-user-id, store: etcd, compare_body: length }";

const RESPONSE_BYTES: usize = 1_024;
const DEFAULT_QUOTA: f64 = (2u64 << 30) as f64;

/// What is sent, with which keys, over how many connections.
const PHASES: [(&str, Range<usize>, usize); 6] = [
    ("New keys", 0..1_000, 1),
    ("New keys", 1_000..6_000, 16),
    ("New keys", 6_000..16_000, 128),
    ("New keys", 16_000..50_000, 128),
    ("New keys", 50_000..60_000, 128),
    ("Replays", 0..10_000, 128),
];

pub async fn run() {
    println!("One Envoy and a one-member etcd share this machine with the client. Responses are 1 KiB.\n");
    let upstream = Upstream::start(Reply::ok().body(vec![b'x'; RESPONSE_BYTES])).await;
    let etcd = Etcd::start(1).await;
    let config = Config::modules(DOCUMENT).upstream(&upstream).grpc_cluster("etcd", &etcd.addresses(), "{}");
    let envoy = config.workers(1).without_access_log().start().await;

    let mut table = Table::new(["", "Keys stored before", "At once", "Served a second", "p50", "p99", "Refused"]);
    for (name, keys, connections) in PHASES {
        let (stored, sent, began) = (upstream.count(), keys.len(), Instant::now());
        let latencies = send(&envoy, keys, connections).await;
        let millis = |percent| format!("{:.1} ms", percentile(latencies.iter().copied(), percent));
        table.row([
            name.into(),
            stored.to_string(),
            connections.to_string(),
            format!("{:.0}", latencies.len() as f64 / began.elapsed().as_secs_f64()),
            millis(50.0),
            millis(99.0),
            (sent - latencies.len()).to_string(),
        ]);
    }
    println!("{table}");

    let mut table = Table::new(["", "Bytes a key", "Keys in the default quota of 2 GiB, at that size"]);
    for name in ["Without compaction", "After compaction"] {
        // etcd commits its changes to the file in batches.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let status = etcd.call("maintenance/status", &"{}".parse().unwrap()).await;
        let each = status["dbSizeInUse"].as_str().unwrap().parse::<f64>().unwrap() / upstream.count() as f64;
        table.row([name.into(), format!("{each:.0}"), format!("{:.0}", DEFAULT_QUOTA / each)]);
        if name == "Without compaction" {
            let request = format!(r#"{{"revision":{},"physical":true}}"#, status["header"]["revision"]);
            etcd.call("kv/compaction", &request.parse().unwrap()).await;
        }
    }
    println!("{table}");
}

/// Gives the milliseconds that each served request took.
async fn send(envoy: &Envoy, keys: Range<usize>, connections: usize) -> Vec<f64> {
    let mut callers = JoinSet::new();
    for first in 0..connections {
        let (mut connection, keys) = (envoy.connect().await, keys.clone().skip(first).step_by(connections));
        callers.spawn(async move {
            let mut latencies = Vec::new();
            for key in keys {
                let request = Request::post("/pay").header("x-user-id", (key % 1_000).to_string());
                let began = Instant::now();
                let response = connection.send(request.header("idempotency-key", key.to_string())).await;
                latencies.extend((response.status == 200).then(|| began.elapsed().as_secs_f64() * 1e3));
            }
            latencies
        });
    }
    callers.join_all().await.concat()
}
