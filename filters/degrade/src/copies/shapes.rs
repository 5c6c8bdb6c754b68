//! Packs a [`Selector`] into four bytes, so that a fixed-size record can list those of its URL.

use alloc::vec::Vec;

use seawall_core::state::Region;
use seawall_core::{Env, Setup};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::storable::NotStored;
use crate::variant::{Coding, Selector};

const CODING_BITS: u32 = 3;
const MOST_NAMES: usize = 29;
const LONGEST_NAME: usize = 100;

/// The coding plus one, and above it a bit for each of the rule's [`VaryNames`]. Zero is no shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct Shape(u32);

/// Every header name that the rule's responses have varied on, joined by commas. It only grows.
pub struct VaryNames(Region);

impl VaryNames {
    pub fn new(setup: &mut Setup<'_>) -> Self {
        Self(setup.region("vary_names.1"))
    }

    pub fn pack(&self, env: &Env<'_>, selector: &Selector) -> Result<Shape, NotStored> {
        let coding = u32::from(selector.coding.0).saturating_add(1);
        if selector.names.is_empty() {
            return Ok(Shape(coding));
        }
        let bits = self.0.swap(env, 0, |stored, _| {
            let mut known: Vec<&[u8]> = split(&stored).collect();
            let (known_before, mut bits) = (known.len(), 0u32);
            for name in &selector.names {
                let place = known.iter().position(|other| other == name).unwrap_or(known.len());
                if place >= MOST_NAMES || name.len() > LONGEST_NAME {
                    return (None, None);
                }
                if place == known.len() {
                    known.push(name);
                }
                bits |= 1 << place;
            }
            ((known.len() > known_before).then(|| known.join(&b',')), Some(bits))
        })?;
        Ok(Shape(bits.ok_or(NotStored::Vary)? << CODING_BITS | coding))
    }

    pub fn unpack(&self, env: &Env<'_>, Shape(shape): Shape) -> Option<Selector> {
        let bits = shape >> CODING_BITS;
        let coding = Coding(((shape ^ (bits << CODING_BITS)) as u8).checked_sub(1)?);
        let stored = if bits == 0 { Vec::new() } else { self.0.read(env, 0).ok()? };
        let chosen = split(&stored).take(MOST_NAMES).enumerate().filter(|(place, _)| bits >> place & 1 == 1);
        let mut names: Vec<Vec<u8>> = chosen.map(|(_, name)| name.into()).collect();
        names.sort_unstable();
        Some(Selector { coding, names })
    }
}

fn split(stored: &[u8]) -> impl Iterator<Item = &[u8]> {
    stored.split(|&byte| byte == b',').filter(|name| !name.is_empty())
}
