//! Runs the rows in interleaved rounds.

use std::time::{Duration, Instant};

use seawall_harness::{Envoy, percentile};

use crate::load::{Load, Target};
use crate::pin::Cores;
use crate::row::Row;
use crate::workload::Workload;

#[derive(Clone, Copy)]
pub struct Effort {
    launches: usize,
    rounds_per_launch: usize,
}

impl Effort {
    pub const FULL: Self = Self { launches: 5, rounds_per_launch: 40 };
    pub const SHORT: Self = Self { launches: 3, rounds_per_launch: 25 };
}

/// One row's turn.
#[derive(Clone, Copy)]
pub struct Round {
    pub cpu_micros: f64,
    pub requests_per_second: f64,
    pub p99_micros: f64,
}

/// A row's rounds, launch by launch.
pub type Launches = Vec<Vec<Round>>;

/// Gives the rounds of each row, in the order of `rows`.
pub async fn compare(rows: &[&Row], workload: &Workload, effort: Effort) -> Vec<Launches> {
    let mut results = vec![Launches::new(); rows.len()];
    for _ in 0..effort.launches {
        let rounds = launch(rows, workload, effort.rounds_per_launch).await;
        results.iter_mut().zip(rounds).for_each(|(launches, rounds)| launches.push(rounds));
    }
    results
}

async fn launch(rows: &[&Row], workload: &Workload, rounds: usize) -> Vec<Vec<Round>> {
    let mut load = Load::new(*workload);
    let start =
        async |row: &Row| (row.config)().upstream(load.upstream()).workers(1).without_access_log().start().await;
    let mut envoys = Vec::new();
    // Compiling the modules takes longer than the rounds, so both cores do it.
    let (pairs, odd) = rows.as_chunks();
    for [first, second] in pairs {
        envoys.extend(<[Envoy; 2]>::from(tokio::join!(start(first), start(second))));
    }
    for row in odd {
        envoys.push(start(row).await);
    }
    let cores = Cores::allowed();
    cores.separate(envoys.iter().map(Envoy::pid));

    let mut targets: Vec<_> = envoys.iter().map(|envoy| load.connect(envoy.address())).collect();
    for (target, row) in targets.iter_mut().zip(rows) {
        load.run(target, workload.warm_up.max(row.least_warm_up));
    }
    let mut results = vec![Vec::new(); rows.len()];
    let mut order: Vec<_> = (0..rows.len()).collect();
    for _ in 0..rounds {
        fastrand::shuffle(&mut order);
        for &index in &order {
            let turn = Turn { row: rows[index], envoy: &envoys[index], target: &mut targets[index] };
            results[index].push(turn.take(&mut load, workload.round));
        }
    }
    results
}

struct Turn<'a> {
    row: &'a Row,
    envoy: &'a Envoy,
    target: &'a mut Target,
}

impl Turn<'_> {
    fn take(self, load: &mut Load, requests: u64) -> Round {
        // The other rows have had the core, and its caches.
        load.run(self.target, requests.div_ceil(4));

        let cpu_before = settled_cpu_time(self.envoy);
        let start = Instant::now();
        let batch = load.run(self.target, requests);
        let elapsed = start.elapsed();
        let cpu = settled_cpu_time(self.envoy) - cpu_before;

        let (name, statuses) = (&self.row.name, &batch.statuses);
        assert!(statuses.keys().eq([&self.row.status]), "{name} answered {statuses:?}");
        Round {
            cpu_micros: micros(&cpu) / requests as f64,
            requests_per_second: requests as f64 / elapsed.as_secs_f64(),
            p99_micros: percentile(batch.latencies.iter().map(micros), 99.0),
        }
    }
}

/// Linux adds to a thread's time when it leaves the core, so wait until the worker has.
fn settled_cpu_time(envoy: &Envoy) -> Duration {
    std::thread::sleep(Duration::from_micros(300));
    envoy.worker_cpu_time()
}

fn micros(time: &Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
