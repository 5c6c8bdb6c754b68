//! One rule's stored responses.
//!
//! A resource is a URL as one lane and audience see it. Its record says which variants to look for
//! in the store, and since when a copy is valid. If the record is lost, so are the copies, so an
//! invalidation is never forgotten. Lanes have their own copies but share the record, because a
//! write in one lane changes the data behind them all.

mod naming;
mod shapes;

use alloc::boxed::Box;
use alloc::format;
use alloc::rc::Rc;
use alloc::vec::Vec;

use seawall_core::{
    Change, ConfigError, Duration, Env, Exchange, Instant, Setup, SharedCell, StateError, Table, Worth,
};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub use self::naming::Naming;
use self::naming::without_lane;
use self::shapes::{Shape, VaryNames};
use crate::cache_control::CacheControl;
use crate::freshness::{Freshness, Limits};
use crate::storable::{self, NotStored};
use crate::store::{Dates, Heat, Store, Want};
use crate::variant::Selector;
use seawall_core::Audience;
use seawall_core::recording::{Recorded, Recorder, Recording};

/// How long a record without copies lasts: enough to outlive the requests that were in flight.
const LINGER: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Resource {
    /// A response to a request that began before this is void.
    valid_from: Instant,
    expires_at: Instant,
    /// Whether an invalidation set `valid_from`.
    was_voided: u64,
    heat: Heat,
    /// The latest first.
    shapes: [Shape; 4],
}

impl Resource {
    fn new(valid_from: Instant, now: Instant) -> Self {
        Self { valid_from, expires_at: now + LINGER, ..Self::default() }
    }

    fn worth(&self, now: Instant) -> Worth {
        self.heat.worth(self.expires_at, now)
    }

    fn add_shape(&mut self, shape: Shape) {
        if !self.shapes.contains(&shape) {
            let [first, second, third, _] = self.shapes;
            self.shapes = [shape, first, second, third];
        }
    }
}

/// A stored response that suits the request.
pub struct Found {
    pub freshness: Freshness,
    pub response: Recorded,
}

/// A response on its way into the store.
pub struct Draft {
    pub recording: Recording,
    key: Vec<u8>,
    shape: Shape,
    freshness: Freshness,
    asked_at: Instant,
}

/// What becomes of a response that may be stored.
pub struct Begun {
    /// `None` if the stored copy is recent.
    pub draft: Option<Box<Draft>>,
    /// Whether such a copy may be served without calling the upstream, and so is worth waiting for.
    pub spares_calls: bool,
}

pub struct Sizes {
    pub max_body: usize,
    pub max_storage: u64,
    pub max_keys: u32,
}

/// See the [module](self).
pub struct Copies {
    pub naming: Naming,
    pub limits: Limits,
    refresh_every: Duration,
    max_body: usize,
    resources: Table<Resource>,
    /// The latest invalidation whose record was evicted. Requests that began before it may be about that resource.
    lost_invalidation: SharedCell<Instant>,
    vary_names: VaryNames,
    store: Rc<Store>,
}

impl Copies {
    pub fn new(
        setup: &mut Setup<'_>,
        store: Rc<Store>,
        naming: Naming,
        limits: Limits,
        refresh_every: Duration,
        sizes: &Sizes,
    ) -> Result<Self, ConfigError> {
        let layout = naming.layout(setup.settings());
        Ok(Self {
            naming,
            limits,
            refresh_every,
            max_body: sizes.max_body,
            resources: setup.table(&format!("resources.2/{layout}"), sizes.max_keys)?,
            lost_invalidation: setup.cell("lost_invalidation.1"),
            vary_names: VaryNames::new(setup),
            store,
        })
    }

    pub fn is_shared(&self) -> bool {
        self.naming.audience == Audience::Everyone
    }

    /// The latest copy that the request selects and can decode. It may be too old to use.
    pub fn find(&self, request: &Exchange<'_>, resource: &[u8]) -> Option<Found> {
        let record =
            self.edit(request, resource, |record, now| record.map(|old| Resource { heat: old.heat.used(now), ..old }));
        let (record, headers) = (record.ok()??, request.headers());
        let selectors = record.shapes.into_iter().filter_map(|shape| self.vary_names.unpack(request, shape));
        let latest = selectors
            .filter(|selector| selector.coding.is_accepted_by(headers))
            .filter_map(|selector| self.store.get(request, &selector.key(resource, headers)))
            .filter(|value| value.version >= record.valid_from)
            .max_by_key(|value| value.version)?;
        let (freshness, recorded) = Freshness::read_from_prefix(latest.bytes()).ok()?;
        Some(Found { freshness, response: Recorded::decode(recorded)? })
    }

