//! A dependency dies, and every page that needs it dies too, although it gave a good answer to the
//! same request a second ago. This filter keeps those answers, and gives the last one, or a fixed
//! fallback, when the upstream cannot answer or should be spared.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

mod attempt;
mod cache_control;
mod cause;
mod config;
mod copies;
mod cors;
mod filter;
mod flights;
mod freshness;
mod plan;
mod storable;
mod store;
#[cfg(test)]
mod tests;
mod variant;

pub use config::{Config, RuleConfig, Trigger};
pub use filter::Degrade;
