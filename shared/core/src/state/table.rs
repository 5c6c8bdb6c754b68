//! A bounded, expiring table of records by key, exact across workers.
//!
//! Keys are spread over pages by a secret hash, and each page is one shared value, so an update is
//! one read and one compare-and-swap. A table begins as one page, and a full page splits in two
//! (extendible hashing) until the table can hold `max_keys`. So memory is taken as needed, and a
//! change of `max_keys` loses nothing.

use alloc::vec::Vec;
use core::cell::Cell;
use core::hash::Hash;
use core::marker::PhantomData;

use super::page::{Page, first_depth, page_at, sibling};
use super::{Change, Memo, Record, Region, StateError};
use crate::{Counter, Env, Instant, PerDirection};

/// Pages are copied whole, so at `max_keys` they average no more than this many bytes.
const AVERAGE_PAGE: usize = 768;

/// Enough pages for the largest `max_keys` of the largest records.
const DEEPEST: u32 = 25;

/// A search steps down once a level, and may help to split at each.
const MOST_STEPS: u32 = 4 * DEEPEST;

/// How much a record is worth keeping. A full page gives up its lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    /// The same as no record at all.
    Expired,
    Rank(u64),
    /// Never evicted.
    Pinned,
}

/// See the [module](self).
pub struct Table<R> {
    region: Region,
    final_depth: u32,
    page_capacity: usize,
    known_pages: PerDirection<Cell<KnownPages>>,
    evicted: Counter,
    rejected: Counter,
    record: PhantomData<R>,
}

/// What one look at a page came to.
enum Visit<V, R> {
    Done {
        verdict: V,
        displaced: Option<R>,
        was_live: bool,
    },
    /// The page has split since this worker last saw it.
    Moved {
        depth: u32,
    },
    Splitting,
    NeedsRoom {
        depth: u32,
    },
    Full,
}

impl<R: Record> Table<R> {
    pub(crate) fn new(region: Region, max_keys: u32, evicted: Counter, rejected: Counter) -> Self {
        let average = AVERAGE_PAGE.checked_div(Page::<R>::ENTRY).unwrap_or(0).clamp(4, 32) as u32;
        let pages = max_keys.div_ceil(average).checked_next_power_of_two().unwrap_or(1);
        let expected = f64::from(max_keys) / f64::from(pages);
        // Keys fall unevenly. With this margin, under one page in 1,000 is full at `max_keys`.
        let capacity = if pages == 1 { expected } else { libm::ceil(expected + 3.0 * libm::sqrt(expected) + 2.0) };
        Self {
            region,
            final_depth: pages.trailing_zeros().min(DEEPEST),
            page_capacity: capacity as usize,
            known_pages: PerDirection::default(),
            evicted,
            rejected,
            record: PhantomData,
        }
    }

    pub fn memo(&self) -> Memo {
        Memo(self.region)
    }

    /// The key's record, even if it has expired.
    pub fn get(&self, env: &Env<'_>, key: &(impl Hash + ?Sized)) -> Result<Option<R>, StateError> {
        self.update(env, key, |_, _| Worth::Pinned, |record, _| (Change::Keep, record))
    }

    /// Applies a pure change to the key's record, which `step` gets unless it has expired. The time
    /// that it gets is never before one stored in the record.
    ///
    /// A new key takes an expired record's place, or free room, or the place of the lowest-ranked
    /// record on its page. If all of those are pinned, the result is [`StateError::Full`].
    pub fn update<V>(
        &self,
        env: &Env<'_>,
        key: &(impl Hash + ?Sized),
        worth: impl Fn(&R, Instant) -> Worth,
        step: impl FnMut(Option<R>, Instant) -> (Change<R>, V),
    ) -> Result<V, StateError> {
        self.update_displacing(env, key, worth, step).map(|(verdict, _)| verdict)
    }

    /// Like [`update`](Self::update), and also returns the expired or evicted record that was
    /// overwritten, for records that own something else.
    pub fn update_displacing<V>(
        &self,
        env: &Env<'_>,
        key: &(impl Hash + ?Sized),
        worth: impl Fn(&R, Instant) -> Worth,
        mut step: impl FnMut(Option<R>, Instant) -> (Change<R>, V),
    ) -> Result<(V, Option<R>), StateError> {
        let fingerprint = env.digest(key)? as u64;
        let mut may_grow = true;
        for _ in 0..MOST_STEPS {
            let number = self.with_known_pages(env, |known| known.deepest(fingerprint));
            let visit = self.region.swap(env, number, |stored, now| {
                let mut page = Page::open(number, stored);
                if page_at(page.depth, fingerprint) != number {
                    return (None, Visit::Moved { depth: page.depth });
                }
                let (changed, visit) = self.edit(
                    &mut page,
                    fingerprint,
                    may_grow,
                    |record| worth(record, now),
                    |record| step(record, now),
                );
                (changed.then(|| self.close(page)), visit)
            })?;
            match visit {
                Visit::Done { verdict, displaced, was_live } => {
                    env.add(self.evicted, was_live.into());
                    return Ok((verdict, displaced));
                }
                Visit::Moved { depth } => self.with_known_pages(env, |known| known.learn(number, depth)),
                Visit::Splitting => self.finish_split(env, number)?,
                Visit::NeedsRoom { depth } => may_grow = self.begin_split(env, number, depth)?,
                Visit::Full => {
                    env.count(self.rejected);
                    return Err(StateError::Full);
                }
            }
        }
        env.count(env.plugin.metrics.contended);
        Err(StateError::Contended)
    }

