//! One spelling for each path, so that `/a/../%61pi//x` cannot slip past a rule for `/api`.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use percent_encoding::{percent_decode, percent_encode_byte};

/// Splits a request target into its path and query.
pub fn split_target(target: &[u8]) -> (&[u8], &[u8]) {
    let target = target.split(|&byte| byte == b'#').next().unwrap_or_default();
    split_once(target, b'?')
}

/// What comes before and after the first `separator`; all of `bytes` and nothing if there is none.
pub fn split_once(bytes: &[u8], separator: u8) -> (&[u8], &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == separator);
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

/// Decodes needless escapes, escapes what is not ASCII, and removes dot segments and doubled
/// slashes (RFC 3986, 6.2.2). An escaped slash stays escaped.
pub fn normalise(path: &[u8]) -> Cow<'_, [u8]> {
    let mut previous = 0;
    let is_plain = path.iter().all(|&byte| {
        let after_slash = core::mem::replace(&mut previous, byte) == b'/';
        byte.is_ascii_graphic() && byte != b'%' && !(after_slash && matches!(byte, b'/' | b'.'))
    });
    if is_plain || !path.starts_with(b"/") {
        return Cow::Borrowed(path);
    }
    let respelled = respell(path);
    let mut segments: Vec<&[u8]> = Vec::new();
    let mut ends_in_slash = false;
    for segment in respelled.split(|&byte| byte == b'/') {
        ends_in_slash = matches!(segment, b"" | b"." | b"..");
        if segment == b".." {
            segments.pop();
        } else if !ends_in_slash {
            segments.push(segment);
        }
    }
    if ends_in_slash {
        segments.push(b"");
    }
    segments.iter().flat_map(|segment| b"/".iter().chain(*segment)).copied().collect()
}

/// Gives each byte its one spelling: bare if unreserved, else as it came, with upper-case escapes.
pub(crate) fn respell(mut rest: &[u8]) -> Vec<u8> {
    let mut spelled = Vec::with_capacity(rest.len());
    while let Some((&first, after_first)) = rest.split_first() {
        let (byte, escape, after) = match rest {
            [b'%', high, low, after @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                let byte = percent_decode(&[b'%', *high, *low]).next().unwrap_or(first);
                (byte, !byte.is_ascii_alphanumeric() && !b"-._~".contains(&byte), after)
            }
            _ => (first, !first.is_ascii_graphic() || first == b'%', after_first),
        };
        match escape {
            true => spelled.extend_from_slice(percent_encode_byte(byte).as_bytes()),
            false => spelled.push(byte),
        }
        rest = after;
    }
    spelled
}

/// Whether `path` is `prefix` or lies under it. `prefix` has no trailing slash.
pub fn is_under(path: &[u8], prefix: &[u8]) -> bool {
    matches!(path.strip_prefix(prefix), Some([] | [b'/', ..]))
}

/// The first value of a query parameter, decoded as a form is.
pub fn query_value<'a>(query: &'a [u8], name: &str) -> Option<Cow<'a, [u8]>> {
    let mut parameters = query.split(|&byte| byte == b'&').map(|parameter| split_once(parameter, b'='));
    parameters.find(|(found, _)| *form_decode(found) == *name.as_bytes()).map(|(_, value)| form_decode(value))
}

pub fn form_decode(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'+') {
        return percent_decode(text).into();
    }
    let spaced: Vec<u8> = text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    percent_decode(&spaced).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    #[cfg(target_arch = "wasm32")]
    use wasm_bindgen_test::wasm_bindgen_test as test;

    use super::*;

    #[test]
    fn spellings_of_one_path_become_the_same() {
        for (sent, normal) in [
            ("/api/x", "/api/x"),
            ("//api///x", "/api/x"),
            ("/a/../%61pi/./x", "/api/x"),
            ("/%2e%2E/api/", "/api/"),
            ("/api/x/..", "/api/"),
            ("/..", "/"),
            ("/a%2fb", "/a%2Fb"),
            ("/%2561", "/%2561"),
            ("/100%", "/100%25"),
            ("/café", "/caf%C3%A9"),
            ("/.well-known/x", "/.well-known/x"),
            ("*", "*"),
        ] {
            assert_eq!(normalise(sent.as_bytes()), normal.as_bytes(), "{sent}");
        }
    }

    #[test]
    fn a_prefix_ends_on_a_segment_boundary() {
        assert!(is_under(b"/api", b"/api") && is_under(b"/api/x", b"/api") && is_under(b"/x", b""));
        assert!(!is_under(b"/apiary", b"/api"));
    }

    #[test]
    fn query_names_and_values_are_decoded() {
        let (path, query) = split_target(b"/p?%75ser=a+b%2Bc&user=second&flag#user=x");
        assert_eq!(path, b"/p");
        assert_eq!(query_value(query, "user").unwrap(), &b"a b+c"[..]);
        assert_eq!(query_value(query, "flag").unwrap(), &b""[..]);
        assert_eq!(query_value(query, "other"), None);
    }

    proptest! {
        #[test]
        fn normalising_twice_changes_nothing_more(path in "/[/.%2eEf5aé ]{0,24}") {
            let once = normalise(path.as_bytes());
            prop_assert_eq!(&normalise(&once), &once);
            prop_assert!(!once.split(|&byte| byte == b'/').any(|segment| segment == b".."));
        }
    }
}
