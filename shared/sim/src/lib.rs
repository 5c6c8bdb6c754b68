//! An in-memory proxy with many workers and a fake clock. It runs the real engine and filters, and
//! behaves as Envoy does where they could tell. A seed fixes everything, so failures repeat.
//!
//! ```no_run
//! # use seawall_core::{Duration, Kind};
//! # use seawall_sim::{Proxy, Request, Response};
//! # let filters: &'static [Kind] = &[];
//! let proxy = Proxy::start(filters, r#"{"rate_limit": {"rules": []}}"#, 4);
//!
//! // One whole exchange, on the next worker in turn.
//! let response = proxy.call(Request::get("/api").header("x-user-id", "ada"), Response::new(200));
//! assert_eq!(response.reason(), None);
//!
//! // Or step by step.
//! let call = proxy.send(Request::get("/api"));
//! proxy.advance(Duration::from_millis(30));
//! assert!(call.is_upstream());
//! call.respond(Response::new(503));
//! assert_eq!(proxy.metric("host_errors"), 0);
//! ```

mod call;
mod callout;
mod host;
mod messages;
mod proxy;
mod trace;
mod world;

pub use call::Call;
pub use callout::Callout;
pub use messages::{Request, Response};
pub use proxy::{Action, Proxy};
pub use trace::Traced;
pub use world::{Faults, Hostcall};
