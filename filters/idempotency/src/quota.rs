//! Counts a rule's live keys and their bytes, in all and for each caller, so that a full store
//! refuses new keys and one caller cannot fill it.

use seawall_core::{Change, ConfigError, Duration, Env, Instant, Setup, SharedCell, Table, Worth};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::trouble::Trouble;

/// Past this many, the callers with the fewest keys are forgotten.
const MOST_CALLERS: u32 = 10_000;

/// Bytes are counted in these, as a local store spends them.
const BLOCK: u64 = 256;

/// Keys are counted in batches by when they expire, so each counts for up to this part too long.
const BATCHES_PER_SPAN: u64 = 4;

#[derive(Clone, Copy)]
pub struct Limit {
    pub keys: u32,
    pub bytes: u64,
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Batch {
    until: Instant,
    keys: u32,
    blocks: u32,
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Account([Batch; 8]);

impl Account {
    fn at(mut self, now: Instant) -> Self {
        self.0.iter_mut().filter(|batch| batch.until <= now).for_each(|batch| *batch = Batch::default());
        self
    }

    fn keys(&self) -> u64 {
        self.0.iter().map(|batch| u64::from(batch.keys)).sum()
    }

    fn has_bytes_left(&self, limit: Limit) -> bool {
        self.0.iter().map(|batch| u64::from(batch.blocks)).sum::<u64>().saturating_mul(BLOCK) < limit.bytes
    }

    fn add(&mut self, until: Instant, blocks: u32) {
        // Its own batch, or an empty one, or the next to outlast it, or the last one prolonged.
        let fit = |batch: &&mut Batch| match batch.until {
            other if other == until => (0, Duration::ZERO),
            _ if batch.keys == 0 => (1, Duration::ZERO),
            other if other > until => (2, other - until),
            other => (3, until - other),
        };
        if let Some(batch) = self.0.iter_mut().min_by_key(fit) {
            let (keys, blocks) = (batch.keys.saturating_add(1), batch.blocks.saturating_add(blocks));
            *batch = Batch { until: batch.until.max(until), keys, blocks };
        }
    }

    fn remove(&mut self, Charge(until): Charge, now: Instant) {
        let holders = self.0.iter_mut().filter(|batch| now < until && until <= batch.until);
        match holders.min_by_key(|batch| batch.until) {
            Some(batch) if batch.keys > 1 => batch.keys = batch.keys.saturating_sub(1),
            Some(batch) => *batch = Batch::default(),
            None => {}
        }
    }
}

/// One key that is counted until this time.
#[derive(Clone, Copy)]
pub struct Charge(Instant);

impl Charge {
    fn for_span(env: &Env<'_>, span: Duration) -> Self {
        let end = (env.now() + span).as_nanos();
        Self(Instant::from_nanos(end.checked_next_multiple_of(span.as_nanos() / BATCHES_PER_SPAN).unwrap_or(end)))
    }
}

/// Edits an account, given its limit and the time. The edit is stored only if it returns true.
type Edit<'a> = &'a dyn Fn(&mut Account, Limit, Instant) -> bool;

pub struct Quota {
    callers: Table<Account>,
    everyone: SharedCell<Account>,
    per_caller: Limit,
    in_all: Limit,
}

impl Quota {
    pub fn new(setup: &mut Setup<'_>, per_caller: Limit, in_all: Limit) -> Result<Self, ConfigError> {
        let callers = setup.table("callers.1", MOST_CALLERS)?;
        Ok(Self { callers, everyone: setup.cell("account.1"), per_caller, in_all })
    }

    /// Counts a key that may be new, if there is room for one.
    pub fn admit(&self, env: &Env<'_>, caller: &[u8], span: Duration) -> Result<Charge, Trouble> {
        let charge = Charge::for_span(env, span);
        let add = |account: &mut Account, limit: Limit, _| {
            let has_room = account.keys() < limit.keys.into() && account.has_bytes_left(limit);
            account.add(charge.0, 0);
            has_room
        };
        if !self.edit_caller(env, caller, &add)? {
            return Err(if self.per_caller.keys < self.in_all.keys { Trouble::CallerFull } else { Trouble::Full });
        }
        let added = self.edit_everyone(env, &add);
        if added != Ok(true) {
            let _ = self.edit_caller(env, caller, &removal(charge));
            return Err(added.err().unwrap_or(Trouble::Full));
        }
        Ok(charge)
    }

    /// A failure here or in [`renew`](Self::renew) leaves the charge to run out by itself.
    pub fn refund(&self, env: &Env<'_>, caller: &[u8], charge: Charge) {
        let _ = (self.edit_caller(env, caller, &removal(charge)), self.edit_everyone(env, &removal(charge)));
    }

    /// Counts the key for `span` from now, and says whether there is room for its `bytes` too.
    pub fn renew(&self, env: &Env<'_>, caller: &[u8], charge: Charge, span: Duration, bytes: usize) -> bool {
        let Charge(until) = Charge::for_span(env, span);
        let blocks = core::cell::Cell::new((bytes as u64).div_ceil(BLOCK) as u32);
        let renew = |account: &mut Account, limit, now| {
            if !account.has_bytes_left(limit) {
                blocks.set(0);
            }
            account.remove(charge, now);
            account.add(until, blocks.get());
            true
        };
        let _ = (self.edit_caller(env, caller, &renew), self.edit_everyone(env, &renew));
        blocks.get() > 0
    }

    fn edit_caller(&self, env: &Env<'_>, caller: &[u8], edit: Edit<'_>) -> Result<bool, Trouble> {
        let worth = |account: &Account, now| match account.at(now).keys() {
            0 => Worth::Expired,
            keys => Worth::Rank(keys),
        };
        Ok(self.callers.update(env, caller, worth, |account, now| apply(edit, account, self.per_caller, now))?)
    }

    fn edit_everyone(&self, env: &Env<'_>, edit: Edit<'_>) -> Result<bool, Trouble> {
        Ok(self.everyone.update(env, |account, now| apply(edit, account, self.in_all, now))?)
    }
}

fn removal(charge: Charge) -> impl Fn(&mut Account, Limit, Instant) -> bool {
    move |account, _, now| {
        account.remove(charge, now);
        true
    }
}

fn apply(edit: Edit<'_>, account: Option<Account>, limit: Limit, now: Instant) -> (Change<Account>, bool) {
    let mut account = account.unwrap_or_default().at(now);
    if edit(&mut account, limit, now) { (Change::Put(account), true) } else { (Change::Keep, false) }
}
