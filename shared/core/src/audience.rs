//! `audience`: who may be given a response that was made for someone's request.

use alloc::vec::Vec;
use core::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::key::KeyVisitor;
use crate::path::{form_decode, split_once, split_target};
use crate::{Attribute, Exchange, Key, KeyValue};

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
        match self {
            Self::Everyone => Some(()),
            Self::Key(key) => key.sole_value(request).map(|value| value.encode(out)),
        }
    }
}

impl Key {
    /// Like [`value`](Self::value), but `None` if the request repeats an attribute: a key reads the
    /// first of repeated values, and the upstream may believe another.
    pub fn sole_value<'a>(&self, request: &'a Exchange<'_>) -> Option<KeyValue<'a>> {
        self.value(request).filter(|_| !self.attributes().any(|attribute| is_repeated(request, attribute)))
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
