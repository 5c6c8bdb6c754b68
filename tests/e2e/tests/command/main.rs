//! The `seawall` command against real Envoy and etcd.

mod hosts;
mod scalars;
mod switch;
mod top;
