//! Records in the proxy's own memory: a table of heads, and a slot for each response.

use alloc::vec::Vec;

use seawall_core::state::slots::{Label, Slots, charge};
use seawall_core::{Change, ConfigError, Duration, Env, Instant, Reason, Setup, Table, Worth};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::identity::Name;
use crate::plan::Terms;
use crate::record::Head;
use crate::trouble::Trouble;

/// One attempt to make room looks at no more slots than this.
const MOST_SWEPT: usize = 128;

const NO_SLOT: u32 = 0;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Entry {
    head: Head,
    slot: U32,
    expires_at: U64,
}

impl Entry {
    fn new(head: Head, slot: u32, expires_at: Instant) -> Self {
        Self { head, slot: slot.into(), expires_at: expires_at.as_nanos().into() }
    }

    /// A live key is never evicted.
    fn worth(&self, now: Instant) -> Worth {
        if now.as_nanos() < self.expires_at.get() { Worth::Pinned } else { Worth::Expired }
    }
}

/// What a claim found under its key.
pub enum Found {
    /// Nothing that stands in its way.
    Nothing,
    /// With the recorded response, for a replay.
    Earlier(Reason, Vec<u8>),
}

pub struct Local {
    entries: Table<Entry>,
    slots: Slots,
}

impl Local {
    pub fn new(setup: &mut Setup<'_>, max_keys: u32, max_bytes: u64) -> Result<Self, ConfigError> {
        // The quota bounds the live responses. The margin holds expired ones, for a sweep to find.
        let limit = max_bytes.saturating_add(max_bytes / 4);
        let slots = Slots { region: setup.region("responses.1"), limit, bytes: setup.gauge("stored_bytes", &[]) };
        Ok(Self { entries: setup.table("keys.1", max_keys)?, slots })
    }

    /// Takes the key if nothing stands in the way, and if `may_take`.
    pub fn claim(
        &self,
        env: &Env<'_>,
        name: &Name,
        head: Head,
        terms: &Terms,
        may_take: bool,
    ) -> Result<Found, Trouble> {
        let earlier = self.edit(env, name, &|entry, now| {
            let answer =
                |entry: Entry| (entry.head.answer_to(&head.fingerprint, entry.slot != NO_SLOT, now.as_nanos()), entry);
            let earlier = entry.map(answer).filter(|(reason, _)| !terms.runs_again(*reason));
            let takes = earlier.is_none() && may_take;
            (
                if takes { Change::Put(Entry::new(head, NO_SLOT, now + terms.claim_span())) } else { Change::Keep },
                earlier,
            )
        })?;
        Ok(match earlier {
            Some((Reason::Replayed, entry)) => {
                let response = self.slots.read(env, entry.slot.get(), &slot_key(name, &entry.head));
                // The slot outlives the entry, so only a failed read or this very moment's expiry loses it.
                Found::Earlier(Reason::Replayed, response.ok_or(Trouble::Host)?.bytes().into())
            }
            Some((reason, _)) => Found::Earlier(reason, Vec::new()),
            None => Found::Nothing,
        })
    }

    /// Puts `ended` in place of the claim, and says whether `response` was kept with it. If this
    /// fails, the outcome will come to be unknown.
    pub fn settle(
        &self,
        env: &Env<'_>,
        name: &Name,
        head: Head,
        ended: Option<Head>,
        response: &[u8],
        ttl: Duration,
    ) -> bool {
        let expires_at = env.now() + ttl;
        let slot = if response.is_empty() { None } else { self.keep(env, name, &head, response, expires_at) };
        let ended = ended.map(|head| Entry::new(head, slot.unwrap_or(NO_SLOT), expires_at));
        let own = self.edit(env, name, &|entry, _| match entry.filter(|entry| entry.head.owner == head.owner) {
            Some(entry) => (ended.map_or(Change::Remove, Change::Put), Some((Reason::InProgress, entry))),
            None => (Change::Keep, None),
        });
        let was_settled = matches!(own, Ok(Some(_)));
        if let Some(entry) = ended.filter(|_| !was_settled) {
            self.free_response(env, &entry);
        }
        was_settled && slot.is_some()
    }

    fn keep(&self, env: &Env<'_>, name: &Name, head: &Head, response: &[u8], expires_at: Instant) -> Option<u32> {
        let key = slot_key(name, head);
        let label =
            Label { digest: mark(head), version: expires_at, written_at: env.now(), key_length: key.len() as u64 };
        let contents = [label.as_bytes(), &key, response].concat();
        let fill = || self.slots.fill(env, &contents, 0).ok().flatten();
        fill().or_else(|| {
            self.sweep(env, charge(&contents));
            fill()
        })
    }

    /// Frees expired responses, from a random slot on.
    fn sweep(&self, env: &Env<'_>, mut needed: u64) {
        let Ok(ledger) = self.slots.ledger(env) else { return };
        for slot in ledger.slots_from(env.random()).take(MOST_SWEPT) {
            needed = needed.saturating_sub(self.slots.free(env, slot, |label| label.version <= env.now()));
            if needed == 0 {
                break;
            }
        }
    }

    /// Also frees the response of any expired entry that the change overwrites.
    fn edit(&self, env: &Env<'_>, name: &Name, step: Step<'_>) -> Result<Option<(Reason, Entry)>, Trouble> {
        let (seen, displaced) = self.entries.update_displacing(env, name, Entry::worth, step)?;
        if let Some(entry) = displaced {
            self.free_response(env, &entry);
        }
        Ok(seen)
    }

    fn free_response(&self, env: &Env<'_>, entry: &Entry) {
        if entry.slot != NO_SLOT {
            self.slots.free(env, entry.slot.get(), |label| label.digest == mark(&entry.head));
        }
    }
}

/// Gives the entry that mattered, and what it tells a duplicate.
type Step<'a> = &'a dyn Fn(Option<Entry>, Instant) -> (Change<Entry>, Option<(Reason, Entry)>);

fn slot_key(name: &Name, head: &Head) -> Vec<u8> {
    [name.as_slice(), &head.owner].concat()
}

/// Tells one claim's slot from whatever has the slot later.
fn mark(head: &Head) -> [u8; 16] {
    u128::from(u64::from_le_bytes(head.owner)).to_le_bytes()
}
