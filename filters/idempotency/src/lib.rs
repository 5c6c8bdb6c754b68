//! A payment goes through, its response is lost, and the caller retries: the card is charged twice.
//! This filter runs the first request that has a given `Idempotency-Key`, and answers every other
//! from its record, on one proxy or across a fleet.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

mod attempt;
mod config;
mod etcd;
mod filter;
mod identity;
mod local;
mod plan;
mod quota;
mod record;
#[cfg(test)]
mod tests;
mod trouble;

pub use config::{CompareBody, Config, Replies, RuleConfig, RunAgain, Store};
pub use filter::{DEFAULT_METHODS, Idempotency};
