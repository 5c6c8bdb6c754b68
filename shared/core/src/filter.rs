//! What a filter is.

use alloc::boxed::Box;

use serde::de::DeserializeOwned;

use crate::callout::{CallEvent, CallId};
use crate::config::{Node, read};
use crate::engine::{Running, Stage};
use crate::{ConfigError, Env, Exchange, Instant, Reply, Setup};

/// What becomes of a request.
#[derive(Debug)]
pub enum Verdict {
    Continue,
    Reply(Reply),
    /// Keep it here, and call [`Filter::on_resume`] no later than this. Needs [`Hooks::HOLD`].
    Hold {
        until: Instant,
    },
}

/// Sends what [`Refusal::issue`](crate::Refusal::issue) gave, or continues for a shadow rule.
impl From<Option<Reply>> for Verdict {
    fn from(reply: Option<Reply>) -> Self {
        reply.map_or(Self::Continue, Self::Reply)
    }
}

/// Why a held request is being looked at again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wakeup {
    Due,
    /// By [`Env::wake`].
    Woken,
}

/// The host callbacks that a filter needs beyond the request's headers and the stream's end.
/// Each costs time on every request, so a module exports only these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hooks(u8);

impl Hooks {
    pub const NONE: Self = Self(0);
    pub const HOLD: Self = Self(1).and(Self::REQUEST_END);
    pub const RESPONSE: Self = Self(2);
    pub const RESPONSE_BODY: Self = Self(4);
    pub const RESPONSE_TRAILERS: Self = Self(8);
    /// For [`Exchange::request_ended_at`]. It costs nothing on a request without a body.
    pub const REQUEST_END: Self = Self(16);
    /// For [`Filter::on_sent`].
    pub const SENT: Self = Self(32);

    #[must_use]
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// What a module with these filters needs.
    pub const fn of(mut kinds: &[Kind]) -> Self {
        let mut hooks = Self::NONE;
        while let [kind, rest @ ..] = kinds {
            (hooks, kinds) = (hooks.and(kind.hooks), rest);
        }
        hooks
    }
}

/// One worker's instance of a filter, for one configuration.
///
/// Requests pass through a module's filters in order, and everything else in reverse. Every filter
/// gets every later callback, with a default [`Stream`](Self::Stream) if an earlier one answered.
#[expect(unused_variables, reason = "the defaults ignore their arguments")]
pub trait Filter: Sized + 'static {
    /// The filter's name in the configuration and in metrics.
    const SECTION: &'static str;
    const HOOKS: Hooks;

    type Config: DeserializeOwned;
    /// What the filter remembers about one request.
    type Stream: Default;

    /// Checks the configuration. This also runs in a VM that never serves, so it changes nothing.
    fn new(config: Self::Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError>;

    fn on_request(&mut self, stream: &mut Self::Stream, exchange: &mut Exchange<'_>) -> Verdict;

    /// A chunk has come while some filter of this module holds the request. Envoy shows these only
    /// under `allow_on_headers_stop_iteration`. See [`Exchange::request_chunk`].
    fn on_request_body(&mut self, stream: &mut Self::Stream, exchange: &mut Exchange<'_>) {}

    /// Decides again about a request that this filter holds. If the request's deadline passes or
    /// its caller leaves first, the filter gets only the later callbacks.
    fn on_resume(&mut self, stream: &mut Self::Stream, exchange: &mut Exchange<'_>, why: Wakeup) -> Verdict {
        Verdict::Continue
    }

    /// May change another filter's refusal, in the same module, before it is sent.
    fn on_refusal(&mut self, stream: &mut Self::Stream, exchange: &mut Exchange<'_>, refusal: &mut Reply) {}

    /// Sees the response's headers, even those of a Seawall reply. A reply from here replaces the
    /// response, unless this module made it, and skips the proxy's earlier filters, unless it is
    /// [`in_place`](Reply::in_place).
    fn on_response(&mut self, stream: &mut Self::Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        None
    }

    fn on_response_body(&mut self, stream: &mut Self::Stream, exchange: &mut Exchange<'_>, length: usize) {}

    fn on_response_trailers(&mut self, stream: &mut Self::Stream, exchange: &mut Exchange<'_>) {}

    /// See [`Exchange::set_alarm`]. A reply is sent only if the response has not begun.
    fn on_alarm(&mut self, stream: &mut Self::Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        None
    }

    /// The response is over, and [`Exchange::sent_headers`] shows what the caller got.
    fn on_sent(&mut self, stream: &mut Self::Stream, exchange: &mut Exchange<'_>) {}

    /// The stream is over, in whatever way. Only a dead VM skips this.
    fn on_done(&mut self, stream: Self::Stream, exchange: &mut Exchange<'_>) {}

    /// See [`Env::signal`].
    fn on_signal(&mut self, env: &Env<'_>, topic: u64) {}

    /// Once, before the first request, and only in a VM that will serve. It has no direction.
    fn on_start(&mut self, env: &Env<'_>) {}

    /// This instance is being dropped, and its calls will not be answered. It may never have
    /// started. It has no direction.
    fn on_stop(&mut self, env: &Env<'_>) {}

    /// See [`Env::set_timer`].
    fn on_timer(&mut self, env: &Env<'_>) {}

    /// See [`Env::call`].
    fn on_call(&mut self, env: &Env<'_>, call: CallId, event: CallEvent) {}
}

type Build = fn(&Node, &mut Setup<'_>) -> Result<Box<dyn Stage>, ConfigError>;

/// A filter as an entry in a module's list.
#[derive(Clone, Copy)]
pub struct Kind {
    pub section: &'static str,
    pub hooks: Hooks,
    pub(crate) build: Build,
}

impl Kind {
    pub const fn of<F: Filter>() -> Self {
        Self {
            section: F::SECTION,
            hooks: F::HOOKS,
            build: |section, setup| Ok(Box::new(Running::new(F::new(read(section)?, setup)?))),
        }
    }
}
