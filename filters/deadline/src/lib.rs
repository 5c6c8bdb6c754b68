//! One slow service takes down the chain above it: every hop keeps working for callers that have
//! left, and every hop's retries multiply those of the last.
//!
//! This filter gives each request a time budget that shrinks from hop to hop, and keeps retries to
//! a share of first attempts.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

mod adaptive;
mod caller;
mod config;
mod filter;
mod retry_budget;
#[cfg(test)]
mod tests;
mod timeout;

pub use config::{AdaptiveConfig, Config, RetryBudgetConfig, RuleConfig};
pub use filter::Deadlines;
