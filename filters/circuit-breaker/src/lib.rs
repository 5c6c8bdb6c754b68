//! When a dependency hangs, every caller waits out its timeout, their threads and connections fill,
//! and the outage climbs the call graph while retries keep the dependency from getting up. A
//! breaker stops calling it, answers at once, and sends a few probes to find out when it is back.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

mod batch;
mod blame;
mod breaker;
mod census;
mod circuit;
mod config;
mod filter;
mod history;
mod policy;
#[cfg(test)]
mod tests;
mod throttle;
mod timing;

pub use config::{Config, FailOver, Failures, Force, RuleConfig, Scope, Throttle};
pub use filter::CircuitBreaker;
