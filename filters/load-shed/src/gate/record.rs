//! A [`Gate`] as bytes: a fixed part, then the lines, then the tenants' holdings.

use alloc::vec::Vec;

use seawall_core::Instant;
use seawall_core::state::Codec;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

use super::slots::{Slots, Totals};
use super::strain::Strain;
use super::{Gate, Line};
use crate::auto::Controller;
use crate::priority::PerPriority;

#[derive(TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Fixed {
    auto: Controller,
    dropped: PerPriority<Instant>,
    strain: Strain,
    totals: Totals,
    lines: u64,
}

impl Gate {
    /// Change the number with any stored type: old and new code share cells during an upgrade.
    pub const LAYOUT: &str = "gate.1";
}

impl Codec for Gate {
    fn encode(&self) -> Vec<u8> {
        let Self { auto, dropped, strain, slots, lines } = self;
        let fixed = Fixed {
            auto: auto.clone(),
            dropped: *dropped,
            strain: *strain,
            totals: slots.totals,
            lines: lines.len() as u64,
        };
        [fixed.as_bytes(), lines.as_bytes(), slots.holdings.as_bytes()].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (Fixed { auto, dropped, strain, totals, lines }, rest) = Fixed::try_read_from_prefix(bytes).ok()?;
        let (lines, holdings) = rest.split_at_checked(usize::try_from(lines).ok()?.checked_mul(size_of::<Line>())?)?;
        let slots = Slots { totals, holdings: read_all(holdings)? };
        Some(Self { auto, dropped, strain, slots, lines: read_all(lines)? })
    }
}

fn read_all<T: TryFromBytes>(mut bytes: &[u8]) -> Option<Vec<T>> {
    let mut records = Vec::new();
    while !bytes.is_empty() {
        let (record, rest) = T::try_read_from_prefix(bytes).ok()?;
        records.push(record);
        bytes = rest;
    }
    Some(records)
}
