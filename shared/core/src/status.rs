//! How a call ended: sets of HTTP statuses, gRPC's statuses and Envoy's response flags.

use alloc::string::String;
use alloc::vec::Vec;

use serde::Deserialize;

pub mod grpc {
    pub const UNKNOWN: u8 = 2;
    pub const DEADLINE_EXCEEDED: u8 = 4;
    pub const NOT_FOUND: u8 = 5;
    pub const RESOURCE_EXHAUSTED: u8 = 8;
    pub const UNIMPLEMENTED: u8 = 12;
    pub const INTERNAL: u8 = 13;
    pub const UNAVAILABLE: u8 = 14;
    pub const DATA_LOSS: u8 = 15;

    pub const SERVER_FAULTS: [u8; 6] = [UNKNOWN, DEADLINE_EXCEEDED, UNIMPLEMENTED, INTERNAL, UNAVAILABLE, DATA_LOSS];
}

/// Bits of `%RESPONSE_FLAGS%`, with the letters that an access log shows.
pub mod flags {
    /// UH.
    pub const NO_HEALTHY_HOST: u64 = 0x2;
    /// UO: the cluster had no room.
    pub const OVERFLOW: u64 = 0x80;
    /// NC.
    pub const NO_CLUSTER: u64 = 0x100_0000;
    /// LR.
    pub const LOCAL_RESET: u64 = 0x8;
    /// UH, UF and DF.
    pub const UNREACHABLE: u64 = NO_HEALTHY_HOST | 0x20 | 0x400_0000;
    /// UR, UC and UPE.
    pub const RESET: u64 = 0x10 | 0x40 | 0x80_0000;
    /// UT and UMSDR: one of the router's timers, which a deadline sets.
    pub const ROUTER_TIMEOUT: u64 = 0x4 | 0x8_0000;
    /// Those, SI and DT.
    pub const TIMEOUT: u64 = ROUTER_TIMEOUT | 0x1_0000 | 0x40_0000;
    /// UAEX: external authorization did not allow the request, if only because it is down.
    pub const UNAUTHORIZED: u64 = 0x1000;
    /// DC and DR: the caller closed the connection or reset the stream.
    pub const CALLER_LEFT: u64 = 0x4000 | 0x1000_0000;
}

/// Written like `[429, 502-504, 5xx]`.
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
