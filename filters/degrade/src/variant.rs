//! Tells apart the responses that one URL can have: by Vary (RFC 9111, 4.1) and by content coding.

use alloc::vec::Vec;

use seawall_core::Headers;
use seawall_core::path::split_once;
use seawall_core::recording::push_part;

use crate::cache_control::items;
use crate::storable::NotStored;

const CODINGS: [&str; 5] = ["identity", "gzip", "br", "zstd", "deflate"];
const MOST_NAMES: usize = 16;

/// A content coding, as its place in [`CODINGS`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coding(pub u8);

impl Coding {
    const IDENTITY: Self = Self(0);

    fn named(name: &[u8]) -> Option<Self> {
        CODINGS.iter().position(|known| name.eq_ignore_ascii_case(known.as_bytes())).map(|place| Self(place as u8))
    }

    /// RFC 9110, 12.5.3, except that a request without Accept-Encoding gets only identity: such
    /// clients, curl among them, do not decode.
    pub fn is_accepted_by(self, request: &Headers) -> bool {
        let (mut named, mut wildcard) = (None, None);
        for (name, weight) in request.get_all("accept-encoding").flat_map(items).map(|item| split_once(item, b';')) {
            let is_wanted = weight.is_empty() || weight.iter().any(|digit| (b'1'..=b'9').contains(digit));
            match name.trim_ascii() {
                b"*" => wildcard = Some(is_wanted),
                name if Self::named(name) == Some(self) => named = Some(is_wanted && named != Some(false)),
                _ => {}
            }
        }
        named.or(wildcard).unwrap_or(self == Self::IDENTITY)
    }
}

/// What chooses a response among its URL's others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selector {
    pub coding: Coding,
    /// Request headers, in lower case and sorted. Accept-Encoding is never one: the coding stands
    /// for it, so one copy serves all who can decode it, however they spell that.
    pub names: Vec<Vec<u8>>,
}

impl Selector {
    pub fn of(request: &Headers, response: &Headers) -> Result<Self, NotStored> {
        let mut codings = response.get_all("content-encoding").flat_map(items);
        let coding = codings.next().map_or(Some(Coding::IDENTITY), Coding::named);
        let coding = coding.filter(|_| codings.next().is_none()).ok_or(NotStored::Encoding)?;

        let varied =
            response.get_all("vary").flat_map(items).filter(|name| !name.eq_ignore_ascii_case(b"accept-encoding"));
        let mut names: Vec<_> = varied.map(<[u8]>::to_ascii_lowercase).collect();
        // Services that echo the origin often forget to say so, and another origin could not read the copy.
        if request.get("origin").is_some_and(|origin| response.get("access-control-allow-origin") == Some(origin)) {
            names.push(b"origin".into());
        }
        names.sort_unstable();
        names.dedup();
        let is_plain = |name: &Vec<u8>| name != b"*" && str::from_utf8(name).is_ok_and(seawall_core::headers::is_token);
        if names.len() > MOST_NAMES || !names.iter().all(is_plain) {
            return Err(NotStored::Vary);
        }
        Ok(Self { coding, names })
    }

    /// The key of the copy that `request` selects, among those of `resource`.
    pub fn key(&self, resource: &[u8], request: &Headers) -> Vec<u8> {
        let mut key = Vec::with_capacity(resource.len().saturating_add(8));
        key.push(self.coding.0);
        push_part(&mut key, resource);
        for name in &self.names {
            push_part(&mut key, name);
            let sent_as: &[u8] = if name == b"host" { b":authority" } else { name };
            for (_, value) in request.iter().filter(|(found, _)| *found == sent_as) {
                key.push(1);
                push_part(&mut key, value);
            }
            key.push(0);
        }
        key
    }
}
