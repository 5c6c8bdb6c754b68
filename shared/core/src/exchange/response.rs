use alloc::vec::Vec;

use super::Exchange;
use super::header_cache::Source;
use super::request::is_grpc_type;
use crate::headers::parse_digits;
use crate::host::{HeaderMap, Note, Property};
use crate::reason::REASON_HEADER;
use crate::status::{flags, grpc};
use crate::{Headers, Reason};

/// The reasons for a reset that Envoy gives only to a request that is still waiting for a connection.
const CONNECTION_FAILURES: [&str; 4] =
    ["remote_connection_failure", "local_connection_failure", "connection_timeout", "overflow"];

/// What a response says about the upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Includes Envoy's own 503 and 504 for a reset, a refused connection or a timeout.
    Http(u16),
    Grpc(u8),
    /// A gRPC response whose status will come in the trailers.
    GrpcPending,
    /// Seawall in this proxy made the response, so it says nothing about the upstream. Nor does a
    /// timeout under a deadline that [was cut short](crate::deadline::Deadline::is_cut_short).
    Own(Reason),
    /// A later hop is shedding load, which is neither a success nor a failure.
    Shed,
}

impl Answer {
    pub fn is_server_fault(self) -> bool {
        match self {
            Self::Http(status) => status >= 500,
            Self::Grpc(status) => grpc::SERVER_FAULTS.contains(&status),
            Self::GrpcPending | Self::Own(_) | Self::Shed => false,
        }
    }
}

impl<'a> Exchange<'a> {
    fn response_source(&self) -> Source<'a> {
        let [_, reads_many] = &self.plugin.reads_many_headers;
        let map = self.facts.response_headers_are_open.then_some(HeaderMap::Response);
        Source { env: self.env, map, expects_many_reads: reads_many.get() }
    }

    /// The first value of a response header. Read it in `on_response`: Envoy hides it afterward.
    pub fn response_header(&self, name: &str) -> Option<&[u8]> {
        self.facts.response.get(self.response_source(), name)
    }

    pub fn response_headers(&self) -> &Headers {
        self.facts.response.all(self.response_source())
    }

    /// In `on_sent`: the response's headers after every filter of the proxy.
    pub fn sent_headers(&self) -> Option<Headers> {
        self.checked(self.host().headers(HeaderMap::Response))
    }

    pub fn set_response_header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.facts.response.set(self.response_source(), name, Some(value.as_ref()));
    }

    pub fn add_response_header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        self.facts.response.add(self.response_source(), name, value.as_ref());
    }

    pub fn remove_response_header(&mut self, name: &str) {
        self.facts.response.set(self.response_source(), name, None);
    }

    pub fn status(&self) -> Option<u16> {
        parse_digits(self.response_header(":status")?)?.try_into().ok()
    }

    /// In `on_response`. `None` only if the host fails.
    pub fn answer(&self) -> Option<Answer> {
        if let Some(reason) = self.facts.own_reply {
            return Some(Answer::Own(reason));
        }
        let status = self.status()?;
        let answer = if status == 200 && self.response_header("content-type").is_some_and(is_grpc_type) {
            self.response_header("grpc-status").map_or(Answer::GrpcPending, grpc_answer)
        } else {
            Answer::Http(status)
        };
        // Only a later module's reply can look like a success.
        if matches!(answer, Answer::Http(..400) | Answer::GrpcPending) && !self.plugin.may_be_followed {
            return Some(answer);
        }
        Some(match self.response_header(REASON_HEADER).and_then(Reason::from_name) {
            Some(reason) if self.property(Property::Note(Note::Reason)).is_some() => Answer::Own(reason),
            Some(reason) if reason.is_shedding() => Answer::Shed,
            _ => self.excusing_short_deadline(answer),
        })
    }

    /// In `on_response_trailers`: the first value of a trailer.
    pub fn response_trailer(&self, name: &str) -> Option<Vec<u8>> {
        self.checked(self.host().header(HeaderMap::ResponseTrailers, name))?
    }

    /// In `on_response_trailers`: the gRPC status, if there is one.
    pub fn answer_in_trailers(&self) -> Option<Answer> {
        Some(self.excusing_short_deadline(grpc_answer(&self.response_trailer("grpc-status")?)))
    }

    /// In `on_response_body`: a copy of the chunk, which streams on.
    pub fn response_chunk(&self, length: usize) -> Option<Vec<u8>> {
        self.checked(self.host().response_chunk(length))
    }

    /// In `on_response_body`: sends `with` in place of the chunk.
    pub fn replace_response_chunk(&mut self, length: usize, with: &[u8]) {
        self.checked(self.host().replace_response_chunk(length, with));
    }

    /// Whether the response's last part has been seen: in `on_response`, that it has no body; in
    /// `on_response_body`, that this chunk ends it. A module learns this only through its hooks.
    pub fn response_has_ended(&self) -> bool {
        self.facts.response_has_ended
    }

    /// Envoy's `%RESPONSE_FLAGS%` as its bit set.
    pub fn response_flags(&self) -> u64 {
        self.number(Property::ResponseFlags).unwrap_or(0)
    }

    /// Envoy's `%RESPONSE_CODE_DETAILS%`: `via_upstream` unless the proxy made the response.
    pub fn response_details(&self) -> Option<Vec<u8>> {
        self.property(Property::ResponseDetails)
    }

    /// `None` if the host does not say.
    pub fn is_from_upstream(&self) -> Option<bool> {
        self.response_details().map(|details| details == b"via_upstream")
    }

    /// Whether the request got past every filter to the router. It tells a reply that stands in for
    /// the upstream's from one that was made without asking, in whichever module.
    pub fn was_routed(&self) -> bool {
        self.property(Property::UpstreamAddress).is_some()
            || self.response_flags() & (flags::NO_HEALTHY_HOST | flags::OVERFLOW) != 0
    }

    /// For a response that the proxy made, or none: whether no host was chosen, or no connection
    /// was made to the last one tried. It is false when in doubt.
    pub fn never_left(&self) -> bool {
        let details = self.response_details().unwrap_or_default();
        let reset = details.strip_prefix(b"upstream_reset_before_response_started{").unwrap_or_default();
        CONNECTION_FAILURES.iter().any(|failure| reset.starts_with(failure.as_bytes()))
            || (self.property(Property::UpstreamAddress).is_none() && !self.has_unread_facts())
    }

    /// In `on_done`.
    pub fn caller_left(&self) -> bool {
        self.response_flags() & flags::CALLER_LEFT != 0
    }
}

/// gRPC reads a status that it cannot parse as UNKNOWN.
fn grpc_answer(status: &[u8]) -> Answer {
    Answer::Grpc(parse_digits(status).and_then(|status| status.try_into().ok()).unwrap_or(grpc::UNKNOWN))
}
