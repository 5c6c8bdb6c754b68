//! Tests of `seawall-core` that need a host.

mod attributes;
mod engine;
mod filters;
mod regions;
mod switches;
mod table;
