use alloc::vec::Vec;
use core::hash::Hash;
use core::marker::PhantomData;

use siphasher::sip128::{Hasher128, SipHasher13};
use zerocopy::IntoBytes;

use super::space::CellKey;
use super::{Change, Codec, StateError, swap, update};
use crate::{Direction, Env, Instant};

/// What Envoy spends on a key apart from its value.
const CELL_OVERHEAD: u64 = 128;

/// One rule's numbered cells of bytes. Cell 0 is free of charge. Any other must be named in a
/// [`reserve`](Self::reserve) before it is written, or it will outlive the rule; keep numbers dense.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    index: usize,
    is_per_direction: bool,
}

impl Region {
    pub(crate) fn new(index: usize, is_per_direction: bool) -> Self {
        Self { index, is_per_direction }
    }

    /// Empty if the cell was never written.
    pub fn read(&self, env: &Env<'_>, cell: u32) -> Result<Vec<u8>, StateError> {
        self.swap(env, cell, |stored, _| (None, stored))
    }

    /// Applies a pure change to a cell: `step` returns the bytes to store, if any, and a verdict.
    pub fn swap<V>(
        &self,
        env: &Env<'_>,
        cell: u32,
        step: impl FnMut(Vec<u8>, Instant) -> (Option<Vec<u8>>, V),
    ) -> Result<V, StateError> {
        swap(env, self.key(env, cell)?.as_bytes(), step)
    }

    /// Charges a cell of `bytes` to `max_memory`, unless that would fill more than `share` of it.
    /// What can be fetched again takes a share below 1, to leave room for what cannot.
    pub fn reserve(&self, env: &Env<'_>, cell: u32, bytes: u64, share: f64) -> Result<bool, StateError> {
        let limit = (env.settings().max_memory.0 as f64 * share) as u64;
        env.plugin.space.reserve(env, self.number(env)?, cell, bytes.saturating_add(CELL_OVERHEAD), limit)
    }

    /// Undoes one [`reserve`](Self::reserve) of `bytes`.
    pub fn release(&self, env: &Env<'_>, bytes: u64) {
        if let Ok(number) = self.number(env) {
            env.plugin.space.release(env, number, bytes.saturating_add(CELL_OVERHEAD));
        }
    }

    fn number(&self, env: &Env<'_>) -> Result<u16, StateError> {
        env.plugin.space.membership(env)?.numbers.get(self.index).copied().ok_or(StateError::Host)
    }

    /// Differs between regions and directions, in every part of its bits.
    pub(super) fn salt(&self, env: &Env<'_>) -> u64 {
        ((self.index as u64) << 2 | env.direction() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    pub(super) fn key(&self, env: &Env<'_>, cell: u32) -> Result<CellKey, StateError> {
        let direction = if self.is_per_direction { env.direction() } else { Direction::Unspecified };
        Ok(env.plugin.space.cell_key(self.number(env)?, direction, cell))
    }
}

impl Env<'_> {
    /// A hash that all workers agree on and no client can predict.
    pub fn digest(&self, key: &(impl Hash + ?Sized)) -> Result<u128, StateError> {
        let mut hasher = SipHasher13::new_with_key(&self.plugin.space.membership(self)?.secret);
        key.hash(&mut hasher);
        Ok(hasher.finish128().as_u128())
    }
}

/// One value that all workers share. The filter bounds its size.
#[derive(Debug)]
pub struct SharedCell<T> {
    region: Region,
    value: PhantomData<T>,
}

impl<T: Codec> SharedCell<T> {
    pub(crate) fn new(region: Region) -> Self {
        Self { region, value: PhantomData }
    }

    pub fn get(&self, env: &Env<'_>) -> Result<Option<T>, StateError> {
        self.update(env, |value, _| (Change::Keep, value))
    }

    /// Applies a pure change. The time that `step` gets is never before one stored in the value.
    pub fn update<V>(
        &self,
        env: &Env<'_>,
        step: impl FnMut(Option<T>, Instant) -> (Change<T>, V),
    ) -> Result<V, StateError> {
        update(env, self.region.key(env, 0)?.as_bytes(), step)
    }
}
