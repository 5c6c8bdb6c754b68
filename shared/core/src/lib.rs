//! What Seawall's filters share. Nothing here does I/O: the proxy is behind the [`host::Host`]
//! trait, so the same code runs in Envoy, in the `seawall` command and in simulations.
//!
//! A filter implements [`Filter`], builds its [`Rules`] through a [`Setup`], and reads each request
//! through an [`Exchange`]. A [`runtime::Runtime`] runs a list of filters on one worker.

#![cfg_attr(not(test), no_std)]
#![cfg_attr(test, allow(clippy::arithmetic_side_effects, clippy::disallowed_methods))]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod attribute;
pub mod audience;
pub mod callout;
pub mod config;
pub mod deadline;
pub mod engine;
pub mod env;
pub mod exchange;
pub mod feature;
pub mod filter;
pub mod fleet;
pub mod headers;
pub mod host;
pub mod http_date;
pub mod key;
pub mod matcher;
pub mod metrics;
pub mod path;
pub mod pressure;
pub mod reason;
pub mod recording;
pub mod reply;
pub mod rules;
pub mod runtime;
pub mod setup;
pub mod state;
pub mod status;
pub mod switches;
pub mod time;
pub mod trace;
pub mod window;

pub use attribute::{Attribute, Value};
pub use audience::Audience;
pub use config::{ConfigError, Percent, Size};
pub use env::{Direction, Env, PerDirection, StreamId, WorkerId};
pub use exchange::{Address, Answer, Exchange};
pub use feature::Feature;
pub use filter::{Filter, Hooks, Kind, Verdict, Wakeup};
pub use headers::{HeaderName, HeaderValue, Headers};
pub use key::{Key, KeyValue};
pub use log::Level;
pub use matcher::Match;
pub use metrics::{Counter, Gauge, Histogram};
pub use reason::Reason;
pub use reply::{Refusal, Reply, ReplyConfig};
pub use rules::{Mode, Rule, RuleId, Rules};
pub use setup::Setup;
pub use state::{Change, SharedCell, StateError, Table, Worth};
pub use time::{Duration, Instant, UnixTime};
