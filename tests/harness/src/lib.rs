//! Runs real Envoy between a scripted client and scripted upstreams.
//!
//! ```ignore
//! use seawall_harness::{Config, Reply, Request, Upstream};
//!
//! #[tokio::test]
//! async fn a_burst_is_exact_across_workers() {
//!     let upstream = Upstream::start(Reply::ok().body("hello")).await;
//!     let document = "
//!         rate_limit:
//!           rules:
//!             - { name: all, limit: 100, per: 1h }";
//!     let envoy = Config::modules(document).upstream(&upstream).start().await;
//!
//!     let tally = envoy.load(1000, 32, |_| Request::get("/")).await;
//!     assert_eq!((tally.status(200), upstream.count()), (100, 100));
//!
//!     let refused = envoy.send(Request::get("/").header("x-user-id", "7")).await;
//!     assert_eq!((refused.status, refused.reason()), (429, Some("rate_limited")));
//! }
//! ```
//!
//! Build the modules that a test loads first:
//! `make PROFILE=quick dist/rate-limit.wasm && cargo test -p seawall-e2e --test rate_limit`.
//!
//! | To | Use |
//! |---|---|
//! | Describe an Envoy | [`Config`] and [`Plugin`]; [`Example`] for a file in `envoy-configs/` |
//! | Read stats and logs, push a new document | [`Envoy`] |
//! | Send requests | [`Client`], which an [`Envoy`] derefs to, and [`Request`] |
//! | Play the service | [`Upstream`] and [`Reply`] |
//! | Run a fleet's services | [`Etcd`], [`Limitador`] and [`Redis`] |
//! | Scrape and query metrics | [`Prometheus`] |
//! | Run the `seawall` command | [`seawall`] |
//! | Script a body, on either side | [`Message`] |
//! | Order events without sleeping | [`Gate`], [`eventually`] and the `wait_for_*` methods |
//!
//! Whatever goes wrong in the harness panics, and every wait gives up after [`PATIENCE`]. Dropping
//! an [`Envoy`] stops it, and fails the test if it crashed or a module trapped. A failing test
//! prints the end of Envoy's log.
//!
//! Each start has V8 compile each module, which is most of a test's cost. Prefer a single module
//! to the bundle, and one Envoy with several rules to several Envoys.
//!
//! `ENVOY` names the binary, `ENVOY_VERSION` a pinned download, and `ENVOY_IMAGE` a Docker image to
//! run instead. `ENVOY_LOG=wasm:debug` sets component log levels.

mod client;
mod command;
mod config;
mod connection;
mod envoy;
mod example;
mod limitador;
mod message;
mod plugin;
mod port;
mod process;
mod prometheus;
mod report;
mod response;
mod servers;
mod upstream;
mod wait;
mod yaml;

use std::path::Path;

pub use client::{Client, Pending};
pub use command::{Ran, seawall};
pub use config::Config;
pub use connection::{Connection, Streaming};
pub use envoy::{Envoy, LogEntry};
pub use example::Example;
pub use limitador::Limitador;
pub use message::{Message, Reply, Request, grpc_frame};
pub use plugin::Plugin;
pub use port::Port;
pub use prometheus::{Prometheus, promtool};
pub use report::{Table, is_selected, percentile};
pub use response::{Response, Tally};
pub use servers::{Etcd, Nginx, Redis};
pub use upstream::{Received, Upstream};
pub use wait::{Gate, PATIENCE, eventually};

/// Why an exchange broke off.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// The checkout, which is Envoy's working directory.
pub fn repository() -> &'static Path {
    let harness = Path::new(env!("CARGO_MANIFEST_DIR"));
    harness.ancestors().nth(2).expect("the harness lives in tests/harness")
}
