//! End-to-end tests of the modules in `dist/`, in real Envoy.
//!
//! Each topic is one test binary, `tests/<topic>.rs` or `tests/<topic>/main.rs`, written on
//! `seawall_harness`. Tests assert behaviour, never speed.
