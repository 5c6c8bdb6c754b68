//! Cells that hold values of any size, and the account of their bytes.
//!
//! A slot is charged for before it is filled. Whoever empties it, by compare-and-swap, gives the
//! charge back, so workers that race to free one slot cannot free it twice.

use alloc::vec::Vec;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::ledger::Ledger;
use crate::state::Region;
use crate::{Env, Gauge, Instant, StateError};

const LEDGER_CELL: u32 = 0;

/// Charges are rounded up to this, so that a value whose length wavers can stay in its slot.
const BLOCK: usize = 256;

/// Values leave a quarter of `max_memory` to the state that limits depend on.
pub const SHARE_OF_MEMORY: f64 = 0.75;

/// What a slot begins with. The key and the value follow.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Label {
    pub digest: [u8; 16],
    pub version: Instant,
    pub written_at: Instant,
    pub key_length: u64,
}

impl Label {
    fn of(contents: &[u8]) -> Option<Self> {
        Self::read_from_prefix(contents).ok().map(|(label, _)| label)
    }
}

pub fn charge(contents: &[u8]) -> u64 {
    contents.len().next_multiple_of(BLOCK) as u64
}

pub struct Slots {
    pub region: Region,
    pub limit: u64,
    pub bytes: Gauge,
}

impl Slots {
    /// The value in `slot`, only if it was stored under exactly `key`.
    pub fn read(&self, env: &Env<'_>, slot: u32, key: &[u8]) -> Option<Value> {
        let contents = self.region.read(env, slot).ok()?;
        let (label, rest) = Label::read_from_prefix(&contents).ok()?;
        let is_ours = label.key_length == key.len() as u64 && rest.starts_with(key);
        is_ours.then(|| Value { start: size_of::<Label>().saturating_add(key.len()), version: label.version, contents })
    }

    pub fn label(&self, env: &Env<'_>, slot: u32) -> Option<Label> {
        Label::of(&self.region.read(env, slot).ok()?)
    }

    pub fn ledger(&self, env: &Env<'_>) -> Result<Ledger, StateError> {
        Ok(Ledger::decode(&self.region.read(env, LEDGER_CELL)?))
    }

    /// Writes over an older value of the same key and charge, and says whether there was one.
    pub fn overwrite(&self, env: &Env<'_>, slot: u32, label: &Label, contents: &[u8]) -> Result<bool, StateError> {
        self.region.swap(env, slot, |old, _| {
            let is_older =
                Label::of(&old).is_some_and(|old| old.digest == label.digest && old.version <= label.version);
            let fits = is_older && charge(&old) == charge(contents);
            (fits.then(|| contents.into()), fits)
        })
    }

    /// Puts `contents` in a free slot, if the limits allow. `credit` is about to be freed.
    pub fn fill(&self, env: &Env<'_>, contents: &[u8], credit: u64) -> Result<Option<u32>, StateError> {
        let bytes = charge(contents);
        let taken = self.edit_ledger(env, |ledger| ledger.take(bytes, self.limit.saturating_add(credit)))?;
        let Some(slot) = taken else { return Ok(None) };
        let share = SHARE_OF_MEMORY + credit as f64 / env.settings().max_memory.0 as f64;
        let reserved = self.region.reserve(env, slot, bytes, share.min(1.0));
        if reserved != Ok(true) {
            self.give_back(env, slot, bytes);
            return reserved.map(|_| None);
        }
        if let Err(error) = self.region.swap(env, slot, |_, _| (Some(contents.into()), ())) {
            self.region.release(env, bytes);
            self.give_back(env, slot, bytes);
            return Err(error);
        }
        env.adjust(self.bytes, bytes as i64);
        Ok(Some(slot))
    }

    /// Empties `slot` if it still holds a value that `is_meant`. Returns the bytes that this freed.
    pub fn free(&self, env: &Env<'_>, slot: u32, is_meant: impl Fn(&Label) -> bool) -> u64 {
        let emptied = self.region.swap(env, slot, |old, _| match Label::of(&old) {
            Some(label) if is_meant(&label) => (Some(Vec::new()), Some(charge(&old))),
            _ => (None, None),
        });
        let Ok(Some(bytes)) = emptied else { return 0 };
        self.region.release(env, bytes);
        self.give_back(env, slot, bytes);
        env.adjust(self.bytes, (bytes as i64).saturating_neg());
        bytes
    }

    fn give_back(&self, env: &Env<'_>, slot: u32, bytes: u64) {
        // A failure is counted, and errs toward holding less.
        let _ = self.edit_ledger(env, |ledger| {
            ledger.give_back(slot, bytes);
            Some(())
        });
    }

    /// Stores the edit only if it returns something.
    fn edit_ledger<V>(&self, env: &Env<'_>, edit: impl Fn(&mut Ledger) -> Option<V>) -> Result<Option<V>, StateError> {
        self.region.swap(env, LEDGER_CELL, |stored, _| {
            let mut ledger = Ledger::decode(&stored);
            let result = edit(&mut ledger);
            (result.is_some().then(|| ledger.encode()), result)
        })
    }
}

/// A value that was read from the store.
pub struct Value {
    contents: Vec<u8>,
    start: usize,
    pub version: Instant,
}

impl Value {
    pub fn bytes(&self) -> &[u8] {
        self.contents.get(self.start..).unwrap_or_default()
    }
}
