//! Durations, sizes and percentages as a configuration writes them.

use core::fmt;
use core::marker::PhantomData;
use core::str::FromStr;

use serde::de::{Deserialize, Deserializer, Error, Visitor};

use crate::Duration;
use crate::time::UNITS;

const LONGEST: Duration = Duration::from_secs(3_650 * 86_400);

const SIZE_UNITS: [(&str, u64); 7] = [
    ("B", 1),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
    ("KB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
];

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

/// From 0 to 100.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Percent(pub f64);

impl Size {
    pub const fn kib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 10))
    }

    pub const fn mib(count: u64) -> Self {
        Self(count.saturating_mul(1 << 20))
    }
}

impl Percent {
    pub fn fraction(self) -> f64 {
        self.0 / 100.0
    }
}

/// Reads a number and its unit from the front of `text`. Returns their product and the rest.
fn take_quantity(text: &str, unit_of: impl Fn(&str) -> Option<u64>) -> Option<(u64, &str)> {
    let (number, rest) = text.split_at_checked(text.find(|c: char| !c.is_ascii_digit() && c != '.')?)?;
    let rest = rest.trim_start();
    let (unit, rest) = rest.split_at_checked(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()))?;
    let amount = number.parse::<f64>().ok()? * unit_of(unit)? as f64;
    Some((libm::round(amount) as u64, rest.trim_start()))
}

impl FromStr for Duration {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let unit_of = |word: &str| UNITS.iter().find(|(name, _)| *name == word).map(|(_, unit)| *unit);
        let (mut total, mut rest) = (Self::ZERO, text.trim());
        loop {
            let (nanos, after) = take_quantity(rest, unit_of)
                .ok_or("not a duration; write a number and a unit (ms, s, m, h or d), such as 250ms or 1.5s")?;
            (total, rest) = (total + Self::from_nanos(nanos), after);
            if rest.is_empty() {
                return if total <= LONGEST { Ok(total) } else { Err("too long; use 3650d or less") };
            }
        }
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Kubernetes users write Mi for MiB.
        let named = |name: &str, word: &str| {
            name.eq_ignore_ascii_case(word) || (word.ends_with('i') && name.strip_suffix('B') == Some(word))
        };
        let unit_of = |word: &str| SIZE_UNITS.iter().find(|(name, _)| named(name, word)).map(|(_, unit)| *unit);
        match take_quantity(text.trim(), unit_of) {
            Some((bytes, "")) => Ok(Self(bytes)),
            _ => Err("not a size; write a number and a unit (B, KiB, MiB or GiB), such as 64KiB"),
        }
    }
}

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let number = text.strip_suffix('%').unwrap_or(text).trim_end().parse().ok();
        number.filter(|n| (0.0..=100.0).contains(n)).map(Self).ok_or("not a percentage; use a number from 0 to 100")
    }
}

/// Parses a scalar from its text, so that a quoted number and a bare one read alike.
struct Scalar<T>(&'static str, PhantomData<T>);

impl<T: FromStr<Err = &'static str>> Visitor<'_> for Scalar<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
        self.visit_f64(number as f64)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
        self.visit_f64(number as f64)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&alloc::format!("{number}"))
    }
}

macro_rules! scalar {
    ($type:ty, $expected:literal) => {
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_any(Scalar($expected, PhantomData))
            }
        }
    };
}

scalar!(Duration, "a duration, such as 250ms");
scalar!(Size, "a size, such as 64KiB");
scalar!(Percent, "a percentage from 0 to 100");
