//! Which responses may be stored, and which of their headers (RFC 9111, 3).

use seawall_core::reason::REASON_HEADER;
use seawall_core::recording::Spoiled;
use seawall_core::{Attribute, Exchange, Headers, StateError};

use crate::cache_control::CacheControl;

/// The statuses that are cacheable by default (RFC 9110, 15.1), whole, and not errors.
const GOOD_STATUSES: [u16; 6] = [200, 203, 204, 300, 301, 308];

/// These belong to one caller or one call.
const PERSONAL_HEADERS: [&str; 13] = [
    "age",
    "authentication-info",
    "clear-site-data",
    "proxy-authenticate",
    "proxy-authentication-info",
    "proxy-authorization",
    "server-timing",
    "set-cookie",
    "set-cookie2",
    "traceresponse",
    "www-authenticate",
    "x-envoy-upstream-service-time",
    "x-request-id",
];
const PERSONAL_PREFIXES: [&str; 2] = ["ratelimit", "x-ratelimit"];

/// Why a response was not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotStored {
    Method,
    NoAudience,
    Status,
    Degraded,
    NoStore,
    Private,
    Credentials,
    MustRevalidate,
    Vary,
    Encoding,
    Stream,
    TooLarge,
    Incomplete,
    Invalidated,
    Full,
    Busy,
}

impl NotStored {
    /// The metric's labels, in the order of the variants.
    pub const NAMES: [&str; 16] = [
        "method",
        "no_audience",
        "status",
        "degraded",
        "no_store",
        "private",
        "credentials",
        "must_revalidate",
        "vary",
        "encoding",
        "stream",
        "too_large",
        "incomplete",
        "invalidated",
        "full",
        "busy",
    ];
}

impl From<Spoiled> for NotStored {
    fn from(spoiled: Spoiled) -> Self {
        match spoiled {
            Spoiled::TooLarge => Self::TooLarge,
            Spoiled::Incomplete => Self::Incomplete,
            Spoiled::Busy => Self::Busy,
        }
    }
}

impl From<StateError> for NotStored {
    fn from(error: StateError) -> Self {
        if error == StateError::Full { Self::Full } else { Self::Busy }
    }
}

/// The tests that need only the headers. `is_shared` means that the audience is `everyone`.
pub fn check(
    request: &Headers,
    status: u16,
    response: &Headers,
    directives: &CacheControl,
    is_shared: bool,
) -> Result<(), NotStored> {
    let is_stream = |kind: &[u8]| kind.starts_with(b"text/event-stream") || kind.starts_with(b"application/grpc");
    Err(match () {
        () if response.get(REASON_HEADER).is_some() => NotStored::Degraded,
        () if !GOOD_STATUSES.contains(&status) => NotStored::Status,
        () if is_shared && !directives.public && has_credentials(request) => NotStored::Credentials,
        () if directives.no_store || CacheControl::of(request).no_store => NotStored::NoStore,
        () if is_shared && directives.private => NotStored::Private,
        () if directives.no_cache => NotStored::MustRevalidate,
        () if response.get("content-type").is_some_and(is_stream) => NotStored::Stream,
        () => return Ok(()),
    })
}

pub fn has_credentials(request: &Headers) -> bool {
    request.get("authorization").is_some() || request.get("cookie").is_some()
}

/// Envoy's `jwt_authn` removes the Authorization header that it has verified, but leaves the claims.
pub fn had_token(request: &Exchange<'_>) -> bool {
    ["sub", "iss"].into_iter().any(|claim| request.attribute(&Attribute::Claim(claim.into())).is_some())
}

pub fn is_replayable(name: &[u8]) -> bool {
    !PERSONAL_HEADERS.iter().any(|personal| personal.as_bytes() == name)
        && !PERSONAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}
