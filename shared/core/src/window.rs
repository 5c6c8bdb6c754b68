//! Counts over the recent past, small enough to live in a shared record.

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, Unaligned};

use crate::{Duration, Instant};

const BUCKETS: usize = 10;

/// `N` counters over a sliding span, in ten buckets. A count is forgotten once it is between
/// nine tenths of the span and the whole span old.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, Unaligned)]
#[repr(C)]
pub struct Window<const N: usize> {
    newest_began: U64,
    /// Newest first.
    buckets: [[U32; N]; BUCKETS],
}

impl<const N: usize> Default for Window<N> {
    fn default() -> Self {
        Self::new_zeroed()
    }
}

impl<const N: usize> Window<N> {
    /// Counts that are reported late go in the bucket of their own time, if that is still there.
    pub fn add(&mut self, now: Instant, span: Duration, amounts: [u32; N]) {
        let (passed, width) = self.buckets_passed(now, span);
        if passed > 0 {
            let old = core::mem::take(self);
            for (bucket, kept) in self.buckets.iter_mut().skip(passed).zip(old.buckets) {
                *bucket = kept;
            }
            let began = Instant::from_nanos(old.newest_began.get()) + width.times(passed as u64);
            self.newest_began = if passed < BUCKETS { began } else { now }.as_nanos().into();
        }
        let lateness = Instant::from_nanos(self.newest_began.get()) - now;
        let back = lateness.as_nanos().div_ceil(width.as_nanos().max(1)).min(BUCKETS as u64) as usize;
        for (count, amount) in self.buckets.get_mut(back).into_iter().flatten().zip(amounts) {
            count.set(count.get().saturating_add(amount));
        }
    }

    pub fn totals(&self, now: Instant, span: Duration) -> [u64; N] {
        let (passed, _) = self.buckets_passed(now, span);
        let mut totals = [0u64; N];
        for bucket in self.buckets.iter().take(BUCKETS.saturating_sub(passed)) {
            for (total, count) in totals.iter_mut().zip(bucket) {
                *total = total.saturating_add(count.get().into());
            }
        }
        totals
    }

    /// Each tenth of the span, newest first, as of the last [`add`](Self::add).
    pub fn buckets(&self) -> impl Iterator<Item = [u32; N]> {
        self.buckets.iter().map(|bucket| bucket.map(U32::get))
    }

    fn buckets_passed(&self, now: Instant, span: Duration) -> (usize, Duration) {
        let width = span.as_nanos().div_ceil(BUCKETS as u64);
        let age = now - Instant::from_nanos(self.newest_began.get());
        let passed = age.as_nanos().checked_div(width).unwrap_or(u64::MAX);
        (passed.min(BUCKETS as u64) as usize, Duration::from_nanos(width))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn holds_the_last_nine_tenths_and_nothing_past_the_span(gaps in prop::collection::vec(0..1500u64, 1..60), idle in 0..1200u64) {
            let span = Duration::from_secs(1);
            let (mut window, mut now, mut events) = (Window::<1>::default(), Instant::BOOT, Vec::new());
            for gap in gaps {
                now = now + Duration::from_millis(gap * gap / 1500);
                window.add(now, span, [1]);
                events.push(now);
            }
            now = now + Duration::from_millis(idle);
            let younger_than = |age| events.iter().filter(|&&at| now - at < age).count() as u64;
            let [total] = window.totals(now, span);
            prop_assert!((younger_than(span.scaled(0.9))..=younger_than(span)).contains(&total));
        }
    }
}
