//! The recent calls of one breaker, by time or by count, in the same few bytes.

use seawall_core::window::Window;
use seawall_core::{Duration, Instant};
use zerocopy::little_endian::{U16, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, transmute_mut, transmute_ref};

const WORDS: usize = 8;
pub const MOST_CALLS: u16 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    Time(Duration),
    Calls(u16),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub calls: u64,
    pub failed: u64,
    pub slow: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct History {
    /// A [`Window`] of calls, failures and slow calls; or two [`Bits`], of failures and slow calls.
    bytes: [u8; 128],
    /// How many calls the bits hold. Zero for a time window, so that a reload which changes the
    /// kind of window starts it afresh.
    calls: U16,
}

/// One bit for each call, with the newest lowest.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Bits([U64; WORDS]);

impl History {
    pub fn add(&mut self, span: Span, at: Instant, failed: bool, slow: bool) {
        match span {
            Span::Time(span) => self.window().add(at, span, [1, failed.into(), slow.into()]),
            Span::Calls(most) => {
                if self.calls == 0 {
                    self.zero();
                }
                let [failures, slow_calls]: &mut [Bits; 2] = transmute_mut!(&mut self.bytes);
                failures.push(failed);
                slow_calls.push(slow);
                self.calls = self.calls.get().saturating_add(1).min(most).into();
            }
        }
    }

    /// Only a time window takes successes in bulk.
    pub fn add_successes(&mut self, span: Span, at: Instant, count: u32) {
        if let Span::Time(span) = span {
            self.window().add(at, span, [count, 0, 0]);
        }
    }

    pub fn totals(&self, span: Span, now: Instant) -> Totals {
        match (span, self.calls.get()) {
            (Span::Time(span), 0) => {
                let window: &Window<3> = transmute_ref!(&self.bytes);
                let [calls, failed, slow] = window.totals(now, span);
                Totals { calls, failed, slow }
            }
            (Span::Time(_), _) => Totals::default(),
            (Span::Calls(most), held) => {
                let [failures, slow_calls]: &[Bits; 2] = transmute_ref!(&self.bytes);
                let calls = held.min(most);
                Totals { calls: calls.into(), failed: failures.count(calls), slow: slow_calls.count(calls) }
            }
        }
    }

    fn window(&mut self) -> &mut Window<3> {
        if self.calls != 0 {
            self.zero();
        }
        transmute_mut!(&mut self.bytes)
    }
}

impl Bits {
    fn push(&mut self, bit: bool) {
        let mut carry = u64::from(bit);
        for word in &mut self.0 {
            (*word, carry) = ((word.get() << 1 | carry).into(), word.get() >> 63);
        }
    }

    fn count(&self, newest: u16) -> u64 {
        let mut left = u32::from(newest);
        let ones = self.0.iter().map(|word| {
            let kept = word.get() & !u64::MAX.unbounded_shl(left);
            left = left.saturating_sub(u64::BITS);
            u64::from(kept.count_ones())
        });
        ones.sum()
    }
}
