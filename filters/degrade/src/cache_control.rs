//! The Cache-Control header (RFC 9111, 5.2, and RFC 5861).

use seawall_core::headers::parse_digits;
use seawall_core::path::split_once;
use seawall_core::{Duration, Headers};

/// RFC 9111, 1.2.2.
const MOST_SECONDS: u64 = 1 << 31;

/// A directive that lists fields, like `private="x-user"`, counts as the plain one, which is stricter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheControl {
    pub no_store: bool,
    pub no_cache: bool,
    pub private: bool,
    pub public: bool,
    pub must_revalidate: bool,
    pub proxy_revalidate: bool,
    pub max_age: Option<Duration>,
    pub s_maxage: Option<Duration>,
    pub stale_if_error: Option<Duration>,
    pub stale_while_revalidate: Option<Duration>,
}

impl CacheControl {
    pub fn of(headers: &Headers) -> Self {
        let mut found = Self::default();
        for (name, value) in headers.get_all("cache-control").flat_map(items).map(|item| split_once(item, b'=')) {
            let is = |known: &str| name.trim_ascii().eq_ignore_ascii_case(known.as_bytes());
            found.no_store |= is("no-store");
            found.no_cache |= is("no-cache");
            found.private |= is("private");
            found.public |= is("public");
            found.must_revalidate |= is("must-revalidate");
            found.proxy_revalidate |= is("proxy-revalidate");
            let spans = [
                ("max-age", &mut found.max_age),
                ("s-maxage", &mut found.s_maxage),
                ("stale-if-error", &mut found.stale_if_error),
                ("stale-while-revalidate", &mut found.stale_while_revalidate),
            ];
            // Of conflicting values the strictest holds, and one that cannot be read is zero (4.2.1).
            if let Some((_, span)) = spans.into_iter().find(|(known, _)| is(known)) {
                *span = Some(seconds(value).unwrap_or_default().min(span.unwrap_or(Duration::MAX)));
            }
        }
        found
    }
}

pub fn seconds(value: &[u8]) -> Option<Duration> {
    let value = value.trim_ascii();
    let digits = value.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(value);
    Some(Duration::from_secs(parse_digits(digits)?.min(MOST_SECONDS)))
}

/// The members of a comma-separated header value (RFC 9110, 5.6.1).
pub fn items(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    // A quote that is never closed must not hide a `private` after it.
    let heeds_quotes = line.iter().filter(|&&byte| byte == b'"').count() % 2 == 0;
    let mut is_quoted = false;
    let separates = move |&byte: &u8| {
        is_quoted ^= heeds_quotes && byte == b'"';
        byte == b',' && !is_quoted
    };
    line.split(separates).map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}
