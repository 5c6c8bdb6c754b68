//! Which region of shared data belongs to which rule.
//!
//! The host never deletes a key, so rules do not get keys of their own names. They get numbered
//! regions, and a number is used again once no loaded configuration has its rule.

use alloc::vec::Vec;

use hashbrown::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::Codec;
use crate::{Duration, Instant};

const MOST_REGIONS: usize = u16::MAX as usize;

const FREE: u64 = 0;
const BEING_WIPED: u64 = 1;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Entry {
    /// The tag of the rule and its record layout, or one of the two constants above.
    owner: u64,
    /// How many loaded instances of the plugin have the rule.
    users: u64,
    last_left: Instant,
}

const FREE_ENTRY: Entry = Entry { owner: FREE, users: 0, last_left: Instant::ZERO };

pub(super) struct Directory {
    /// Keys the hash of clients' keys, so that no client can aim at another's record.
    pub secret: [u8; 16],
    entries: Vec<Entry>,
}

impl Directory {
    pub(super) fn new(secret: [u8; 16]) -> Self {
        Self { secret, entries: Vec::new() }
    }

    /// The region of each owner, or `None` if they do not all fit.
    pub(super) fn join(&mut self, owners: &[u64]) -> Option<Vec<u16>> {
        let mut known: HashMap<u64, usize> = self.entries.iter().map(|entry| entry.owner).zip(0..).collect();
        let mut search_from = 0;
        let mut numbers = Vec::with_capacity(owners.len());
        for &owner in owners {
            let number = *known.entry(owner).or_insert_with(|| {
                while self.entries.get(search_from).is_some_and(|entry| entry.owner != FREE) {
                    search_from = search_from.saturating_add(1);
                }
                search_from
            });
            if number == self.entries.len() && number < MOST_REGIONS {
                self.entries.push(FREE_ENTRY);
            }
            let entry = self.entries.get_mut(number)?;
            *entry = Entry { owner, users: entry.users.saturating_add(1), ..*entry };
            numbers.push(number as u16);
        }
        Some(numbers)
    }

    pub(super) fn leave(&mut self, numbers: &[u16], now: Instant) {
        for &number in numbers {
            if let Some(entry) = self.entries.get_mut(usize::from(number)) {
                *entry = Entry { users: entry.users.saturating_sub(1), last_left: now, ..*entry };
            }
        }
    }

    /// Takes the regions that have had no user for `grace` away from their rules, to be wiped.
    pub(super) fn take_abandoned(&mut self, now: Instant, grace: Duration) -> Vec<u16> {
        let mut taken = Vec::new();
        for (entry, number) in self.entries.iter_mut().zip(0..u16::MAX) {
            if entry.owner > BEING_WIPED && entry.users == 0 && now - entry.last_left >= grace {
                entry.owner = BEING_WIPED;
                taken.push(number);
            }
        }
        taken
    }

    pub(super) fn free(&mut self, numbers: &[u16]) {
        for &number in numbers {
            if let Some(entry) = self.entries.get_mut(usize::from(number)) {
                *entry = FREE_ENTRY;
            }
        }
    }
}

impl Codec for Directory {
    fn encode(&self) -> Vec<u8> {
        [&self.secret, self.entries.as_bytes()].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (secret, entries) = bytes.split_first_chunk()?;
        let entries = entries.chunks(size_of::<Entry>()).map(Entry::decode).collect::<Option<_>>()?;
        Some(Self { secret: *secret, entries })
    }
}
