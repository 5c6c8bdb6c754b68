//! Copies a response on the side as it streams past, and gives it a stored form.

use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::Cell;

use crate::headers::parse_digits;
use crate::{Exchange, Headers, Reply};

/// The most that one worker holds of responses that have not ended.
const MOST_UNFINISHED_BYTES: usize = 16 << 20;

/// These describe one connection or one transfer (RFC 9111, 3.1).
const TRANSFER_HEADERS: [&str; 8] =
    ["connection", "content-length", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"];

/// Why a recording was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spoiled {
    TooLarge,
    Incomplete,
    /// The worker is recording too much at once.
    Busy,
}

/// The bytes that a worker's unfinished recordings hold. Clones share the count.
#[derive(Clone, Default)]
pub struct Recorder(Rc<Cell<usize>>);

pub struct Recording {
    recorder: Recorder,
    /// The stored form so far: the status, the headers, and then the body.
    bytes: Vec<u8>,
    body_length: usize,
    declared_length: Option<u64>,
    max_body: usize,
}

impl Recorder {
    /// Begins with the headers that `keeps` accepts by name.
    pub fn begin(
        &self,
        status: u16,
        headers: &Headers,
        keeps: impl Fn(&[u8]) -> bool,
        max_body: usize,
    ) -> Result<Recording, Spoiled> {
        let declared_length = headers.get("content-length").and_then(parse_digits);
        if declared_length.is_some_and(|length| length > max_body as u64) {
            return Err(Spoiled::TooLarge);
        }
        let kept = headers.iter().filter(|(name, _)| is_end_to_end(name, headers) && keeps(name));
        let bytes = Recorded::encode_head(status, kept);
        self.take(bytes.len())?;
        Ok(Recording { recorder: self.clone(), bytes, body_length: 0, declared_length, max_body })
    }

    fn take(&self, bytes: usize) -> Result<(), Spoiled> {
        let total = self.0.get().saturating_add(bytes);
        (total <= MOST_UNFINISHED_BYTES).then(|| self.0.set(total)).ok_or(Spoiled::Busy)
    }
}

fn is_end_to_end(name: &[u8], headers: &Headers) -> bool {
    let mut hop_by_hop = headers.get_all("connection").flat_map(|line| line.split(|&byte| byte == b','));
    name.first().is_some_and(|&first| first != b':')
        && !TRANSFER_HEADERS.iter().any(|other| other.as_bytes() == name)
        && !hop_by_hop.any(|other| other.trim_ascii().eq_ignore_ascii_case(name))
}

impl Recording {
    /// In `on_response_body`.
    pub fn add_chunk(&mut self, exchange: &Exchange<'_>, length: usize) -> Result<(), Spoiled> {
        self.body_length = self.body_length.saturating_add(length);
        if self.body_length > self.max_body {
            return Err(Spoiled::TooLarge);
        }
        let chunk = exchange.response_chunk(length).filter(|chunk| chunk.len() == length).ok_or(Spoiled::Incomplete)?;
        self.recorder.take(length)?;
        self.bytes.extend_from_slice(&chunk);
        Ok(())
    }

    /// Whether all of the body that the headers announced has come.
    pub fn is_full(&self) -> bool {
        self.declared_length == Some(self.body_length as u64)
    }

    /// The stored form, once the response has ended.
    pub fn finish(&self) -> Result<&[u8], Spoiled> {
        let is_whole = self.declared_length.is_none_or(|length| length == self.body_length as u64);
        if is_whole { Ok(&self.bytes) } else { Err(Spoiled::Incomplete) }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.recorder.0.set(self.recorder.0.get().saturating_sub(self.bytes.len()));
    }
}

/// A recording, read back. Idempotency records in etcd hold this form, so it must not change.
#[derive(Debug)]
pub struct Recorded {
    pub status: u16,
    pub headers: Headers,
    pub body: Rc<[u8]>,
}

impl Recorded {
    /// The stored form, up to the body.
    pub fn encode_head<'a>(status: u16, headers: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Vec<u8> {
        let mut bytes = Vec::from(status.to_le_bytes());
        for (name, value) in headers {
            push_part(&mut bytes, name);
            push_part(&mut bytes, value);
        }
        push_part(&mut bytes, b"");
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (status, mut rest) = bytes.split_first_chunk()?;
        let mut headers = Headers::default();
        loop {
            match take_part(&mut rest)? {
                [] => return Some(Self { status: u16::from_le_bytes(*status), headers, body: rest.into() }),
                name => headers.push(name, take_part(&mut rest)?),
            }
        }
    }

    pub fn into_reply(self, mut template: Reply) -> Reply {
        (template.status, template.headers, template.body) = (self.status, self.headers, Some(self.body));
        template
    }
}

/// In `on_response`, for a reply made from a recording. It holds the CORS headers that its route
/// added, Envoy has added them again, and a browser refuses two values even if they are equal.
pub fn remove_repeated_grants(exchange: &mut Exchange<'_>) {
    for name in ["access-control-allow-origin", "access-control-allow-credentials"] {
        let first = {
            let mut values =
                exchange.response_headers().get_all(name).flat_map(|line| line.split(|&byte| byte == b','));
            values.next().filter(|_| values.next().is_some()).map(|first| Vec::from(first.trim_ascii()))
        };
        if let Some(first) = first {
            exchange.set_response_header(name, first);
        }
    }
}

/// Appends `part` after its length, so that no two lists of parts give the same bytes.
pub fn push_part(out: &mut Vec<u8>, part: &[u8]) {
    out.extend_from_slice(&(part.len() as u32).to_le_bytes());
    out.extend_from_slice(part);
}

/// Undoes [`push_part`].
pub fn take_part<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (part, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *bytes = rest;
    Some(part)
}
