//! One plugin's part of the host's shared data: its regions, and the memory that they take.

use alloc::vec::Vec;
use core::cell::{Cell, OnceCell};

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::directory::Directory;
use super::{Change, StateError, swap, tag, update};
use crate::{Direction, Duration, Env, Instant};

/// Part of every key, so that a change to the layouts in this folder starts afresh.
const FORMAT: u8 = 1;

/// A reload can unload the old configuration a moment before the new one joins.
const GRACE: Duration = Duration::from_secs(10);

/// While memory is short, look for abandoned regions this often.
const RECLAIM_INTERVAL: Duration = Duration::from_secs(1);

/// The cell in which each region keeps its [`Usage`].
const USAGE_CELL: u32 = u32::MAX;

/// Fifteen bytes: short enough for the host's strings to hold without allocating.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct CellKey {
    plugin: U64,
    region: U16,
    direction: u8,
    cell: U32,
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Usage {
    bytes: u64,
    highest_cell: u32,
    /// Another plugin can write anything here, and a wipe must not run through billions of cells for that.
    check: u32,
}

impl Usage {
    fn new(bytes: u64, highest_cell: u32) -> Self {
        Self { bytes, highest_cell, check: tag(&highest_cell) as u32 }
    }

    fn highest_cell(self) -> u32 {
        if self.check == tag(&self.highest_cell) as u32 { self.highest_cell } else { 0 }
    }
}

pub(super) struct Membership {
    pub secret: [u8; 16],
    /// For each region that the configuration asked for, its number.
    pub numbers: Vec<u16>,
}

pub(crate) struct Space {
    /// Several plugins can share one map, as all of Istio's do.
    plugin: u64,
    owners: Vec<u64>,
    membership: OnceCell<Membership>,
    last_reclaim: Cell<Instant>,
}

impl Space {
    pub(crate) fn new(plugin_name: &[u8], owners: Vec<u64>) -> Self {
        Self {
            plugin: tag(&("seawall", FORMAT, plugin_name)),
            owners,
            membership: OnceCell::new(),
            last_reclaim: Cell::default(),
        }
    }

    /// Joins now rather than at the first request, so that an idle rule's state is not reclaimed.
    pub(crate) fn join_early(&self, env: &Env<'_>) {
        if !self.owners.is_empty() {
            let _ = self.membership(env);
        }
    }

    pub(crate) fn leave(&self, env: &Env<'_>) {
        if let Some(membership) = self.membership.get() {
            let _ = self.edit_directory(env, |directory, now| {
                directory.leave(&membership.numbers, now);
                Some(())
            });
        }
    }

    /// True for just one caller, among all workers and reloads, each time that `subject` has news.
    pub(crate) fn is_first_to_see(&self, env: &Env<'_>, subject: &[u8], news: u64) -> bool {
        let claim = |seen, _| if seen == Some(news) { (Change::Keep, false) } else { (Change::Put(news), true) };
        update(env, &self.named_key(subject), claim).unwrap_or(true)
    }

    pub(super) fn membership(&self, env: &Env<'_>) -> Result<&Membership, StateError> {
        if let Some(membership) = self.membership.get() {
            return Ok(membership);
        }
        let join = |directory: &mut Directory, _| {
            Some(Membership { numbers: directory.join(&self.owners)?, secret: directory.secret })
        };
        // First, or a rule that comes back would find state that has missed what happened meanwhile.
        self.reclaim(env, GRACE);
        let mut joined = self.edit_directory(env, join)?;
        if joined.is_none() && self.reclaim(env, Duration::ZERO) {
            joined = self.edit_directory(env, join)?;
        }
        let joined = joined.ok_or(StateError::Full)?;
        Ok(self.membership.get_or_init(|| joined))
    }

    pub(super) fn cell_key(&self, region: u16, direction: Direction, cell: u32) -> CellKey {
        CellKey { plugin: self.plugin.into(), region: region.into(), direction: direction as u8, cell: cell.into() }
    }

