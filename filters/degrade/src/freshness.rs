//! How long a copy may be used, by the response's own word and the rule's (RFC 9111, 4.2).

use seawall_core::{Duration, Headers, Instant, UnixTime, http_date};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::cache_control::{CacheControl, items, seconds};

/// Stands for a span that the response does not give.
const UNSAID: Duration = Duration::MAX;

/// What the rule allows.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_stale: Duration,
    pub fresh_for: Duration,
    pub stale_while_revalidate: Option<Duration>,
}

/// What the response allows. It is stored with the copy, so a reload that tightens the rule's
/// limits applies to the copies already there.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Freshness {
    received_at: Instant,
    initial_age: Duration,
    lifetime: Duration,
    stale_if_error: Duration,
    stale_while_revalidate: Duration,
}

impl Freshness {
    pub fn of(
        headers: &Headers,
        directives: &CacheControl,
        is_shared: bool,
        asked_at: Instant,
        now: Instant,
        wall_clock: impl FnOnce() -> Option<UnixTime>,
    ) -> Self {
        let s_maxage = directives.s_maxage.filter(|_| is_shared);
        let expires = || {
            // A date that cannot be read is in the past (5.3).
            let expires = http_date::parse(headers.get("expires")?).unwrap_or_default();
            Some(expires - headers.get("date").and_then(http_date::parse).or_else(wall_clock).unwrap_or(expires))
        };
        let is_never_stale = directives.must_revalidate || (is_shared && directives.proxy_revalidate);
        // `s-maxage` implies `proxy-revalidate` (5.2.2.10), but RFC 5861's directives are leave to be stale.
        let allowed = |span: Option<Duration>| match span {
            _ if is_never_stale => Duration::ZERO,
            None if s_maxage.is_some() => Duration::ZERO,
            span => span.unwrap_or(UNSAID),
        };
        Self {
            received_at: now,
            // It may have been made at any time since it was asked for (4.2.3).
            initial_age: headers.get_all("age").flat_map(items).next().and_then(seconds).unwrap_or_default()
                + (now - asked_at),
            lifetime: s_maxage.or(directives.max_age).or_else(expires).unwrap_or(UNSAID),
            stale_if_error: allowed(directives.stale_if_error),
            stale_while_revalidate: allowed(directives.stale_while_revalidate),
        }
    }

    pub fn age(&self, now: Instant) -> Duration {
        self.initial_age + (now - self.received_at)
    }

    /// Until then, the copy is served without calling the upstream.
    pub fn fresh_until(&self, limits: &Limits) -> Instant {
        self.stale_at(limits).min(self.received_at + limits.fresh_for)
    }

    /// Until then, it is served while another caller fetches a new one.
    pub fn revalidate_until(&self, limits: &Limits) -> Instant {
        let own = Some(self.stale_while_revalidate).filter(|span| *span != UNSAID);
        let by_rule = self.fresh_until(limits) + limits.stale_while_revalidate.or(own).unwrap_or_default();
        by_rule.min(self.stale_at(limits) + self.stale_while_revalidate.min(limits.max_stale))
    }

    /// Until then, it may stand in for a failure.
    pub fn usable_until(&self, limits: &Limits) -> Instant {
        self.stale_at(limits) + self.stale_if_error.min(limits.max_stale)
    }

    pub fn stale_at(&self, limits: &Limits) -> Instant {
        match self.lifetime {
            UNSAID => self.received_at + limits.fresh_for,
            lifetime => self.received_at + lifetime - self.initial_age,
        }
    }
}
