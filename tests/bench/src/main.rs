//! Measures the CPU that filters add to a request in Envoy, with throughput and p99.
//!
//! To add rows, write a file in `rows/` and list it in `rows.rs`. `ONLY=canary,bundle` picks rows by
//! name, `WORKLOAD=minimal` one workload, and `SHORT=1` takes half the time.
//!
//! The differences are a microsecond in thirty, so everything here is about noise. Each row has its
//! own one-worker Envoy, pinned to one core and kept busy from another. Rows take turns in rounds
//! of a few milliseconds, and each is compared with plain Envoy in the same round, which cancels
//! the machine's drift. All are restarted several times, because a process's memory layout
//! biases its speed.

mod load;
mod measure;
mod pin;
mod row;
mod rows;
mod summary;
mod workload;

use seawall_harness::is_selected;

use crate::measure::Effort;
use crate::row::Row;
use crate::workload::Workload;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let short = std::env::var("SHORT").is_ok_and(|value| !value.is_empty());
    let effort = if short { Effort::SHORT } else { Effort::FULL };
    let wanted_workload = std::env::var("WORKLOAD").unwrap_or_default();

    let mut rows = rows::all();
    rows.retain(|row| is_selected(&row.name));
    let mut workloads: Vec<Workload> = Vec::new();
    for workload in rows.iter().flat_map(|row| &row.workloads) {
        if workload.name.contains(&wanted_workload) && !workloads.contains(workload) {
            workloads.push(*workload);
        }
    }
    if workloads.is_empty() {
        let names: Vec<_> = rows::all().into_iter().map(|row| row.name).collect();
        eprintln!("ONLY and WORKLOAD select nothing. The rows are:\n{}", names.join("\n"));
        std::process::exit(2);
    }

    println!("{}", summary::LEGEND);
    let yardsticks = rows::yardsticks();
    for workload in &workloads {
        let under_test = rows.iter().filter(|row| row.workloads.contains(workload));
        let compared: Vec<&Row> = yardsticks.iter().chain(under_test).collect();
        println!("\nWorkload: {}\n", workload.name);
        let rounds = measure::compare(&compared, workload, effort).await;
        print!("{}", summary::table(&compared, &rounds));
    }
}
