use seawall_core::{Duration, Instant, Worth};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Counting stops here, so a busy key is read without being written.
const HOTTEST: u32 = 8;

/// A key that was used twice never cools to the level of one that was used once.
const REPEATED: u32 = 2;

const HALF_LIFE: Duration = Duration::from_secs(300);

/// How often a key has been used lately.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Heat {
    uses: u32,
    period: u32,
}

impl Heat {
    pub fn level(self, now: Instant) -> u32 {
        let cooled = self.uses.checked_shr(period(now).saturating_sub(self.period)).unwrap_or(0);
        cooled.max(self.uses.min(REPEATED))
    }

    #[must_use]
    pub fn used(self, now: Instant) -> Self {
        Self { uses: self.level(now).saturating_add(1).min(HOTTEST), period: period(now) }
    }

    /// Ranks a record by its heat, and among equals by how long it has left.
    pub fn worth(self, expires_at: Instant, now: Instant) -> Worth {
        if expires_at <= now {
            return Worth::Expired;
        }
        Worth::Rank(u64::from(self.level(now)) << 56 | (expires_at - now).as_millis())
    }
}

fn period(now: Instant) -> u32 {
    now.as_nanos().checked_div(HALF_LIFE.as_nanos()).unwrap_or(0) as u32
}
