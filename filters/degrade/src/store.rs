//! Values of any size by key, shared by all workers, within a limit on their bytes.
//!
//! An index gives each key's slot. The index is only a hint: a slot holds the whole key beside the
//! value, the two are written and read together, and a reader compares the key. So no race, hash
//! collision or reuse of a slot can give one key's value for another.
//!
//! When room is short, a value evicts only those that are used no more often than itself, so keys
//! that are used once can displace only each other.

mod heat;

use alloc::format;

use seawall_core::state::slots::{Label, Slots, Value, charge};
use seawall_core::{Change, ConfigError, Counter, Duration, Env, Instant, Setup, StateError, Table, Worth};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub use self::heat::Heat;

/// How long the uses of a key that has no value are remembered.
const REMEMBER_USES: Duration = Duration::from_secs(600);

/// One attempt to make room evicts at most this many values, and spares at most this many.
const MOST_EVICTED: usize = 64;
const MOST_SPARED: usize = 8;

/// A slot that the index does not name may be about to be named, until it is this old.
const ORPHAN_AGE: Duration = Duration::from_secs(10);

/// A value can move to another slot between the read of the index and that of the slot.
const MOST_READS: usize = 4;

const NO_SLOT: u32 = 0;

type Digest = [u8; 16];

/// The times that go with a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Dates {
    /// A value never replaces one with a later version.
    pub version: Instant,
    /// From then on, [`Store::wants`] asks for a new value.
    pub renew_at: Instant,
    pub expires_at: Instant,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Entry {
    digest: Digest,
    dates: Dates,
    heat: Heat,
    slot: u32,
    charge: u32,
}

impl Entry {
    fn worth(&self, now: Instant) -> Worth {
        self.heat.worth(self.dates.expires_at, now)
    }

