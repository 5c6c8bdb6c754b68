//! The rate-limit module in real Envoy, with four workers.

mod examples;
mod limits;
mod state;
