use alloc::borrow::Cow;
use alloc::rc::Rc;
use alloc::string::ToString;
use alloc::vec::Vec;

use super::header_cache::Source;
use super::{Address, Exchange};
use crate::host::{HeaderMap, Note, Property};
use crate::path::{normalise, query_value, split_once, split_target};
use crate::trace::Trace;
use crate::{Attribute, Direction, Headers, Instant, UnixTime, Value};

impl<'a> Exchange<'a> {
    fn request_source(&self) -> Source<'a> {
        let [reads_many, _] = &self.plugin.reads_many_headers;
        let map = (!self.facts.request_has_left).then_some(HeaderMap::Request);
        Source { env: self.env, map, expects_many_reads: reads_many.get() }
    }

    /// The first value of a request header. `name` is in lower case. Once the request has gone
    /// upstream, only headers that were read before are sure to be there.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.facts.request.get(self.request_source(), name)
    }

    /// All request headers, for fields that may be repeated. They stay readable to the end.
    pub fn headers(&self) -> &Headers {
        self.facts.request.all(self.request_source())
    }

    /// Replaces every value of a request header. Envoy then routes the request afresh.
    pub fn set_header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.facts.request.set(self.request_source(), name, Some(value.as_ref()));
    }

    pub fn remove_header(&mut self, name: &str) {
        self.facts.request.set(self.request_source(), name, None);
    }

    /// The path and query as sent.
    pub fn target(&self) -> Option<&[u8]> {
        self.header(":path")
    }

    /// Normalised, without the query.
    pub fn path(&self) -> Option<&[u8]> {
        let (sent, _) = split_target(self.target()?);
        let changed = self.facts.normalised_path.get_or_init(|| match normalise(sent) {
            Cow::Owned(path) => Some(path),
            Cow::Borrowed(_) => None,
        });
        Some(changed.as_deref().unwrap_or(sent))
    }

    /// In upper case.
    pub fn method(&self) -> Option<Cow<'_, [u8]>> {
        let method = self.header(":method")?;
        Some(if method.iter().any(u8::is_ascii_lowercase) { method.to_ascii_uppercase().into() } else { method.into() })
    }

    /// In lower case, without the port or a final dot.
    pub fn host_name(&self) -> Option<Cow<'_, [u8]>> {
        let authority = self.header(":authority")?;
        let name = match authority.first() {
            Some(b'[') => authority.split_inclusive(|&byte| byte == b']').next()?,
            _ => split_once(authority, b':').0,
        };
        let name = name.strip_suffix(b".").unwrap_or(name);
        Some(if name.iter().any(u8::is_ascii_uppercase) { name.to_ascii_lowercase().into() } else { name.into() })
    }

    /// The first cookie of that name, without quotes.
    pub fn cookie(&self, name: &str) -> Option<&[u8]> {
        let mut cookies = self.header("cookie")?.split(|&byte| byte == b';').map(|pair| split_once(pair, b'='));
        let value = cookies.find(|(found, _)| found.trim_ascii() == name.as_bytes())?.1.trim_ascii();
        Some(value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(value))
    }

    /// What the canary filter chose, in this module or an earlier one.
    pub fn lane(&self) -> Option<&[u8]> {
        self.facts.lane.get_or_init(|| self.property(Property::Note(Note::Lane)).map(Rc::from)).as_deref()
    }

    pub fn set_lane(&mut self, lane: Rc<[u8]>) {
        self.host().trace(Trace::Lane(&lane));
        self.tell_later_modules(Note::Lane, &lane);
        self.facts.lane = Some(lane).into();
    }

    pub fn is_grpc(&self) -> bool {
        self.header("content-type").is_some_and(is_grpc_type)
    }

    /// False if the request ended with its headers.
    pub fn has_body(&self) -> bool {
        self.facts.request_has_body
    }

    /// When the last of the request's body came: `None` until then, and [`Instant::ZERO`] if it has
    /// no body. Needs [`Hooks::REQUEST_END`](crate::Hooks::REQUEST_END).
    pub fn request_ended_at(&self) -> Option<Instant> {
        if self.has_body() { self.facts.request_ended_at } else { Some(Instant::ZERO) }
    }

    /// Has the host read the whole body while the request is held, and wakes the holder at its end.
    /// Envoy answers 413 to one that outgrows its buffer. Do not let the request go before that end:
    /// Envoy would lose the next chunk.
    pub fn gather_body(&mut self) {
        self.facts.gathers_body = true;
    }

    /// In `on_request_body`: a copy of the new chunk.
    pub fn request_chunk(&self) -> Option<Vec<u8>> {
        let (start, length) = self.facts.request_chunk;
        self.checked(self.host().request_body(start, length)).filter(|chunk| chunk.len() == length)
    }

    /// When a filter in any Seawall module last let the request go: [`Instant::ZERO`] if none held
    /// it, and [`Instant::MAX`] if it has not been let go.
    pub fn held_until(&self) -> Instant {
        let noted = self.number(Property::Note(Note::HeldUntil));
        noted.map_or(Instant::ZERO, Instant::from_nanos)
    }

    pub(crate) fn note_held_until(&mut self, until: Instant) {
        if self.facts.held_until.replace(until) != Some(until) {
            self.checked(self.host().set_note(Note::HeldUntil, &until.as_nanos().to_le_bytes()));
        }
    }

    /// When the proxy began to receive the request, or now if the host does not say. The host gives
    /// that by the wall clock, which may step, so the engine asks before it holds a request.
    pub fn began(&self) -> Instant {
        *self.facts.began.get_or_init(|| {
            let started = self.number(Property::RequestTime).map(UnixTime::from_nanos);
            let spent = started.zip(self.unix_time()).map(|(started, now)| now - started);
            self.now() - spent.unwrap_or_default()
        })
    }

    pub fn attribute(&self, attribute: &Attribute) -> Option<Value<'_>> {
        let facts = &*self.facts;
        let text: &[u8] = match attribute {
            Attribute::Path => self.path()?,
            Attribute::Query(name) => return query_value(split_target(self.target()?).1, name).map(Value::Text),
            Attribute::Method => return self.method().map(Value::Text),
            Attribute::Host => return self.host_name().map(Value::Text),
            Attribute::Header(name) => self.header(name)?,
            Attribute::Cookie(name) => self.cookie(name)?,
            Attribute::Claim(name) => return self.claim(name),
            Attribute::Lane => self.lane()?,
            Attribute::Ip => match self.address() {
                Address::Verified(address) => return Some(Value::Ip(address)),
                Address::Unverified | Address::Unknown => return None,
            },
            Attribute::Direction => match self.direction() {
                Direction::Inbound => b"inbound",
                Direction::Outbound => b"outbound",
                Direction::Unspecified => return None,
            },
            Attribute::Port => {
                let fetch = || Some(self.number(Property::DestinationPort)?.to_string().into_bytes());
                facts.port.get_or_init(fetch).as_ref()?
            }
            Attribute::Peer => {
                let fetch = || self.property(Property::PeerUri).or_else(|| self.property(Property::PeerDnsName));
                facts.peer.get_or_init(fetch).as_ref()?
            }
            Attribute::Route => facts.route.get_or_init(|| self.property(Property::Route)).as_ref()?,
            Attribute::Cluster => facts.cluster.get_or_init(|| self.property(Property::Cluster)).as_ref()?,
        };
        Some(Value::Text(text.into()))
    }
}

/// The test that Envoy applies. gRPC-Web is plain HTTP here.
pub(super) fn is_grpc_type(content_type: &[u8]) -> bool {
    matches!(content_type.strip_prefix(b"application/grpc"), Some([] | [b'+', ..]))
}
