//! One request and its response, as a filter sees them. Each fact is fetched from the host when
//! first asked for, and then shared by every filter in the module.

mod address;
mod claims;
mod header_cache;
mod request;
mod response;

use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::OnceCell;
use core::ops::Deref;

pub use address::Address;
pub use response::Answer;

use self::header_cache::HeaderCache;
use crate::config::Node;
use crate::deadline::Deadline;
use crate::host::Note;
use crate::{Env, Instant, Reason, StreamId};

type Fetched<T> = OnceCell<Option<T>>;

#[derive(Default)]
pub(crate) struct Facts {
    request: HeaderCache,
    response: HeaderCache,
    /// Holds a path only if normalising changed it.
    normalised_path: Fetched<Vec<u8>>,
    address: OnceCell<Address>,
    port: Fetched<Vec<u8>>,
    peer: Fetched<Vec<u8>>,
    route: Fetched<Vec<u8>>,
    cluster: Fetched<Vec<u8>>,
    tokens: OnceCell<Vec<Node>>,
    lane: Fetched<Rc<[u8]>>,
    pub deadline: Fetched<Deadline>,
    pub own_reply: Option<Reason>,
    pub request_has_body: bool,
    pub request_ended_at: Option<Instant>,
    /// The start and length of the new part of what the host shows of the body.
    pub request_chunk: (usize, usize),
    pub gathers_body: bool,
    pub has_unread: bool,
    began: OnceCell<Instant>,
    held_until: Option<Instant>,
    /// Envoy no longer shows a request's headers once it has gone on.
    pub request_has_left: bool,
    /// Likewise, it shows a response's headers only during their callback.
    pub response_headers_are_open: bool,
    pub response_has_ended: bool,
    /// Set by a filter, and taken by the engine when that filter returns.
    pub alarm: Option<Instant>,
}

impl Facts {
    /// Lets this request's appetite for headers decide how the next one's are fetched.
    pub(crate) fn note_header_use(&self, env: &Env<'_>) {
        for (cache, reads_many) in [&self.request, &self.response].into_iter().zip(&env.plugin.reads_many_headers) {
            if let Some(many) = cache.was_read_heavily() {
                reads_many.set(many);
            }
        }
    }
}

/// See the [module](self). It derefs to the [`Env`].
pub struct Exchange<'a> {
    pub(crate) env: Env<'a>,
    pub(crate) id: StreamId,
    pub(crate) facts: &'a mut Facts,
}

impl<'a> Deref for Exchange<'a> {
    type Target = Env<'a>;
    fn deref(&self) -> &Env<'a> {
        &self.env
    }
}

impl Exchange<'_> {
    pub fn id(&self) -> StreamId {
        self.id
    }

    /// Has [`Filter::on_alarm`](crate::Filter::on_alarm) called at `at` if the stream is still
    /// open. A filter has one alarm for each stream; setting it again moves it.
    pub fn set_alarm(&mut self, at: Instant) {
        self.facts.alarm = Some(at);
    }

    /// Whether the host has failed to give a header or property, which then reads as missing.
    pub fn has_unread_facts(&self) -> bool {
        self.facts.has_unread || self.plugin.has_failed_to_read.get()
    }

    pub(crate) fn tell_later_modules(&self, note: Note, value: &[u8]) {
        if self.plugin.may_be_followed {
            self.checked(self.host().set_note(note, value));
        }
    }
}
