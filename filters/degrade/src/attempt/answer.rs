//! Makes the reply: a stored copy, or else the fallback.

use alloc::format;
use alloc::rc::Rc;
use alloc::string::ToString;

use seawall_core::{Duration, Exchange, Headers, Reply};

use super::{Attempt, is_head};
use crate::cache_control::{CacheControl, items};
use crate::cause::Cause;
use crate::copies::Found;
use crate::cors::{self, Subject};
use crate::freshness::Limits;
use crate::plan::Plan;

impl Attempt {
    /// Settles the attempt if there is something to answer with, though a shadow rule gives no reply.
    pub(super) fn stand_in(&mut self, rule: &Plan, exchange: &Exchange<'_>, cause: Cause) -> Option<Reply> {
        let usable = rule.copies.as_ref().zip(self.resource.as_ref().ok()).and_then(|(copies, resource)| {
            // A caller may ask for less staleness than the rule allows (RFC 5861, 4).
            let asked = CacheControl::of(exchange.headers()).stale_if_error.unwrap_or(Duration::MAX);
            let limits = Limits { max_stale: copies.limits.max_stale.min(asked), ..copies.limits };
            copies.find(exchange, resource).filter(|found| exchange.now() < found.freshness.usable_until(&limits))
        });
        if let Some(found) = usable {
            return self.serve(rule, exchange, found, cause);
        }
        let fallback = rule.fallback.as_ref()?;
        self.is_settled = true;
        rule.count_answer(exchange, cause);
        let mut reply = fallback.issue(exchange)?;
        // A cache further out would go on serving it after the outage.
        if reply.headers.get("cache-control").is_none() {
            reply.headers.push("cache-control", "no-store");
        }
        rule.grants.add_to(&mut reply.headers, exchange, Subject::Fallback);
        Some(reply)
    }

    pub(super) fn serve(&mut self, rule: &Plan, exchange: &Exchange<'_>, found: Found, cause: Cause) -> Option<Reply> {
        self.is_settled = true;
        rule.count_answer(exchange, cause);
        let (now, stale_at) = (exchange.now(), found.freshness.stale_at(&rule.copies.as_ref()?.limits));
        let mut reply = found.response.into_reply(rule.stale.issue(exchange)?);
        reply.headers.push("age", found.freshness.age(now).as_secs().to_string());
        // RFC 9211. A negative ttl says how stale the copy is.
        let ttl = ((stale_at - now).as_secs() as i64).saturating_sub((now - stale_at).as_secs_ceil() as i64);
        let went_upstream = matches!(cause, Cause::Status | Cause::Reset | Cause::Timeout | Cause::Slow);
        let source = if went_upstream { "fwd=stale" } else { "hit" };
        reply.headers.push("cache-status", format!("seawall; {source}; ttl={ttl}; detail={}", cause.name()));
        rule.grants.add_to(&mut reply.headers, exchange, Subject::Copy(self.resource.as_ref().ok()?));
        if reply.status == 200 && caller_has_it(exchange.headers(), &reply.headers) {
            (reply.status, reply.body) = (304, Some(Rc::default()));
        }
        Some(reply)
    }
}

/// Fits a reply to the failed response that it replaces, in `on_response`.
pub(super) fn in_place_of_response(mut reply: Reply, exchange: &Exchange<'_>) -> Reply {
    let failed = exchange.response_headers();
    let length = reply.body.as_ref().map_or(0, |body| body.len());
    let has_room = is_head(exchange) || length == 0 || !exchange.response_has_ended();
    // A body of unknown length may stall, and hold up the reply. Only CORS is worth that risk.
    let is_prompt = exchange.response_has_ended() || (failed.get("content-length").is_some() && !is_head(exchange));
    reply.in_place = has_room && (is_prompt || exchange.header("origin").is_some());
    if reply.in_place && is_head(exchange) && length > 0 {
        reply.headers.push("content-length", length.to_string());
        reply.body = None;
    }
    cors::carry_over(failed, &mut reply);
    reply
}

/// If-None-Match, by weak comparison (RFC 9111, 4.3.2).
fn caller_has_it(request: &Headers, copy: &Headers) -> bool {
    fn opaque(tag: &[u8]) -> &[u8] {
        tag.strip_prefix(b"W/").unwrap_or(tag)
    }
    let mut known = request.get_all("if-none-match").flat_map(items);
    known.any(|other| other == b"*" || copy.get("etag").is_some_and(|tag| opaque(other) == opaque(tag)))
}
