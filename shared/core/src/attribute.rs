//! The vocabulary that `match` and `key` share.

use alloc::borrow::Cow;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;
use core::net::IpAddr;

use serde::Deserialize;

use crate::headers::is_token;
use crate::{ConfigError, HeaderName};

/// Something to know about a request. Ordered by the cost of reading it, cheapest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub enum Attribute {
    Path,
    Query(String),
    Method,
    Host,
    Header(HeaderName),
    Cookie(String),
    Lane,
    Direction,
    Ip,
    Port,
    Route,
    Cluster,
    Peer,
    Claim(String),
}

const PLAIN: [(&str, Attribute); 10] = [
    ("path", Attribute::Path),
    ("method", Attribute::Method),
    ("host", Attribute::Host),
    ("ip", Attribute::Ip),
    ("peer", Attribute::Peer),
    ("route", Attribute::Route),
    ("cluster", Attribute::Cluster),
    ("lane", Attribute::Lane),
    ("direction", Attribute::Direction),
    ("port", Attribute::Port),
];

const NAMED: [&str; 4] = ["header", "cookie", "query", "claim"];

impl TryFrom<String> for Attribute {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let Some((_, plain)) = PLAIN.iter().find(|(name, _)| *name == text) {
            return Ok(plain.clone());
        }
        let (kind, name) = text.split_once('.').unwrap_or((&text, ""));
        match kind {
            _ if NAMED.contains(&kind) && name.is_empty() => Err(format!("needs a name; write {kind}.NAME")),
            // Envoy keeps Host under the name :authority.
            "header" if name.eq_ignore_ascii_case("host") => Err("not kept as a header; write `host`".into()),
            "header" => Ok(Self::Header(name.to_string().try_into()?)),
            "cookie" if is_token(name) => Ok(Self::Cookie(name.into())),
            "cookie" => Err("not a cookie name; use letters, digits, dashes and underscores".into()),
            "query" => Ok(Self::Query(name.into())),
            "claim" => Ok(Self::Claim(name.into())),
            _ => {
                let name = if name.is_empty() { "NAME" } else { name };
                let named = NAMED.map(|kind| format!("{kind}.{name}"));
                let known: Vec<&str> =
                    PLAIN.iter().map(|(name, _)| *name).chain(named.iter().map(String::as_str)).collect();
                Err(ConfigError::unknown("attribute", &text, &known))
            }
        }
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Header(name) => write!(out, "header.{}", &**name),
            Self::Cookie(name) => write!(out, "cookie.{name}"),
            Self::Query(name) => write!(out, "query.{name}"),
            Self::Claim(name) => write!(out, "claim.{name}"),
            _ => out.write_str(PLAIN.iter().find(|(_, plain)| plain == self).map_or("", |(name, _)| name)),
        }
    }
}

/// What an attribute is for one request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value<'a> {
    Text(Cow<'a, [u8]>),
    Ip(IpAddr),
    /// A claim that holds a list. It meets a condition if any item does.
    List(Vec<Cow<'a, [u8]>>),
}

impl Value<'_> {
    /// Lists are joined with commas.
    pub fn text(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Ip(address) => address.to_string().into_bytes().into(),
            Self::List(items) => items.join(&b',').into(),
        }
    }

    /// Whether `test` holds for the text, or for any item of a list.
    pub fn any(&self, mut test: impl FnMut(&[u8]) -> bool) -> bool {
        match self {
            Self::List(items) => items.iter().any(|item| test(item)),
            _ => test(&self.text()),
        }
    }
}
