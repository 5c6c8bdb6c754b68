//! Sets of HTTP statuses, written like `[429, 502-504, 5xx]`.

use alloc::string::String;
use alloc::vec::Vec;

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct StatusSet(Vec<StatusRange>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
struct StatusRange(u16, u16);

impl StatusSet {
    pub fn range(first: u16, last: u16) -> Self {
        Self(alloc::vec![StatusRange(first, last)])
    }

    #[must_use]
    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn contains(&self, status: u16) -> bool {
        self.0.iter().any(|StatusRange(first, last)| (*first..=*last).contains(&status))
    }
}

impl FromIterator<u16> for StatusSet {
    fn from_iter<I: IntoIterator<Item = u16>>(statuses: I) -> Self {
        Self(statuses.into_iter().map(|status| StatusRange(status, status)).collect())
    }
}

impl TryFrom<String> for StatusRange {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.to_ascii_lowercase();
        let (first, last) = text.split_once('-').unwrap_or((&text, &text));
        let status = |text: &str, wildcard| {
            text.trim().replace("xx", wildcard).parse().ok().filter(|status| (100..=599).contains(status))
        };
        match (status(first, "00"), status(last, "99")) {
            (Some(first), Some(last)) if first <= last => Ok(Self(first, last)),
            _ => Err("not an HTTP status; write it like 503, 502-504 or 5xx"),
        }
    }
}
