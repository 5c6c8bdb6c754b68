//! Which record a request belongs to, and whether it is the request that made that record.
//!
//! Proxies of different releases must agree on these hashes.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use seawall_core::headers::parse_digits;
use seawall_core::path::split_target;
use seawall_core::recording::push_part;
use seawall_core::{Attribute, Audience, Exchange, HeaderName, Key};
use sha2::{Digest, Sha256};
use zerocopy::{FromBytes, Immutable, IntoBytes};

const HEADER: &str = "idempotency-key";

/// RFC 9530's two, and the older ones that they replace.
const DIGEST_HEADERS: [&str; 4] = ["content-digest", "repr-digest", "digest", "content-md5"];

const UNREAD: [u8; 8] = [0; 8];

/// Stands for a caller's key, so that nothing that a caller wrote reaches a store.
pub type Name = [u8; 16];

pub struct Naming {
    pub audience: Audience,
    /// Part of every name, or after a reload tenant 7 of a new audience would get user 7's responses.
    audience_text: String,
    /// `None` for the draft's header.
    id: Option<Key>,
}

pub enum Named {
    Keyless,
    /// The key or the audience is empty or repeated, or the audience is missing.
    Unusable,
    Known {
        name: Name,
        /// Whose quota the key counts against.
        caller: Vec<u8>,
    },
}

impl Naming {
    pub fn new(audience: Audience, id: Option<Key>) -> Self {
        let audience_text = match &audience {
            Audience::Everyone => String::new(),
            Audience::Key(key) => key.to_string(),
        };
        let header = Key::all_of([Attribute::Header(HeaderName::from_static(HEADER))].into());
        Self { audience, audience_text, id: id.filter(|id| *id != header) }
    }

    pub fn name(&self, request: &Exchange<'_>) -> Named {
        let mut id = Vec::new();
        let is_usable = match &self.id {
            Some(key) => {
                if key.value(request).is_none() {
                    return Named::Keyless;
                }
                key.sole_value(request).map(|value| value.encode(&mut id)).is_some()
            }
            None => {
                let mut values = request.headers().get_all(HEADER);
                let Some(value) = values.next() else { return Named::Keyless };
                // The draft quotes the key, and most clients do not.
                id.extend(value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(value));
                !id.is_empty() && values.next().is_none()
            }
        };
        let mut caller = Vec::new();
        if !is_usable || self.audience.identify(request, &mut caller).is_none() {
            return Named::Unusable;
        }
        // With the direction, a sidecar does not take its peer's claim for a duplicate.
        let name = hash(&[&[request.direction() as u8], self.audience_text.as_bytes(), &caller, &id]);
        if self.audience == Audience::Everyone {
            Key::all_of([Attribute::Ip].into()).partial_value(request).encode(&mut caller);
        }
        Named::Known { name, caller }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Fingerprint {
    /// The method, host, path and query, and whether it is a gRPC call, which could not read a replay.
    target: [u8; 8],
    /// What the headers say of the body.
    declared: [u8; 8],
    content: [u8; 8],
}

impl Fingerprint {
    pub fn of(request: &Exchange<'_>) -> Self {
        let (method, host) = (request.method().unwrap_or_default(), request.host_name().unwrap_or_default());
        let (_, query) = split_target(request.target().unwrap_or_default());
        // A streamed body has no length to compare.
        let mut declared = Vec::from(declared_length(request).unwrap_or(u64::MAX).to_le_bytes());
        for name in DIGEST_HEADERS {
            for value in request.headers().get_all(name) {
                push_part(&mut declared, name.as_bytes());
                push_part(&mut declared, value);
            }
        }
        let target = hash(&[&method, &host, request.path().unwrap_or_default(), query, &[request.is_grpc().into()]]);
        Self { target, declared: hash(&[&declared]), content: UNREAD }
    }

    pub fn add_content(&mut self, body: &Body) {
        self.content = shorten(body.hasher.clone());
    }

    /// Across a change of `compare_body`, only one of the two has read the content.
    pub fn matches(&self, other: &Self) -> bool {
        let both_were_read = self.content != UNREAD && other.content != UNREAD;
        self.target == other.target
            && if both_were_read { self.content == other.content } else { self.declared == other.declared }
    }
}

pub fn declared_length(request: &Exchange<'_>) -> Option<u64> {
    if request.has_body() { request.header("content-length").and_then(parse_digits) } else { Some(0) }
}

/// What has come of a request's body.
#[derive(Default)]
pub struct Body {
    hasher: Sha256,
    pub has_gaps: bool,
}

impl Body {
    /// In `on_request_body`.
    pub fn read_chunk(&mut self, request: &Exchange<'_>) {
        match request.request_chunk() {
            Some(chunk) => self.hasher.update(chunk),
            None => self.has_gaps = true,
        }
    }
}

fn hash<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let mut bytes = Vec::new();
    parts.iter().for_each(|part| push_part(&mut bytes, part));
    shorten(Sha256::new_with_prefix(bytes))
}

fn shorten<const N: usize>(hasher: Sha256) -> [u8; N] {
    hasher.finalize().first_chunk().copied().unwrap_or([0; N])
}
