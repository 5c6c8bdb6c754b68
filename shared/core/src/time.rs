//! Time as 64-bit nanoseconds. Every operator saturates, so no input can overflow one.

use core::fmt;
use core::ops::{Add, Sub};

use zerocopy::{FromBytes, Immutable, IntoBytes};

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;

/// Unit names with their lengths, longest first.
pub(crate) const UNITS: [(&str, u64); 7] = [
    ("d", 86_400 * SECOND),
    ("h", 3_600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", MILLISECOND),
    ("us", 1_000),
    ("ns", 1),
];

macro_rules! nanoseconds {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(FromBytes, IntoBytes, Immutable)]
        #[repr(transparent)]
        pub struct $name(u64);

        impl $name {
            pub const ZERO: Self = Self(0);
            pub const MAX: Self = Self(u64::MAX);

            pub const fn from_nanos(nanos: u64) -> Self {
                Self(nanos)
            }

            pub const fn as_nanos(self) -> u64 {
                self.0
            }
        }

        impl Add<Duration> for $name {
            type Output = Self;
            fn add(self, more: Duration) -> Self {
                Self(self.0.saturating_add(more.0))
            }
        }

        impl Sub<Duration> for $name {
            type Output = Self;
            fn sub(self, less: Duration) -> Self {
                Self(self.0.saturating_sub(less.0))
            }
        }
    };
}

nanoseconds! {
    /// A length of time.
    Duration
}

nanoseconds! {
    /// A reading of the steady clock, which all workers of a proxy share and which never steps.
    /// [`Instant::ZERO`] is decades before any reading.
    Instant
}

nanoseconds! {
    /// A reading of the wall clock, for agreeing with other machines. It can step either way.
    UnixTime
}

impl Instant {
    /// Where a host's steady clock starts: far enough from zero that looking back never saturates.
    pub const BOOT: Self = Self(1 << 61);
}

impl Sub for Instant {
    type Output = Duration;
    fn sub(self, earlier: Self) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}

impl Sub for UnixTime {
    type Output = Duration;
    fn sub(self, earlier: Self) -> Duration {
        Duration(self.0.saturating_sub(earlier.0))
    }
}

impl Duration {
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis.saturating_mul(MILLISECOND))
    }

    pub const fn from_secs(seconds: u64) -> Self {
        Self(seconds.saturating_mul(SECOND))
    }

    /// Negative and NaN values become zero.
    pub fn from_secs_f64(seconds: f64) -> Self {
        Self((seconds * 1e9) as u64)
    }

    pub const fn as_millis(self) -> u64 {
        self.0 / MILLISECOND
    }

    pub const fn as_millis_ceil(self) -> u64 {
        self.0.div_ceil(MILLISECOND)
    }

    pub const fn as_secs(self) -> u64 {
        self.0 / SECOND
    }

    pub const fn as_secs_ceil(self) -> u64 {
        self.0.div_ceil(SECOND)
    }

    pub fn as_secs_f64(self) -> f64 {
        self.0 as f64 / 1e9
    }

    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    pub const fn times(self, count: u64) -> Self {
        Self(self.0.saturating_mul(count))
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor) as u64)
    }
}

/// Writes the duration as a configuration would, in the longest unit that holds it exactly.
impl fmt::Display for Duration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let exact = UNITS.iter().find(|(_, unit)| self.0 >= *unit && self.0.is_multiple_of(*unit));
        let (name, unit) = exact.unwrap_or(&("s", SECOND));
        write!(out, "{}{name}", self.0.checked_div(*unit).unwrap_or(0))
    }
}
