//! What a worker has concluded from a table, kept until some worker says that the table has changed.
//!
//! Most of the cost of reading shared data is the host's call back into the module to allocate, and
//! an empty value needs none. So each table has a bell: an empty value, of which only the version
//! is read. Workers listen before they read the table and ring after they write it, so no ring is missed.

use alloc::vec::Vec;

use zerocopy::IntoBytes;

use super::{Record, Region};
use crate::env::edit;
use crate::host::Version;
use crate::{Duration, Env, Instant};

/// No other cell has this number, and an empty one need not be wiped.
const BELL_CELL: u32 = u32::MAX - 1;

/// For all of a worker's rules together. A key takes the place of any other that falls there.
const PLACES: usize = 2_048;

/// Bounds the harm of a ring that a dead VM or a failing host never made.
const LONGEST: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry {
    key: u64,
    /// `None` if the bell was not listened to before the table was read.
    heard: Option<Version>,
    until: Instant,
    value: [u8; 16],
}

pub(crate) type Entries = Vec<Entry>;

/// See the [module](self).
#[derive(Clone, Copy)]
pub struct Memo(pub(super) Region);

/// The place of a value that could not be recalled.
pub struct Blank(Entry);

impl Memo {
    /// `key` must be a digest. A key that was not kept last time costs no hostcall.
    pub fn recall<V: Record>(&self, env: &Env<'_>, key: u64) -> Result<V, Blank> {
        let key = key ^ self.0.salt(env);
        let known = with_place(env, key, |entry| (entry.key == key).then(|| core::mem::take(entry))).flatten();
        let heard = known.and_then(|_| Some(self.listen(env)?.unwrap_or(Version(0))));
        let current = known.filter(|entry| heard.is_some() && entry.heard == heard && env.now() < entry.until);
        let recalled = current.and_then(|entry| {
            with_place(env, key, |place| *place = entry);
            Some(V::read_from_prefix(&entry.value).ok()?.0)
        });
        recalled.ok_or(Blank(Entry { key, heard, ..Entry::default() }))
    }

    /// Has every worker forget what it kept. Call it after the change is written.
    pub fn announce_change(&self, env: &Env<'_>) {
        // Losing the swap is as good as winning it: another worker has just rung.
        if let (Some(seen), Ok(key)) = (self.listen(env), self.0.key(env, BELL_CELL)) {
            env.checked(env.host().swap_shared(key.as_bytes(), &[], seen));
        }
    }

    fn listen(&self, env: &Env<'_>) -> Option<Option<Version>> {
        let bell = env.checked(env.host().get_shared(self.0.key(env, BELL_CELL).ok()?.as_bytes()))?;
        Some(bell.map(|(_, version)| version))
    }
}

impl Blank {
    /// Keeps a value of up to 16 bytes, for a second at most.
    pub fn keep<V: Record>(self, env: &Env<'_>, value: V, until: Instant) {
        let mut entry = Entry { until: until.min(env.now() + LONGEST), ..self.0 };
        if until > env.now() && value.write_to_prefix(&mut entry.value).is_ok() {
            edit(&env.plugin.memos, |entries| entries.resize(PLACES, Entry::default()));
            with_place(env, entry.key, |place| *place = entry);
        }
    }
}

fn with_place<T>(env: &Env<'_>, key: u64, work: impl FnOnce(&mut Entry) -> T) -> Option<T> {
    edit(&env.plugin.memos, |entries| entries.get_mut(key as usize % PLACES).map(work))
}