    /// Takes `bytes` for a region if the plugin's total then stays within `limit`.
    pub(super) fn reserve(
        &self,
        env: &Env<'_>,
        region: u16,
        cell: u32,
        bytes: u64,
        limit: u64,
    ) -> Result<bool, StateError> {
        let take = || {
            update(env, &self.named_key(b"memory"), |used: Option<u64>, _| {
                match used.unwrap_or(0).saturating_add(bytes) {
                    total if total <= limit => (Change::Put(total), true),
                    _ => (Change::Keep, false),
                }
            })
        };
        let may_reclaim = || env.now() - self.last_reclaim.get() >= RECLAIM_INTERVAL;
        if !(take()? || (may_reclaim() && self.reclaim(env, Duration::ZERO) && take()?)) {
            return Ok(false);
        }
        env.adjust(env.plugin.metrics.memory_bytes, bytes as i64);
        let grow = |usage: Usage| Usage::new(usage.bytes.saturating_add(bytes), usage.highest_cell().max(cell));
        self.edit_usage(env, region, grow).inspect_err(|_| self.give_back(env, bytes))?;
        Ok(true)
    }

    pub(super) fn release(&self, env: &Env<'_>, region: u16, bytes: u64) {
        if let Ok(before) =
            self.edit_usage(env, region, |usage| Usage { bytes: usage.bytes.saturating_sub(bytes), ..usage })
        {
            self.give_back(env, bytes.min(before.bytes));
        }
    }

    fn give_back(&self, env: &Env<'_>, bytes: u64) {
        let shrink = |used: Option<u64>, _| (Change::Put(used.unwrap_or(0).saturating_sub(bytes)), ());
        if bytes > 0 && update(env, &self.named_key(b"memory"), shrink).is_ok() {
            env.adjust(env.plugin.metrics.memory_bytes, (bytes as i64).saturating_neg());
        }
    }

    /// Empties the regions of rules that have gone, and says whether there were any.
    fn reclaim(&self, env: &Env<'_>, grace: Duration) -> bool {
        if grace.is_zero() {
            self.last_reclaim.set(env.now());
        }
        let take = |directory: &mut Directory, now| {
            Some(directory.take_abandoned(now, grace)).filter(|taken| !taken.is_empty())
        };
        let Ok(Some(mut regions)) = self.edit_directory(env, take) else { return false };
        // A region that could not be emptied stays out of use, rather than show one rule another's records.
        regions.retain(|&region| self.wipe(env, region).is_ok());
        let _ = self.edit_directory(env, |directory, _| {
            directory.free(&regions);
            Some(())
        });
        true
    }

    fn wipe(&self, env: &Env<'_>, region: u16) -> Result<(), StateError> {
        let usage = self.edit_usage(env, region, |_| Usage::default())?;
        self.give_back(env, usage.bytes);
        for direction in Direction::ALL {
            for cell in 0..=usage.highest_cell() {
                let key = self.cell_key(region, direction, cell);
                swap(env, key.as_bytes(), |stored, _| ((!stored.is_empty()).then(Vec::new), ()))?;
            }
        }
        Ok(())
    }

    /// Returns the usage as it was.
    fn edit_usage(&self, env: &Env<'_>, region: u16, edit: impl Fn(Usage) -> Usage) -> Result<Usage, StateError> {
        let key = self.cell_key(region, Direction::Unspecified, USAGE_CELL);
        update(env, key.as_bytes(), |usage: Option<Usage>, _| {
            (Change::Put(edit(usage.unwrap_or_default())), usage.unwrap_or_default())
        })
    }

    /// Stores the edit only if it returns something.
    fn edit_directory<V>(
        &self,
        env: &Env<'_>,
        edit: impl Fn(&mut Directory, Instant) -> Option<V>,
    ) -> Result<Option<V>, StateError> {
        let secret = env.secure_random().ok_or(StateError::Host)?;
        update(env, &self.named_key(b"directory"), |directory: Option<Directory>, now| {
            let mut directory = directory.unwrap_or_else(|| Directory::new(secret));
            let result = edit(&mut directory, now);
            (if result.is_some() { Change::Put(directory) } else { Change::Keep }, result)
        })
    }

    /// Longer than any [`CellKey`], so never equal to one.
    fn named_key(&self, name: &[u8]) -> Vec<u8> {
        [b"seawall.", self.plugin.as_bytes(), name].concat()
    }
}
