//! Header lists, and header names and values that are safe to write.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::{Deref, Range};

use serde::Deserialize;

/// Where one header's name and value lie in a buffer.
pub type Field = (Range<usize>, Range<usize>);

/// Headers in order, with lower-case names, in one buffer.
#[derive(Clone, Debug, Default)]
pub struct Headers {
    buffer: Vec<u8>,
    fields: Vec<Field>,
}

impl Headers {
    /// Takes over a host's buffer without copying it.
    pub fn from_buffer(buffer: Vec<u8>, fields: Vec<Field>) -> Self {
        Self { buffer, fields }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> + Clone {
        self.fields.iter().map(|(name, value)| (self.slice(name), self.slice(value)))
    }

    /// The first value of a header.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.get_all(name).next()
    }

    pub fn get_all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.fields
            .iter()
            .filter(move |(found, _)| found.len() == name.len() && self.slice(found) == name.as_bytes())
            .map(|(_, value)| self.slice(value))
    }

    pub fn push(&mut self, name: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        let name = self.append(name.as_ref());
        let value = self.append(&as_field_value(value.as_ref()));
        self.fields.push((name, value));
    }

    pub fn remove(&mut self, name: &str) {
        self.fields.retain(|(found, _)| self.buffer.get(found.clone()) != Some(name.as_bytes()));
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.remove(name);
        self.push(name, value);
    }

    fn slice(&self, range: &Range<usize>) -> &[u8] {
        self.buffer.get(range.clone()).unwrap_or_default()
    }

    fn append(&mut self, bytes: &[u8]) -> Range<usize> {
        let start = self.buffer.len();
        self.buffer.extend_from_slice(bytes);
        start..self.buffer.len()
    }
}

impl<N: AsRef<[u8]>, V: AsRef<[u8]>> Extend<(N, V)> for Headers {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(name, value)| self.push(name, value));
    }
}

impl<N: AsRef<[u8]>, V: AsRef<[u8]>> FromIterator<(N, V)> for Headers {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut headers = Self::default();
        headers.extend(pairs);
        headers
    }
}

fn is_control(byte: u8) -> bool {
    byte.is_ascii_control() && byte != b'\t'
}

/// Turns control characters into spaces, so that no value can end its header (RFC 9110, 5.5).
pub(crate) fn as_field_value(value: &[u8]) -> Cow<'_, [u8]> {
    if value.iter().copied().any(is_control) {
        value.iter().map(|&byte| if is_control(byte) { b' ' } else { byte }).collect()
    } else {
        Cow::Borrowed(value)
    }
}

/// Whether `text` is an RFC 9110 token, as header, cookie and method names are.
pub fn is_token(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !text.is_empty() && text.bytes().all(allowed)
}

/// A header value of decimal digits only. One too large for 64 bits reads as `u64::MAX`.
pub fn parse_digits(value: &[u8]) -> Option<u64> {
    value.first()?;
    value.iter().try_fold(0u64, |number, byte| {
        Some(number.saturating_mul(10).saturating_add(char::from(*byte).to_digit(10)?.into()))
    })
}

/// A header name from the configuration, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct HeaderName(Cow<'static, str>);

impl HeaderName {
    /// For defaults. The name must be a lower-case token.
    pub const fn from_static(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }
}

impl TryFrom<String> for HeaderName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if !is_token(&name) {
            return Err("not a header name; use letters, digits and dashes, as in x-user-id");
        }
        Ok(Self(name.to_ascii_lowercase().into()))
    }
}

impl Deref for HeaderName {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

/// A header value from the configuration.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct HeaderValue(String);

impl TryFrom<String> for HeaderValue {
    type Error = &'static str;

    fn try_from(value: String) -> Result<Self, Self::Error> {
        // A YAML block scalar ends in a newline that its author never meant to send.
        let value = value.trim_ascii();
        if value.bytes().any(is_control) {
            return Err("a header value cannot hold a line break or control character; put it on one line");
        }
        Ok(Self(value.into()))
    }
}

impl Deref for HeaderValue {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}
