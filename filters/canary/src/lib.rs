//! A bad release that reaches everyone at once is an outage. This filter puts each request in a
//! lane for the proxy to route on, so that a release meets a few users first: the same ones on every
//! proxy and at every hop. If their lane does worse than the default one, a guard sends them back.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

mod baggage;
pub mod bucket;
pub mod config;
mod filter;
mod guard;
mod lane;
mod release;
mod share;
#[cfg(test)]
mod tests;
mod visitor;
mod watch;

pub use config::Config;
pub use filter::Canary;