    fn without_value(self) -> Self {
        Self { slot: NO_SLOT, charge: 0, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    Value,
    /// Not even to hear of the key's uses.
    NothingUntil(Instant),
}

/// See the [module](self).
pub struct Store {
    index: Table<Entry>,
    slots: Slots,
    evictions: Counter,
}

impl Store {
    /// See [`Setup::region`] for `layout`.
    pub fn new(setup: &mut Setup<'_>, layout: &str, max_keys: u32, max_bytes: u64) -> Result<Self, ConfigError> {
        let region = setup.region(&format!("slots.1/{layout}"));
        Ok(Self {
            index: setup.table(&format!("index.1/{layout}"), max_keys)?,
            slots: Slots { region, limit: max_bytes, bytes: setup.gauge("stored_bytes", &[]) },
            evictions: setup.counter("evictions", &[]),
        })
    }

    /// The key's value, unless it has expired. Finding one counts as a use.
    pub fn get(&self, env: &Env<'_>, key: &[u8]) -> Option<Value> {
        let digest = digest(env, key).ok()?;
        for _ in 0..MOST_READS {
            let slot = self.edit(env, digest, |entry, now| {
                (entry.slot != NO_SLOT).then(|| {
                    entry.heat = entry.heat.used(now);
                    entry.slot
                })
            });
            if let Some(value) = self.slots.read(env, slot.ok()??, key) {
                return Some(value);
            }
        }
        None
    }

    /// Counts a use of the key, and says whether to [`put`](Self::put) a value: there is none of
    /// version `oldest` or later, or it is due for renewal. A renewal is asked of one caller in
    /// each `pause`.
    pub fn wants(&self, env: &Env<'_>, key: &[u8], oldest: Instant, pause: Duration) -> Result<Want, StateError> {
        self.edit(env, digest(env, key)?, |entry, now| {
            let heat_before = entry.heat;
            entry.heat = heat_before.used(now);
            if entry.slot == NO_SLOT {
                entry.dates.expires_at = now + REMEMBER_USES;
                return Want::Value;
            }
            if entry.dates.renew_at <= now || entry.dates.version < oldest {
                entry.dates.renew_at = now + pause;
                return Want::Value;
            }
            Want::NothingUntil(if entry.heat == heat_before { entry.dates.renew_at } else { now })
        })
    }

    /// Stores the concatenation of `value`. [`StateError::Full`] if nothing could make way for it.
    pub fn put(&self, env: &Env<'_>, key: &[u8], value: [&[u8]; 2], dates: Dates) -> Result<(), StateError> {
        let digest = digest(env, key)?;
        let label = Label { digest, version: dates.version, written_at: env.now(), key_length: key.len() as u64 };
        let [first, second] = value;
        let contents = [label.as_bytes(), key, first, second].concat();
        let old = self.edit(env, digest, |entry, _| *entry)?;
        let stays =
            u64::from(old.charge) == charge(&contents) && self.slots.overwrite(env, old.slot, &label, &contents)?;
        let slot = if stays { old.slot } else { self.find_slot(env, &contents, &old)? };
        let unused = self.edit(env, digest, |entry, _| {
            if entry.slot != NO_SLOT && entry.dates.version > dates.version {
                return if entry.slot == slot { NO_SLOT } else { slot };
            }
            let replaced = entry.slot;
            *entry = Entry { dates, slot, charge: charge(&contents) as u32, ..*entry };
            if replaced == slot { NO_SLOT } else { replaced }
        });
        self.free(env, unused.unwrap_or(slot), digest);
        unused.map(drop)
    }

    fn find_slot(&self, env: &Env<'_>, contents: &[u8], old: &Entry) -> Result<u32, StateError> {
        let fill = || self.slots.fill(env, contents, old.charge.into());
        if let Some(slot) = fill()? {
            return Ok(slot);
        }
        if charge(contents) <= self.slots.limit {
            self.make_room(env, charge(contents), old)?;
        }
        fill()?.ok_or(StateError::Full)
    }

    /// Looks at slots from a random place on, and evicts those no hotter than `newcomer`.
    fn make_room(&self, env: &Env<'_>, mut needed: u64, newcomer: &Entry) -> Result<(), StateError> {
        let ledger = self.slots.ledger(env)?;
        let mut spared = 0usize;
        for slot in ledger.slots_from(env.random()).filter(|&slot| slot != newcomer.slot).take(MOST_EVICTED) {
            match self.evict(env, slot, newcomer.heat.level(env.now()).max(1))? {
                0 => spared = spared.saturating_add(1),
                freed => needed = needed.saturating_sub(freed),
            }
            if needed == 0 || spared == MOST_SPARED {
                break;
            }
        }
        Ok(())
    }

    /// Returns the bytes freed.
    fn evict(&self, env: &Env<'_>, slot: u32, hottest: u32) -> Result<u64, StateError> {
        let Some(label) = self.slots.label(env, slot) else { return Ok(0) };
        let (is_named, goes) = self.edit(env, label.digest, |entry, now| {
            let is_named = entry.slot == slot;
            let goes = is_named && entry.heat.level(now) <= hottest;
            if goes {
                *entry = entry.without_value();
            }
            (is_named, goes)
        })?;
        env.add(self.evictions, goes.into());
        let is_orphan = !is_named && env.now() - label.written_at >= ORPHAN_AGE;
        let is_same = |found: &Label| found.digest == label.digest && (goes || found.written_at == label.written_at);
        Ok(if goes || is_orphan { self.slots.free(env, slot, is_same) } else { 0 })
    }

    /// Edits the key's entry, which is blank if it is missing or has expired. Writes only a change,
    /// and frees the value of any entry that the write displaces.
    fn edit<V>(&self, env: &Env<'_>, digest: Digest, edit: impl Fn(&mut Entry, Instant) -> V) -> Result<V, StateError> {
        let (result, displaced) = self.index.update_displacing(env, &digest, Entry::worth, |found, now| {
            let before = found.unwrap_or(Entry { digest, ..Entry::default() });
            let mut entry = before;
            let result = edit(&mut entry, now);
            (if entry == before { Change::Keep } else { Change::Put(entry) }, result)
        })?;
        if let Some(displaced) = displaced {
            self.free(env, displaced.slot, displaced.digest);
        }
        Ok(result)
    }

    fn free(&self, env: &Env<'_>, slot: u32, digest: Digest) {
        if slot != NO_SLOT {
            self.slots.free(env, slot, |label| label.digest == digest);
        }
    }
}

fn digest(env: &Env<'_>, key: &[u8]) -> Result<Digest, StateError> {
    env.digest(key).map(u128::to_le_bytes)
}