    /// Says whether the page changed.
    fn edit<V>(
        &self,
        page: &mut Page<R>,
        fingerprint: u64,
        may_grow: bool,
        worth: impl Fn(&R) -> Worth,
        step: impl FnOnce(Option<R>) -> (Change<R>, V),
    ) -> (bool, Visit<V, R>) {
        if page.is_splitting {
            return (false, Visit::Splitting);
        }
        let (own_place, own) = page.find(fingerprint).unzip();
        let (live, expired) = match own {
            Some(record) if worth(&record) == Worth::Expired => (None, Some(record)),
            record => (record, None),
        };
        let (change, verdict) = step(live);
        let (place, displaced, was_live, record) = match (change, own_place) {
            (Change::Keep, _) | (Change::Remove, None) => {
                return (false, Visit::Done { verdict, displaced: None, was_live: false });
            }
            (Change::Remove, Some(_)) => {
                *page = page.filtered(page.depth, |other| other != fingerprint);
                return (true, Visit::Done { verdict, displaced: expired, was_live: false });
            }
            (Change::Put(record), Some(place)) => (place, expired, false, record),
            (Change::Put(record), None) => {
                let ranked = page.entries().enumerate().map(|(place, (_, other))| (worth(&other), place, other));
                match ranked.min_by_key(|(worth, ..)| *worth) {
                    Some((Worth::Expired, place, other)) => (place, Some(other), false, record),
                    _ if page.len() < self.page_capacity => (page.len(), None, false, record),
                    _ if may_grow && page.depth < self.final_depth => {
                        return (false, Visit::NeedsRoom { depth: page.depth });
                    }
                    Some((Worth::Rank(_), place, other)) => (place, Some(other), true, record),
                    _ => return (false, Visit::Full),
                }
            }
        };
        page.put(place, fingerprint, &record);
        (true, Visit::Done { verdict, displaced, was_live })
    }

    /// Pages that will not split again are stored at full size, so memory stops growing there.
    fn close(&self, page: Page<R>) -> Vec<u8> {
        let is_final = page.depth > 0 && page.depth >= self.final_depth;
        page.close(if is_final { self.page_capacity } else { 0 })
    }

    /// Pays for a new page and freezes the full one. False if `max_memory` does not allow it.
    fn begin_split(&self, env: &Env<'_>, number: u32, depth: u32) -> Result<bool, StateError> {
        let cost = Page::<R>::size(self.page_capacity) as u64;
        if !self.region.reserve(env, sibling(number, depth), cost, 1.0)? {
            return Ok(false);
        }
        let froze = self.region.swap(env, number, |stored, _| {
            let mut page = Page::<R>::open(number, stored);
            let is_ours = page.depth == depth && !page.is_splitting;
            page.is_splitting = true;
            (is_ours.then(|| page.close(0)), is_ours)
        });
        if froze != Ok(true) {
            self.region.release(env, cost);
        }
        froze.map(|_| true)
    }

    /// Safe to run on many workers at once, or to abandon: the new page is written only if it is
    /// missing, and nobody reads it until the old page shows the new depth.
    fn finish_split(&self, env: &Env<'_>, number: u32) -> Result<(), StateError> {
        let frozen = Page::<R>::open(number, self.region.read(env, number)?);
        if !frozen.is_splitting {
            return Ok(());
        }
        let depth = frozen.depth.saturating_add(1);
        let half = |owner| self.close(frozen.filtered(depth, |fingerprint| page_at(depth, fingerprint) == owner));
        let new = sibling(number, frozen.depth);
        self.region.swap(env, new, |stored, _| (stored.is_empty().then(|| half(new)), ()))?;
        self.region.swap(env, number, |stored, _| {
            ((Page::<R>::open(number, stored).depth == frozen.depth).then(|| half(number)), ())
        })
    }

    fn with_known_pages<T>(&self, env: &Env<'_>, use_them: impl FnOnce(&mut KnownPages) -> T) -> T {
        crate::env::edit(self.known_pages.get(env), use_them)
    }
}

/// One bit for each page that this worker knows to exist, so that it goes straight to a key's page.
#[derive(Default)]
struct KnownPages {
    bits: Vec<u64>,
    depth: u32,
}

impl KnownPages {
    fn deepest(&self, fingerprint: u64) -> u32 {
        let exists =
            |number: &u32| self.bits.get(*number as usize / 64).is_some_and(|word| word.wrapping_shr(*number) & 1 == 1);
        (1..=self.depth).rev().map(|depth| page_at(depth, fingerprint)).find(exists).unwrap_or(0)
    }

    /// A page at `depth` has split off a sibling at each depth that it passed.
    fn learn(&mut self, number: u32, depth: u32) {
        let depth = depth.min(DEEPEST);
        self.depth = self.depth.max(depth);
        for new in (first_depth(number)..depth).map(|passed| sibling(number, passed)) {
            let word = new as usize / 64;
            self.bits.resize(self.bits.len().max(word.saturating_add(1)), 0);
            if let Some(word) = self.bits.get_mut(word) {
                *word |= 1u64.wrapping_shl(new);
            }
        }
    }
}