    /// In `on_response` to a GET.
    pub fn begin(
        &self,
        exchange: &Exchange<'_>,
        resource: &[u8],
        asked_at: Instant,
        recorder: &Recorder,
    ) -> Result<Begun, NotStored> {
        let (request, response) = (exchange.headers(), exchange.response_headers());
        // Headers that the host failed to give must not pass for a response with no directives.
        let status = response.get(":status").and_then(|_| exchange.status()).ok_or(NotStored::Busy)?;
        let directives = CacheControl::of(response);
        let is_private_call = || self.is_shared() && !directives.public && storable::had_token(exchange);
        if let Err(why) = storable::check(request, status, response, &directives, self.is_shared()) {
            // The owner has withdrawn what we hold. One caller's own no-store says no such thing.
            let is_withdrawn = match why {
                NotStored::Status => status == 410,
                NotStored::NoStore => directives.no_store,
                why => matches!(why, NotStored::Private | NotStored::MustRevalidate),
            };
            if is_withdrawn && !is_private_call() {
                self.withdraw(exchange, resource);
            }
            return Err(why);
        }
        let selector = Selector::of(request, response)?;
        let now = exchange.now();
        let freshness = Freshness::of(response, &directives, self.is_shared(), asked_at, now, || exchange.unix_time());
        if self.expiry(&freshness) <= now {
            if !is_private_call() {
                self.withdraw(exchange, resource);
            }
            return Err(NotStored::MustRevalidate);
        }
        let (key, spares_calls) = (selector.key(resource, request), self.spares_calls(&freshness, now));
        let Err(is_recent) = self.resources.memo().recall::<()>(exchange, exchange.digest(&key)? as u64) else {
            return Ok(Begun { draft: None, spares_calls });
        };
        let record = self.edit(exchange, resource, |record, now| {
            let old = record.unwrap_or(Resource::new(asked_at, now));
            Some(Resource { heat: old.heat.used(now), ..old })
        })?;
        let valid_from =
            record.map(|record| record.valid_from).filter(|from| *from <= asked_at).ok_or(NotStored::Invalidated)?;
        let pause = self.renew_at(&freshness, now) - now;
        if let Want::NothingUntil(until) = self.store.wants(exchange, &key, valid_from, pause)? {
            is_recent.keep(exchange, (), until);
            return Ok(Begun { draft: None, spares_calls });
        }
        // Last, because reading the claims is dear.
        if is_private_call() {
            return Err(NotStored::Credentials);
        }
        let recording = recorder.begin(status, response, storable::is_replayable, self.max_body)?;
        let draft = Draft { recording, key, shape: self.vary_names.pack(exchange, &selector)?, freshness, asked_at };
        Ok(Begun { draft: Some(Box::new(draft)), spares_calls })
    }

    /// Once the response has ended.
    pub fn commit(&self, env: &Env<'_>, resource: &[u8], draft: &Draft) -> Result<(), NotStored> {
        let recorded = draft.recording.finish()?;
        let expires_at = self.expiry(&draft.freshness);
        let lost = self.lost_invalidation.get(env)?.unwrap_or_default();
        let is_valid = |record: &Resource| record.valid_from.max(lost) <= draft.asked_at;
        let record = self.edit(env, resource, |record, _| {
            let mut record = record.filter(is_valid)?;
            record.add_shape(draft.shape);
            Some(Resource { expires_at: record.expires_at.max(expires_at), ..record })
        })?;
        record.ok_or(NotStored::Invalidated)?;
        let dates = Dates { version: draft.asked_at, renew_at: self.renew_at(&draft.freshness, env.now()), expires_at };
        Ok(self.store.put(env, &draft.key, [draft.freshness.as_bytes(), recorded], dates)?)
    }

    /// Voids the resource's copies, and those that requests now in flight would make (RFC 9111, 4.4).
    pub fn invalidate(&self, env: &Env<'_>, resource: &[u8]) {
        let _ = self.edit(env, resource, |record, now| Some(voided(record.unwrap_or(Resource::new(now, now)), now)));
        self.resources.memo().announce_change(env);
    }

    /// Like `invalidate`, but writes nothing for a resource that has no copies.
    fn withdraw(&self, env: &Env<'_>, resource: &[u8]) {
        let has_copies = |record: &Resource| record.shapes != <[Shape; 4]>::default();
        if let Ok(Some(_)) = self.edit(env, resource, |record, now| Some(voided(record.filter(has_copies)?, now))) {
            self.resources.memo().announce_change(env);
        }
    }

    fn expiry(&self, freshness: &Freshness) -> Instant {
        freshness.usable_until(&self.limits).max(freshness.revalidate_until(&self.limits))
    }

    /// A short-lived copy is renewed in time, whatever `refresh_every` says.
    fn renew_at(&self, freshness: &Freshness, now: Instant) -> Instant {
        let at = now + self.refresh_every.min((self.expiry(freshness) - now).scaled(0.5));
        if self.spares_calls(freshness, now) { at.min(freshness.fresh_until(&self.limits)) } else { at }
    }

    fn spares_calls(&self, freshness: &Freshness, now: Instant) -> bool {
        !self.limits.fresh_for.is_zero() && now < freshness.revalidate_until(&self.limits)
    }

    /// Stores and returns what `edit` gives, if anything. Writes only a change.
    fn edit(
        &self,
        env: &Env<'_>,
        resource: &[u8],
        edit: impl Fn(Option<Resource>, Instant) -> Option<Resource>,
    ) -> Result<Option<Resource>, StateError> {
        let step = |before, now| {
            let after = edit(before, now);
            (after.filter(|_| after != before).map_or(Change::Keep, Change::Put), after)
        };
        let (after, displaced) =
            self.resources.update_displacing(env, without_lane(resource), Resource::worth, step)?;
        if let Some(Resource { valid_from, .. }) = displaced.filter(|record| record.was_voided != 0) {
            let raise = |lost, _| (if lost < Some(valid_from) { Change::Put(valid_from) } else { Change::Keep }, ());
            self.lost_invalidation.update(env, raise)?;
        }
        Ok(after)
    }
}

fn voided(record: Resource, now: Instant) -> Resource {
    Resource { heat: record.heat, was_voided: 1, ..Resource::new(now + Duration::from_nanos(1), now) }
}
