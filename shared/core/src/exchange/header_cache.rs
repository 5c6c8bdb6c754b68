//! Fetches headers one by one while that is cheaper, and otherwise all at once.

use alloc::vec::Vec;
use core::cell::{Cell, OnceCell};

use smallvec::SmallVec;

use crate::headers::as_field_value;
use crate::host::HeaderMap;
use crate::{Env, Headers};

/// Fetching all headers costs about as much as fetching this many singly.
const SINGLE_READS: usize = 3;

type Single = (SmallVec<[u8; 32]>, Option<Vec<u8>>);

#[derive(Default)]
pub(super) struct HeaderCache {
    singles: [OnceCell<Single>; SINGLE_READS],
    all: OnceCell<Headers>,
    /// One bit for each name asked for, by a hash too crude for anything but this estimate.
    names_seen: Cell<u64>,
    all_were_needed: Cell<bool>,
}

/// Where to fetch from. `map` is `None` once the host no longer has it.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub env: Env<'a>,
    pub map: Option<HeaderMap>,
    pub expects_many_reads: bool,
}

impl HeaderCache {
    pub(super) fn get(&self, source: Source<'_>, name: &str) -> Option<&[u8]> {
        let last = name.bytes().last().unwrap_or(0);
        self.names_seen
            .set(self.names_seen.get() | 1u64.rotate_left((name.len() as u32).wrapping_mul(7) ^ u32::from(last)));
        if self.all.get().is_none() {
            for single in &self.singles {
                match (single.get(), source.map) {
                    (Some((known, value)), _) if **known == *name.as_bytes() => return value.as_deref(),
                    (Some(_), _) => {}
                    (None, Some(map)) if !source.expects_many_reads => {
                        let value = source.env.read(source.env.host().header(map, name)).flatten();
                        return single.get_or_init(|| (name.as_bytes().into(), value)).1.as_deref();
                    }
                    (None, _) => break,
                }
            }
            source.map?;
        }
        self.fetch_all(source).get(name)
    }

    pub(super) fn all(&self, source: Source<'_>) -> &Headers {
        self.all_were_needed.set(true);
        self.fetch_all(source)
    }

    fn fetch_all(&self, source: Source<'_>) -> &Headers {
        let fetch = || source.env.read(source.env.host().headers(source.map?));
        self.all.get_or_init(|| fetch().unwrap_or_default())
    }

    /// Writes through, so that later filters in this module see what later modules would.
    pub(super) fn set(&mut self, source: Source<'_>, name: &str, value: Option<&[u8]>) {
        let value = value.map(as_field_value);
        let Some(map) = source.map else { return };
        if source.env.checked(source.env.host().set_header(map, name, value.as_deref())).is_none() {
            return;
        }
        match (self.all.get_mut(), &value) {
            (Some(all), Some(value)) => all.set(name, value),
            (Some(all), None) => all.remove(name),
            (None, _) => self.update_single(name, |known| *known = value.map(Vec::from)),
        }
    }

    pub(super) fn add(&mut self, source: Source<'_>, name: &str, value: &[u8]) {
        let value = as_field_value(value);
        let Some(map) = source.map else { return };
        if source.env.checked(source.env.host().add_header(map, name, &value)).is_none() {
            return;
        }
        match self.all.get_mut() {
            Some(all) => all.push(name, value),
            None => self.update_single(name, |known| *known = known.take().or_else(|| Some(value.into()))),
        }
    }

    fn update_single(&mut self, name: &str, update: impl FnOnce(&mut Option<Vec<u8>>)) {
        let mut fetched = self.singles.iter_mut().filter_map(OnceCell::get_mut);
        if let Some((_, value)) = fetched.find(|(known, _)| **known == *name.as_bytes()) {
            update(value);
        }
    }

    /// `None` if nothing was read, which says nothing about the requests that do read.
    pub(super) fn was_read_heavily(&self) -> Option<bool> {
        let reads = self.names_seen.get().count_ones() as usize;
        (reads > 0).then_some(reads >= SINGLE_READS || self.all_were_needed.get())
    }
}
