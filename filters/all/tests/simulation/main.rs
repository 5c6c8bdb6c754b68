//! The whole bundle on many workers, under races, failing hostcalls, clock steps, cancels, reloads
//! and VM deaths, held to every filter's invariants.
//!
//! A seed fixes a run. `SEEDS=5000` runs that many, and `SEED=17` repeats one.

#![cfg(not(target_arch = "wasm32"))]
#![allow(clippy::arithmetic_side_effects, clippy::disallowed_methods, clippy::indexing_slicing)]
#![allow(clippy::expect_used, clippy::panic)]

mod config;
mod invariants;
mod recovery;
mod run;
mod upstream;
mod visit;
mod weather;

use std::collections::BTreeMap;
use std::panic::{catch_unwind, resume_unwind};

use run::Run;

const QUICK_SEEDS: u64 = 16;

/// An invariant about something that never happened would prove nothing.
const MUST_HAPPEN: [&str; 18] = [
    "served",
    "rate_limited",
    "retry_budget",
    "deadline_exceeded",
    "replayed",
    "in_progress",
    "outcome_unknown",
    "key_mismatch",
    "stale",
    "fallback",
    "circuit_open",
    "overloaded",
    "queue_timeout",
    "waited, then served",
    "cancelled",
    "lost with its VM",
    "met a failing hostcall",
    "lost a race",
];

fn number_from(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable}={text} is not a whole number")))
}

#[test]
fn every_invariant_holds_in_any_weather() {
    let seeds = number_from("SEED").map_or(0..number_from("SEEDS").unwrap_or(QUICK_SEEDS), |seed| seed..seed + 1);
    let mut happened = BTreeMap::<String, u64>::new();
    for seed in seeds.clone() {
        let events = catch_unwind(|| Run::new(seed).play()).unwrap_or_else(|failure| {
            eprintln!("To repeat this: make simulate SEED={seed}");
            resume_unwind(failure)
        });
        events.into_iter().for_each(|(event, count)| *happened.entry(event).or_default() += count);
    }
    println!("Seeds {seeds:?}: {happened:#?}");
    if seeds.end - seeds.start >= QUICK_SEEDS {
        for event in MUST_HAPPEN {
            assert!(happened.get(event).is_some_and(|&count| count > 0), "no request was ever {event:?}");
        }
    }
}
