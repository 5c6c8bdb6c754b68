//! Stops one client, or one runaway job, from taking a service away from everyone else, and stops a
//! service from running through a third party's quota.
//!
//! A `meter` is the arithmetic of one algorithm. A `limiter` is one limit for every key: `local` applies
//! a meter to each key's shared record, and `fleet` buys allowance from a server. A `policy` is one rule:
//! whom it limits, and by which limiter. `admission` takes a request past all of its rules, or none.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

mod admission;
mod claim;
mod client;
mod clock;
mod config;
mod fields;
mod filter;
mod fleet;
mod hold_off;
mod limiter;
mod local;
mod meter;
mod policy;
mod quota;
mod record;
mod ruling;
#[cfg(test)]
mod tests;

pub use config::{Algorithm, Config, OverrideConfig, RuleConfig, Scope, When};
pub use filter::RateLimit;
pub use fleet::protocol::{CLIENT_ENTRY, RULE_ENTRY, ServerLimit};
