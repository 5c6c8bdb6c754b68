//! State that all of a proxy's workers share.
//!
//! Every change is a pure function from (state, now) to (change, verdict), applied by one bounded
//! compare-and-swap loop. The function may run more than once, so it must have no other effect.

mod directory;
mod ledger;
pub(crate) mod memo;
mod page;
mod region;
pub mod slots;
mod space;
mod table;

use alloc::vec::Vec;
use core::hash::{Hash, Hasher};

use siphasher::sip::SipHasher13;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub use memo::Memo;
pub use region::{Region, SharedCell};
pub(crate) use space::Space;
pub use table::{Table, Worth};

use crate::{Env, Instant};

/// With 32 workers doing nothing else, one update in 3,000 would need more tries than this.
const MOST_ATTEMPTS: u32 = 256;

/// Each is already counted in a metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateError {
    /// The host failed a call. Let the request pass.
    Host,
    /// Other workers kept winning. A limit must refuse rather than overshoot.
    Contended,
    /// The table has no room for a new key, and nothing that it may evict.
    Full,
}

/// What a state change does to its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<T> {
    /// Writes nothing, which halves the cost.
    Keep,
    Put(T),
    Remove,
}

/// A fixed-size record, stored as its own bytes. Derive zerocopy's three traits on a `repr(C)`
/// struct without padding.
pub trait Record: FromBytes + IntoBytes + Immutable {}

impl<T: FromBytes + IntoBytes + Immutable> Record for T {}

/// The stored form of a [`SharedCell`]'s value. Implement it for values whose size varies.
pub trait Codec: Sized {
    /// Must not be empty.
    fn encode(&self) -> Vec<u8>;
    fn decode(bytes: &[u8]) -> Option<Self>;
}

impl<T: Record> Codec for T {
    fn encode(&self) -> Vec<u8> {
        self.as_bytes().to_vec()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        Self::read_from_bytes(bytes).ok()
    }
}

/// A number for a name that an operator chose, the same on every worker.
pub(crate) fn tag(name: &impl Hash) -> u64 {
    let mut hasher = SipHasher13::new();
    name.hash(&mut hasher);
    hasher.finish()
}

/// The compare-and-swap loop. A missing value reads as empty, and since the host cannot delete,
/// writing an empty one removes it.
fn swap<V>(
    env: &Env<'_>,
    key: &[u8],
    mut step: impl FnMut(Vec<u8>, Instant) -> (Option<Vec<u8>>, V),
) -> Result<V, StateError> {
    for _ in 0..MOST_ATTEMPTS {
        let (stored, version) = env.checked(env.host().get_shared(key)).ok_or(StateError::Host)?.unzip();
        // Read after the value, the clock is never behind a time that another worker stored in it.
        let (changed, verdict) = step(stored.unwrap_or_default(), env.read_clock());
        let Some(changed) = changed else { return Ok(verdict) };
        if env.checked(env.host().swap_shared(key, &changed, version)).ok_or(StateError::Host)? {
            return Ok(verdict);
        }
    }
    env.count(env.plugin.metrics.contended);
    Err(StateError::Contended)
}

/// [`swap`] for a typed value. One that does not decode reads as missing.
fn update<T: Codec, V>(
    env: &Env<'_>,
    key: &[u8],
    mut step: impl FnMut(Option<T>, Instant) -> (Change<T>, V),
) -> Result<V, StateError> {
    swap(env, key, |stored, now| match step(if stored.is_empty() { None } else { T::decode(&stored) }, now) {
        (Change::Keep, verdict) => (None, verdict),
        (Change::Put(value), verdict) => (Some(value.encode()), verdict),
        (Change::Remove, verdict) => ((!stored.is_empty()).then(Vec::new), verdict),
    })
}
