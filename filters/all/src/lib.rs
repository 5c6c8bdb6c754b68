//! The bundle: every filter in one module, so that a request enters one VM and is read once.

#![no_std]
#![forbid(unsafe_code)]

use seawall_core::Kind;

/// In the order that a request meets them. Degrade stands outside the breaker and the shedder, so
/// that it can answer in place of their refusals.
pub const FILTERS: &[Kind] = &[
    Kind::of::<seawall_canary::Canary>(),
    Kind::of::<seawall_rate_limit::RateLimit>(),
    Kind::of::<seawall_deadline::Deadlines>(),
    Kind::of::<seawall_idempotency::Idempotency>(),
    Kind::of::<seawall_degrade::Degrade>(),
    Kind::of::<seawall_circuit_breaker::CircuitBreaker>(),
    Kind::of::<seawall_load_shed::LoadShed>(),
];
