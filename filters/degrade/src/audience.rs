//! `audience`: who may be given a response that was made for someone's request.

use alloc::vec::Vec;
use core::fmt;
use core::hash::{Hash, Hasher};

use seawall_core::key::KeyVisitor;
use seawall_core::path::{form_decode, split_once, split_target};
use seawall_core::{Attribute, Exchange, Key};
use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Audience {
    Everyone,
    /// Callers whose requests have the same value of this key.
    Key(Key),
}

impl Audience {
    /// Appends bytes that are equal for two requests only if they may share a response. Returns
    /// `None` for a caller who may share with nobody.
    pub fn identify(&self, request: &Exchange<'_>, out: &mut Vec<u8>) -> Option<()> {
        let Self::Key(key) = self else { return Some(()) };
        // The key reads the first of repeated values, and the upstream may have believed another.
        if key.attributes().any(|attribute| is_repeated(request, attribute)) {
            return None;
        }
        key.value(request).map(|value| value.hash(&mut Transcript(out)))
    }
}

fn is_repeated(request: &Exchange<'_>, attribute: &Attribute) -> bool {
    fn names(pairs: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
        pairs.split(move |&byte| byte == separator).map(|pair| split_once(pair, b'=').0)
    }
    let count = match attribute {
        Attribute::Header(name) => request.headers().get_all(name).count(),
        Attribute::Cookie(name) => {
            let cookies = request.headers().get_all("cookie").flat_map(|line| names(line, b';'));
            cookies.filter(|found| found.trim_ascii() == name.as_bytes()).count()
        }
        Attribute::Query(name) => {
            let (_, query) = split_target(request.target().unwrap_or_default());
            names(query, b'&').filter(|found| *form_decode(found) == *name.as_bytes()).count()
        }
        _ => 0,
    };
    count > 1
}

/// Keeps all that a value would feed to a hash, which tells unequal values apart with no collisions.
struct Transcript<'a>(&'a mut Vec<u8>);

impl Hasher for Transcript<'_> {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        0
    }
}

impl<'de> Deserialize<'de> for Audience {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AudienceVisitor)
    }
}

struct AudienceVisitor;

impl<'de> Visitor<'de> for AudienceVisitor {
    type Value = Audience;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("`everyone`, or a key such as claim.sub")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Audience, E> {
        if text == "everyone" {
            return Ok(Audience::Everyone);
        }
        KeyVisitor.visit_str(text).map(Audience::Key).map_err(|error: E| {
            if text.contains('.') {
                error
            } else {
                E::custom("unknown audience; use `everyone`, or a key such as claim.sub")
            }
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Audience, A::Error> {
        KeyVisitor.visit_seq(list).map(Audience::Key)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Audience, A::Error> {
        KeyVisitor.visit_map(map).map(Audience::Key)
    }
}

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Audience {
    fn schema_name() -> alloc::borrow::Cow<'static, str> {
        "Audience".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "anyOf": [{ "const": "everyone" }, generator.subschema_for::<Key>()] })
    }
}
