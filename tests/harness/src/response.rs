//! What came back.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use hyper::HeaderMap;

/// A whole response.
#[derive(Clone)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub trailers: HeaderMap,
}

impl Response {
    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        text_of(&self.headers, name)
    }

    pub fn trailer(&self, name: &str) -> Option<&str> {
        text_of(&self.trailers, name)
    }

    /// The `x-seawall-reason` header.
    pub fn reason(&self) -> Option<&str> {
        self.header("x-seawall-reason")
    }

    /// From the trailers, or from the headers of a trailers-only reply.
    pub fn grpc_status(&self) -> Option<u32> {
        self.trailer("grpc-status").or(self.header("grpc-status"))?.parse().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = self.body.slice(..self.body.len().min(300));
        let Self { status, headers, body, trailers } = self;
        write!(f, "{status} {headers:?} {} bytes {start:?} {trailers:?}", body.len())
    }
}

pub(crate) fn text_of<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok()
}

/// The responses to [`Client::load`](crate::Client::load), in the order of the requests.
pub struct Tally {
    pub responses: Vec<Response>,
}

impl Tally {
    /// How many had this status.
    pub fn status(&self, status: u16) -> usize {
        self.count(|response| response.status == status)
    }

    /// How many had this `x-seawall-reason`.
    pub fn reason(&self, reason: &str) -> usize {
        self.count(|response| response.reason() == Some(reason))
    }

    pub fn count(&self, holds: impl Fn(&Response) -> bool) -> usize {
        self.responses.iter().filter(|response| holds(response)).count()
    }

    /// How many fall in each group: `tally.by(Response::text)`.
    pub fn by<Group: Ord>(&self, group: impl Fn(&Response) -> Group) -> BTreeMap<Group, usize> {
        let mut counts = BTreeMap::new();
        for response in &self.responses {
            *counts.entry(group(response)).or_default() += 1;
        }
        counts
    }
}

impl fmt::Debug for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.by(|response| (response.status, response.reason().map(str::to_owned))).fmt(f)
    }
}
