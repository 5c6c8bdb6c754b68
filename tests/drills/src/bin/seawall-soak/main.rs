//! The bundle in real Envoy for a long time, under mixed traffic, faults and configuration pushes.
//!
//! It fails on a trap, a hung request, a wrong body, growing memory or a slot that is not returned.
//! It judges no speed, so it can share a machine. `MINUTES` sets its length.

mod callers;
mod memory;
mod rules;
mod service;

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use seawall_harness::{Config, Envoy, Gate, Pending, Reply, Request, Table, Upstream, eventually};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::callers::Kind;
use crate::memory::Memory;
use crate::service::Service;

const DEFAULT_MINUTES: f64 = 20.0;
const CALLERS_PER_SECOND: f64 = 60.0;
/// Every wait in the rules is far shorter.
const HUNG_AFTER: Duration = Duration::from_secs(45);
/// The upstream's health and the configuration change this often.
const SPELL: Duration = Duration::from_secs(3);
const IDLE: Duration = Duration::from_secs(5);

type Outcomes = BTreeMap<(Kind, String), u64>;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let length = length();
    let service = Service::start().await;
    let config = Config::bundle(&rules::document(0)).live().workers(2).use_remote_address().without_access_log();
    let envoy = (config.upstream(&service.fickle).cluster("steady", &service.steady))
        .route("{ match: { prefix: /streams }, route: { cluster: steady, timeout: 0s } }")
        .start()
        .await;
    println!("Soaking for {:.1} minutes.\n", length.as_secs_f64() / 60.0);

    let (end, cpu_before) = (Instant::now() + length, envoy.cpu_time());
    let (outcomes, (memory, pushes)) = tokio::join!(call_until(end, &envoy), disturb_until(end, &envoy, &service));
    let busy = (envoy.cpu_time() - cpu_before).div_duration_f64(length);
    print_outcomes(&outcomes);
    println!("{memory}\n{pushes} pushes. Envoy used {:.0}% of a core.", 100.0 * busy);

    let cpu_before = envoy.worker_cpu_time();
    sleep(IDLE).await;
    println!("Idle for {IDLE:?}, its workers used {:.1?} of CPU.", envoy.worker_cpu_time() - cpu_before);

    envoy.assert_no_disaster();
    assert_eq!(envoy.stat("seawall.host_errors").await, 0, "hostcalls failed");
    check_slots(&envoy, &service).await;
    memory.assert_flat();
    for kind in Kind::ALL {
        assert!(outcomes.contains_key(&(kind, kind.hope().into())), "no {kind:?} caller got {}", kind.hope());
    }
    println!("No trap, no hung request, flat memory, every slot returned.");
}

fn length() -> Duration {
    let text = std::env::var("MINUTES").unwrap_or_default();
    match if text.is_empty() { Ok(DEFAULT_MINUTES) } else { text.parse() } {
        Ok(minutes @ 1.0..=10_000.0) => Duration::from_secs_f64(minutes * 60.0),
        _ => {
            eprintln!("MINUTES={text} is not a length; use a number from 1 to 10000");
            std::process::exit(2)
        }
    }
}

async fn call_until(end: Instant, envoy: &Envoy) -> Outcomes {
    let (mut random, mut callers, mut outcomes) = (Rng::with_seed(1), JoinSet::new(), Outcomes::new());
    while Instant::now() < end || !callers.is_empty() {
        sleep(Duration::from_secs_f64(2.0 * random.f64() / CALLERS_PER_SECOND)).await;
        // A crowd fills the queues, with no need for a heavy load.
        let kind = Kind::ALL[random.usize(..Kind::ALL.len())];
        let crowd = if random.u8(..100) == 0 { 30 } else { 1 };
        for _ in (0..crowd).filter(|_| Instant::now() < end) {
            let call = tokio::time::timeout(HUNG_AFTER, kind.call(envoy.listener(0).clone(), random.fork()));
            callers.spawn(async move { (kind, call.await.unwrap_or_else(|_| panic!("a {kind:?} request hung"))) });
        }
        while let Some(finished) = callers.try_join_next() {
            let (kind, results) = finished.expect("a caller found a fault");
            results.into_iter().for_each(|result| *outcomes.entry((kind, result)).or_default() += 1);
        }
    }
    outcomes
}

async fn disturb_until(end: Instant, envoy: &Envoy, service: &Service) -> (Memory, u64) {
    let (mut random, mut memory, mut pushes) = (Rng::with_seed(2), Memory::default(), 0);
    while Instant::now() < end {
        sleep(SPELL).await;
        envoy.assert_no_disaster();
        memory.sample(envoy).await;
        service.change_health(&mut random).await;
        pushes += 1;
        if pushes % 10 == 9 {
            envoy.try_push(rules::BROKEN).await.expect_err("a broken document was accepted");
        } else {
            envoy.push(&rules::document(pushes)).await;
        }
    }
    (memory, pushes)
}

fn print_outcomes(outcomes: &Outcomes) {
    let mut table = Table::new(["Caller: outcome", "Requests"]);
    for ((kind, outcome), count) in outcomes {
        table.row([format!("{kind:?}: {outcome}"), count.to_string()]);
    }
    table.row(["All".into(), outcomes.values().sum::<u64>().to_string()]);
    println!("{table}");
}

/// Asks the gauges, and then fills each pool of slots to see how many it really has.
async fn check_slots(envoy: &Envoy, service: &Service) {
    for gauge in [".in_flight", ".queue_length"] {
        let is_zero =
            async || envoy.stats(gauge).await.iter().all(|(name, &value)| value == 0 || !name.ends_with(gauge));
        eventually(&format!("every {gauge} gauge is 0"), is_zero).await;
    }
    service.fickle.restart().await;
    envoy.push(&rules::slots_alone()).await;
    for (path, upstream) in [("/work", &service.fickle), ("/upload", &service.fickle), ("/streams", &service.steady)] {
        assert_eq!(count_slots(envoy, upstream, path).await, rules::SLOTS, "the slots of {path}");
    }
}

async fn count_slots(envoy: &Envoy, upstream: &Upstream, path: &str) -> usize {
    let (gate, before) = (Gate::new(), upstream.count());
    upstream.set(Reply::ok().after(&gate));
    let calls: Vec<_> = (0..2 * rules::SLOTS).map(|_| envoy.spawn(Request::get(path))).collect();
    let refused = || calls.iter().filter(|call| Pending::is_finished(call)).count();
    eventually("each call is refused or let through", async || refused() + upstream.count() - before == calls.len())
        .await;
    upstream.count() - before
}
