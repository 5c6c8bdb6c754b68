//! Limits that many proxies share through a server of Envoy's rate limit protocol.
//!
//! A proxy buys allowance from the server in batches and keeps it as `stock`, which all its workers
//! draw on. `limit` decides a request from the stock, `calls` runs the errands that it asks for,
//! `service` knows whether the server is up, and `protocol` is the wire format.

mod calls;
mod limit;
pub mod protocol;
mod service;
mod stock;

pub use self::calls::Calls;
pub use self::limit::FleetLimit;
pub use self::service::Service;
pub use self::stock::Ask;
