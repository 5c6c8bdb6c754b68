//! Stops one client, or one runaway job, from taking a service away from everyone else.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

mod config;
mod filter;

pub use config::{Algorithm, Config, RuleConfig};
pub use filter::RateLimit;
