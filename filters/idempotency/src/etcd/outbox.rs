//! Envoy cancels a configuration's calls as it unloads it, which is just when its last request ends.
//! The writes that were cut off wait here, in shared state, for a worker of the next configuration.

use alloc::vec::Vec;

use seawall_core::recording::{push_part, take_part};
use seawall_core::state::Codec;
use seawall_core::{Change, Duration, Env, Setup, SharedCell};

use super::Swap;

const MOST_BYTES: usize = 4 << 20;

struct Swaps(Vec<u8>);

impl Codec for Swaps {
    fn encode(&self) -> Vec<u8> {
        self.0.clone()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        Some(Self(bytes.into()))
    }
}

pub struct Outbox(SharedCell<Swaps>);

impl Outbox {
    pub fn new(setup: &mut Setup<'_>) -> Self {
        Self(setup.common_cell("outbox.1"))
    }

    /// Returns how many there was no room for.
    pub fn leave(&self, env: &Env<'_>, swaps: &[Swap]) -> u32 {
        let left = self.0.update(env, |waiting, _| {
            let (mut bytes, mut lost) = (waiting.map_or_else(Vec::new, |waiting| waiting.0), 0u32);
            for swap in swaps {
                if bytes.len().saturating_add(swap.value.len()) > MOST_BYTES {
                    lost = lost.saturating_add(1);
                    continue;
                }
                for part in [&*swap.key, &swap.expected, &swap.value, &swap.span.as_nanos().to_le_bytes()] {
                    push_part(&mut bytes, part);
                }
            }
            (Change::Put(Swaps(bytes)), lost)
        });
        left.unwrap_or(swaps.len() as u32)
    }

    pub fn collect(&self, env: &Env<'_>) -> Vec<Swap> {
        let Ok(Some(Swaps(bytes))) = self.0.update(env, |waiting, _| (Change::Remove, waiting)) else {
            return Vec::new();
        };
        let mut rest = bytes.as_slice();
        let next = || {
            let mut part = || take_part(&mut rest);
            let (key, expected, value) = (part()?.into(), part()?.into(), part()?.into());
            Some(Swap {
                key,
                expected,
                value,
                span: Duration::from_nanos(u64::from_le_bytes(part()?.try_into().ok()?)),
            })
        };
        core::iter::from_fn(next).collect()
    }
}
