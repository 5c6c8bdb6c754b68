//! Turns rounds into a table.

use seawall_harness::{Table, percentile};

use crate::measure::{Launches, Round};
use crate::row::Row;

pub const LEGEND: &str = "\
CPU is the time that Envoy's one worker spends on a request, with 16 requests in flight. Added is
CPU beyond plain Envoy's in the same round. Each figure is a median of rounds, then of launches.
Spread is the lowest and highest launch: a difference inside it is noise.";

/// The first row is plain Envoy, and the second the empty filter.
pub fn table(rows: &[&Row], results: &[Launches]) -> Table {
    let headings = ["", "CPU µs", "Added µs", "Spread", "× empty", "Requests/s", "p99 µs"];
    let mut table = Table::new(headings);
    let empty = median(added_by_launch(&results[1], &results[0]));
    for (row, launches) in rows.iter().zip(results) {
        let typical =
            |figure: fn(&Round) -> f64| median(launches.iter().map(|rounds| median(rounds.iter().map(figure))));
        let added = |percent| percentile(added_by_launch(launches, &results[0]), percent);
        table.row([
            row.name.clone(),
            format!("{:.1}", typical(|round| round.cpu_micros)),
            format!("{:.2}", added(50.0)),
            format!("{:.2} to {:.2}", added(0.0), added(100.0)),
            format!("{:.2}", added(50.0) / empty),
            format!("{:.0}", typical(|round| round.requests_per_second)),
            format!("{:.0}", typical(|round| round.p99_micros)),
        ]);
    }
    table
}

fn added_by_launch(row: &Launches, plain: &Launches) -> impl Iterator<Item = f64> {
    row.iter()
        .zip(plain)
        .map(|(row, plain)| median(row.iter().zip(plain).map(|(row, plain)| row.cpu_micros - plain.cpu_micros)))
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    percentile(values, 50.0)
}
