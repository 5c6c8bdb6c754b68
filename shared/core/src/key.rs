//! `key`: whose allowance, breaker or stored copy a request uses.

use alloc::borrow::Cow;
use alloc::string::ToString;
use alloc::vec;
use alloc::vec::Vec;
use core::fmt;
use core::net::IpAddr;

use ipnet::Ipv6Net;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use smallvec::SmallVec;

use crate::recording::push_part;
use crate::trace::Trace;
use crate::{Attribute, Exchange, Value};

/// Alternatives to try in order, each a list of attributes that count together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key(Vec<Vec<Attribute>>);

/// One request's key. Hashing it tells apart equal text from different alternatives, so a caller
/// cannot spend an address's allowance by sending that address as a user id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct KeyValue<'a> {
    alternative: usize,
    parts: SmallVec<[Option<Value<'a>>; 2]>,
}

impl Key {
    pub fn all_of(attributes: Vec<Attribute>) -> Self {
        Self(vec![attributes])
    }

    pub fn attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.0.iter().flatten()
    }

    /// The first alternative of which the request has every part. Empty text counts as missing.
    pub fn value<'a>(&self, request: &'a Exchange<'_>) -> Option<KeyValue<'a>> {
        let value = self.0.iter().enumerate().find_map(|(alternative, attributes)| {
            let parts = attributes.iter().map(|attribute| part(request, attribute).map(Some));
            Some(KeyValue { alternative, parts: parts.collect::<Option<_>>()? })
        });
        request.host().trace(Trace::Key { key: self, value: value.as_ref().map(|value| value as _) });
        value
    }

    /// For keys that every request must have: without a whole alternative, it is whichever parts
    /// of the last one are there.
    pub fn partial_value<'a>(&self, request: &'a Exchange<'_>) -> KeyValue<'a> {
        let mut value = KeyValue::default();
        for (alternative, attributes) in self.0.iter().enumerate() {
            value = KeyValue { alternative, parts: attributes.iter().map(|name| part(request, name)).collect() };
            if value.parts.iter().all(Option::is_some) {
                break;
            }
        }
        request.host().trace(Trace::Key { key: self, value: Some(&value) });
        value
    }
}

/// As in `claim.org + path or ip`. It is hashed into the names of records in etcd, so it must not change.
impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let together =
            |attributes: &Vec<Attribute>| attributes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" + ");
        out.write_str(&self.0.iter().map(together).collect::<Vec<_>>().join(" or "))
    }
}

fn part<'a>(request: &'a Exchange<'_>, attribute: &Attribute) -> Option<Value<'a>> {
    match request.attribute(attribute)? {
        Value::Text(text) if text.is_empty() => None,
        Value::List(items) if items.is_empty() => None,
        // One IPv6 subscriber holds a whole network of addresses.
        Value::Ip(IpAddr::V6(address)) => {
            let network = Ipv6Net::new(address, request.settings().ipv6_prefix).ok()?;
            Some(Value::Ip(network.network().into()))
        }
        value => Some(value),
    }
}

impl KeyValue<'_> {
    /// Appends bytes that tell unequal keys apart. They name records in etcd, so they must be the
    /// same on every platform and in every release.
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.alternative as u32).to_le_bytes());
        for part in &self.parts {
            let items = match part {
                Some(Value::List(items)) => items.as_slice(),
                Some(single) => &[single.text()],
                None => &[],
            };
            out.extend_from_slice(&(items.len() as u32).to_le_bytes());
            items.iter().for_each(|item| push_part(out, item));
        }
    }

    /// The parts joined with colons. Unlike the hash, this can be equal for different keys.
    pub fn text(&self) -> Cow<'_, [u8]> {
        match self.parts.as_slice() {
            [Some(only)] => only.text(),
            parts => parts.iter().flatten().map(Value::text).collect::<Vec<_>>().join(&b':').into(),
        }
    }
}

/// Safe to log: whatever is not printable ASCII is escaped, and long keys are cut.
impl fmt::Display for KeyValue<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.text();
        write!(out, "{}", text.get(..80).unwrap_or(&text).escape_ascii())
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(KeyVisitor)
    }
}

/// Public so that a field which takes a word or a key can hand the key over.
pub struct KeyVisitor;

impl<'de> Visitor<'de> for KeyVisitor {
    type Value = Key;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an attribute such as header.x-user-id, a list of them, or {first_of: [...]}")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Key, E> {
        Ok(Key::all_of(vec![text.to_string().try_into().map_err(E::custom)?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Key, A::Error> {
        let attributes = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        if attributes.is_empty() {
            return Err(Error::custom("an empty list; name at least one attribute"));
        }
        Ok(Key::all_of(attributes))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Key, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct FirstOf {
            first_of: Vec<Key>,
        }
        let FirstOf { first_of } = FirstOf::deserialize(MapAccessDeserializer::new(map))?;
        if first_of.is_empty() {
            return Err(Error::custom("`first_of` is empty; name at least one attribute"));
        }
        Ok(Key(first_of.into_iter().flat_map(|key| key.0).collect()))
    }
}
