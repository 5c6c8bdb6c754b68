//! Keeps a degraded reply readable by a browser.
//!
//! Envoy's CORS filter marks a response after this filter has seen it, so a copy lacks those
//! headers. Most replies pass that filter too, but one that replaces an error without a body cannot.
//! Nor does a fallback have the headers of a service that does its own CORS. So the filter notes
//! what each origin was granted on good responses, as they were sent, and grants the same.

use alloc::rc::Rc;
use alloc::vec::Vec;

use seawall_core::recording::{Recorded, push_part};
use seawall_core::{Duration, Exchange, Headers, Instant, Reply};

use crate::store::{Dates, Store, Want};

const ALLOW_ORIGIN: &str = "access-control-allow-origin";
const GRANT_HEADERS: [&str; 3] = [ALLOW_ORIGIN, "access-control-allow-credentials", "access-control-expose-headers"];

/// Envoy's router adds this just before the route's `response_headers_to_add`.
const ROUTER_MARK: &[u8] = b"x-envoy-upstream-service-time";

const RENEW_EVERY: Duration = Duration::from_secs(10);

/// What an origin would be reading.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// Routes can differ in policy, so a copy is granted only to origins that could read its URL.
    Copy(&'a [u8]),
    /// The same for the whole rule, so any grant on the host will do.
    Fallback,
}

pub struct Grants {
    store: Rc<Store>,
    has_fallback: bool,
    keep_for: Duration,
}

impl Grants {
    pub fn new(store: Rc<Store>, has_fallback: bool, max_stale: Duration) -> Self {
        Self { store, has_fallback, keep_for: max_stale.max(Duration::from_secs(3_600)) + RENEW_EVERY }
    }

    /// In `on_sent`, for a good response. `resource` is for a request that can have copies.
    pub fn learn(&self, exchange: &Exchange<'_>, resource: Option<&[u8]>) {
        let subjects = resource.map(Subject::Copy).into_iter().chain(self.has_fallback.then_some(Subject::Fallback));
        for key in subjects.filter_map(|subject| key(exchange, subject)) {
            let is_due = self.store.wants(exchange, &key, Instant::ZERO, RENEW_EVERY) == Ok(Want::Value);
            let Some(sent) = is_due.then(|| exchange.sent_headers()).flatten() else { continue };
            // An empty grant is stored too, since it withdraws an earlier one.
            let grant = Recorded::encode_head(0, sent.iter().filter(|(name, _)| is_grant(name)));
            let now = exchange.now();
            let dates = Dates { version: now, renew_at: now + RENEW_EVERY, expires_at: now + self.keep_for };
            let _ = self.store.put(exchange, &key, [&grant, &[]], dates);
        }
    }

    pub fn add_to(&self, headers: &mut Headers, exchange: &Exchange<'_>, subject: Subject<'_>) {
        let key = key(exchange, subject).filter(|_| headers.get(ALLOW_ORIGIN).is_none());
        let stored = key.and_then(|key| self.store.get(exchange, &key));
        if let Some(grant) = stored.and_then(|value| Recorded::decode(value.bytes())) {
            copy_grant(&grant.headers, headers);
        }
    }
}

/// The first byte keeps these keys apart from those of copies, which begin with a content coding.
fn key(request: &Exchange<'_>, subject: Subject<'_>) -> Option<Vec<u8>> {
    let origin = request.header("origin")?;
    let (kind, name) = match subject {
        Subject::Copy(resource) => (u8::MAX, resource),
        Subject::Fallback => (u8::MAX - 1, request.header(":authority")?),
    };
    let mut key = Vec::from([kind]);
    push_part(&mut key, name);
    push_part(&mut key, origin);
    Some(key)
}

fn is_grant(name: &[u8]) -> bool {
    GRANT_HEADERS.iter().any(|known| known.as_bytes() == name)
}

fn copy_grant(from: &Headers, to: &mut Headers) {
    if from.get(ALLOW_ORIGIN).is_some() {
        GRANT_HEADERS.into_iter().for_each(|name| to.remove(name));
        to.extend(from.iter().filter(|(name, _)| is_grant(name)));
        to.push("vary", "origin");
    }
}

/// Gives a reply the grant of the failed response that it replaces, if it has none of its own.
pub fn carry_over(failed: &Headers, reply: &mut Reply) {
    if reply.headers.get(ALLOW_ORIGIN).is_none() {
        copy_grant(failed, &mut reply.headers);
    }
    // The route will add its headers to a new reply again, where no filter can remove the repeats.
    if !reply.in_place {
        let from_route = || failed.iter().skip_while(|(name, _)| *name != ROUTER_MARK);
        let added = GRANT_HEADERS.into_iter().filter(|known| from_route().any(|(name, _)| name == known.as_bytes()));
        added.for_each(|name| reply.headers.remove(name));
    }
}
