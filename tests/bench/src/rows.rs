//! Every row of the benchmark.

mod canary;
mod circuit_breaker;
mod deadline;
mod degrade;
mod envoy;
mod idempotency;
mod load_shed;
mod rate_limit;
mod reference;
mod seawall;

pub use self::reference::yardsticks;
use crate::row::Row;

pub fn all() -> Vec<Row> {
    let mut rows = reference::rows();
    rows.extend(envoy::rows());
    rows.extend(seawall::rows());
    rows.extend(degrade::rows());
    rows.extend(circuit_breaker::rows());
    rows.extend(rate_limit::rows());
    rows.extend(idempotency::rows());
    rows.extend(load_shed::rows());
    rows.extend(canary::rows());
    rows.extend(deadline::rows());
    rows
}
