//! Stops one client, or one runaway job, from taking a service away from everyone else, and stops a
//! service from running through a third party's quota.
//!
//! A `meter` is the arithmetic of one algorithm. A `limiter` applies a meter to each key's shared
//! record. A `policy` is one rule: whom it limits, and by which limiter. `admission` takes a request
//! past all of its rules, or none.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

mod admission;
mod claim;
mod client;
mod config;
mod fields;
mod filter;
mod hold_off;
mod limiter;
mod meter;
mod policy;
mod quota;
mod record;
#[cfg(test)]
mod tests;

pub use config::{Algorithm, Config, OverrideConfig, RuleConfig, When};
pub use filter::RateLimit;
