//! The parts that drills are made of: an open-loop [`Load`], its [`Samples`], a [`Service`] of
//! limited capacity and a [`Chart`]. `drills/flood.rs` is a short example.

mod chart;
mod load;
mod samples;
mod service;

pub use chart::Chart;
pub use load::{Call, Load};
pub use samples::{Sample, Samples};
pub use service::Service;
