//! Every payment is sent to three proxies at once, while proxies and etcd's leader are killed.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use seawall_harness::{Client, Config, Connection, Envoy, Etcd, PATIENCE, Reply, Request, Response, Table, Upstream};
use tokio::task::JoinSet;
use tokio::time::sleep;

const DOCUMENT: &str = "
    fleet: { etcd: { cluster: etcd, prefix: /drill } }
    idempotency:
      rules:
        - { name: pay, audience: header.x-user-id, store: etcd, compare_body: length, max_run_time: 3s }";

const KEYS: usize = 10_000;
const PROXIES: usize = 3;
const KEYS_AT_ONCE: usize = 64;
const RETRY_AFTER: Duration = Duration::from_millis(200);

/// What the callers share.
struct Fleet {
    addresses: Mutex<Vec<SocketAddr>>,
    next_key: AtomicUsize,
    requests: AtomicUsize,
}

pub async fn run() {
    println!("Three Envoys share a three-member etcd. Each of 10,000 keys goes to all three at once, and");
    println!("is retried until its answer is final. Each proxy is killed once, and etcd's leader twice.\n");

    let upstream =
        Upstream::with(|request| Reply::ok().body(request.index.to_string()).delay(Duration::from_millis(5))).await;
    let mut etcd = Etcd::start(3).await;
    let mut proxies = Vec::new();
    for _ in 0..PROXIES {
        proxies.push(Some(start_proxy(&upstream, &etcd).await));
    }
    let addresses = Mutex::new(proxies.iter().flatten().map(SocketAddr::from).collect());
    let fleet = Arc::new(Fleet { addresses, next_key: 0.into(), requests: 0.into() });
    let began = Instant::now();
    let callers: JoinSet<_> = (0..KEYS_AT_ONCE).map(|_| send_keys(Arc::clone(&fleet))).collect();

    for step in 0..5 {
        while fleet.next_key.load(Ordering::Relaxed) < (step + 1) * KEYS / 6 {
            sleep(Duration::from_millis(5)).await;
        }
        if step % 2 == 0 {
            proxies[step / 2] = None;
            let proxy = proxies[step / 2].insert(start_proxy(&upstream, &etcd).await);
            fleet.addresses.lock().unwrap()[step / 2] = proxy.address();
        } else {
            let leader = etcd.leader().await;
            etcd.kill(leader);
            etcd.leader().await;
            etcd.restart(leader);
        }
    }
    let answers: Vec<_> = callers.join_all().await.into_iter().flatten().collect();
    report(&upstream, &answers, fleet.requests.load(Ordering::Relaxed), began.elapsed());
}

async fn start_proxy(upstream: &Upstream, etcd: &Etcd) -> Envoy {
    let config = Config::modules(DOCUMENT).upstream(upstream).grpc_cluster("etcd", &etcd.addresses(), "{}");
    config.route_timeout("2s").workers(2).without_access_log().start().await
}

/// Gives each key with its three final answers.
async fn send_keys(fleet: Arc<Fleet>) -> Vec<(usize, [Response; PROXIES])> {
    let (mut answers, [mut first, mut second, mut third]) = (Vec::new(), [None, None, None]);
    while let key @ ..KEYS = fleet.next_key.fetch_add(1, Ordering::Relaxed) {
        let copies = tokio::join!(
            insist(&fleet, key, 0, &mut first),
            insist(&fleet, key, 1, &mut second),
            insist(&fleet, key, 2, &mut third)
        );
        answers.push((key, copies.into()));
    }
    answers
}

async fn insist(fleet: &Fleet, key: usize, proxy: usize, connection: &mut Option<Connection>) -> Response {
    let request = Request::post("/pay").header("x-user-id", (key % 100).to_string()).body("ten euros");
    let (request, began) = (request.header("idempotency-key", key.to_string()), Instant::now());
    loop {
        assert!(began.elapsed() < PATIENCE, "key {key} got no final answer");
        if connection.is_none() {
            let address = fleet.addresses.lock().unwrap()[proxy];
            *connection = Client::new(address).try_connect().await.ok();
        }
        if let Some(open) = connection {
            fleet.requests.fetch_add(1, Ordering::Relaxed);
            match open.try_send(request.clone()).await {
                Ok(response) if response.status < 500 && response.reason() != Some("in_progress") => return response,
                Ok(_) => {}
                Err(_) => *connection = None,
            }
        }
        sleep(RETRY_AFTER).await;
    }
}

fn report(upstream: &Upstream, answers: &[(usize, [Response; PROXIES])], requests: usize, took: Duration) {
    let mut runs = vec![0; KEYS];
    for request in upstream.requests() {
        runs[request.header("idempotency-key").unwrap().parse::<usize>().unwrap()] += 1;
    }
    let receipts = |copies: &[Response]| {
        copies.iter().filter(|copy| copy.status == 200).map(Response::text).collect::<BTreeSet<_>>().len()
    };
    let is_unknown = |copies: &[Response]| copies.iter().any(|copy| copy.reason() == Some("outcome_unknown"));
    let count =
        |holds: &dyn Fn(usize, &[Response]) -> bool| answers.iter().filter(|(key, all)| holds(runs[*key], all)).count();
    let (twice, differing) = (count(&|runs, _| runs > 1), count(&|_, copies| receipts(copies) > 1));

    let mut table = Table::new(["Keys", "Count"]);
    for (name, count) in [
        (
            "Ran once, and all three callers got the response",
            count(&|runs, all| runs == 1 && all.iter().all(|one| one.status == 200)),
        ),
        ("Ran once, and a caller was told `outcome_unknown`", count(&|runs, all| runs == 1 && is_unknown(all))),
        ("Never ran, and the callers were told `outcome_unknown`", count(&|runs, all| runs == 0 && is_unknown(all))),
        ("Ran twice", twice),
        ("Callers got different responses", differing),
    ] {
        table.row([name.into(), count.to_string()]);
    }
    println!("{table}\n{requests} requests in {:.0} s.\n", took.as_secs_f64());
    assert_eq!((answers.len(), twice, differing), (KEYS, 0, 0));
}
