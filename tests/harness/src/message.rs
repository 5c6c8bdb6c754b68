//! Requests and replies, written as scripts.

mod body;

use std::time::Duration;

use bytes::Bytes;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};

pub(crate) use self::body::{Body, Script, Step};
use crate::Gate;

/// A [`Request`] or a [`Reply`]. The methods for headers and bodies are the same on both.
///
/// [`body`](Self::body) alone sends a `Content-Length`. With any other step the body is streamed:
/// `Reply::event_stream().chunk("data: 1\n\n").wait(&gate).chunk("data: 2\n\n")`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Message<Head> {
    pub(crate) head: Head,
    pub(crate) headers: HeaderMap,
    pub(crate) script: Script,
}

/// What a client sends. Its host is `example.test` unless a `host` header says otherwise.
pub type Request = Message<RequestHead>;

/// What an upstream does with a request.
pub type Reply = Message<ReplyHead>;

#[derive(Clone, Debug)]
pub struct RequestHead {
    pub(crate) method: String,
    pub(crate) path: String,
    pub(crate) needs_http2: bool,
}

#[derive(Clone, Debug)]
pub struct ReplyHead {
    pub(crate) status: u16,
    pub(crate) kind: ReplyKind,
    pub(crate) delay: Duration,
    pub(crate) gate: Option<Gate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ReplyKind {
    Scripted,
    Reset,
    Echo,
    WebSocket,
}

impl<Head> Message<Head> {
    fn with_head(head: Head) -> Self {
        Self { head, headers: HeaderMap::new(), script: Script::default() }
    }

    /// Adds a header, beside any of the same name. The value need not be UTF-8.
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        append(&mut self.headers, name, value.as_ref());
        self
    }

    /// Sets the whole body.
    pub fn body(mut self, body: impl Into<Bytes>) -> Self {
        self.script.start = body.into();
        self
    }

    /// Streams a piece of the body.
    pub fn chunk(self, chunk: impl Into<Bytes>) -> Self {
        self.step(Step::Send(chunk.into()))
    }

    /// Holds the rest of the body until the gate lets it through.
    pub fn wait(self, gate: &Gate) -> Self {
        self.step(Step::Wait(gate.clone()))
    }

    /// Holds the rest of the body for a time.
    pub fn pause(self, time: Duration) -> Self {
        self.step(Step::Pause(time))
    }

    /// Resets the stream here, leaving the body unfinished.
    pub fn cut_off(self) -> Self {
        self.step(Step::CutOff)
    }

    /// Adds a trailer. Trailers travel only when the client speaks HTTP/2.
    pub fn trailer(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        append(&mut self.script.trailers, name, value.as_ref());
        self
    }

    fn step(mut self, step: Step) -> Self {
        self.script.steps.push(step);
        self
    }
}

impl Request {
    /// The path goes as written, dot segments and all.
    pub fn new(method: &str, path: &str) -> Self {
        Self::with_head(RequestHead { method: method.into(), path: path.into(), needs_http2: false })
    }

    pub fn get(path: &str) -> Self {
        Self::new("GET", path)
    }

    pub fn post(path: &str) -> Self {
        Self::new("POST", path)
    }

    /// A gRPC call with one message, which any client sends over HTTP/2. Stream more messages with
    /// `.chunk(grpc_frame(..))`.
    pub fn grpc(path: &str, message: impl AsRef<[u8]>) -> Self {
        let mut call = Self::post(path).header("content-type", "application/grpc");
        call.head.needs_http2 = true;
        call.header("te", "trailers").chunk(grpc_frame(message))
    }
}

impl Reply {
    pub fn ok() -> Self {
        Self::status(200)
    }

    pub fn status(status: u16) -> Self {
        Self::of_kind(status, ReplyKind::Scripted)
    }

    /// Never answers. [`Reply::after`] hangs until released.
    pub fn hang() -> Self {
        Self::ok().after(&Gate::new())
    }

    /// Closes the connection, or resets the HTTP/2 stream, without answering.
    pub fn reset() -> Self {
        Self::of_kind(200, ReplyKind::Reset)
    }

    /// Answers at once, and streams the request's body back as it comes. Trailers may follow.
    pub fn echo() -> Self {
        Self::of_kind(200, ReplyKind::Echo)
    }

    /// Accepts an upgrade and then echoes bytes. See [`Client::websocket`](crate::Client::websocket).
    pub fn websocket() -> Self {
        let reply = Self::of_kind(101, ReplyKind::WebSocket);
        reply.header("connection", "upgrade").header("upgrade", "websocket")
    }

    /// The head of a stream of server-sent events. Add them with [`Message::chunk`].
    pub fn event_stream() -> Self {
        Self::ok().header("content-type", "text/event-stream")
    }

    /// One gRPC message, and the status in trailers.
    pub fn grpc(status: u32, message: impl AsRef<[u8]>) -> Self {
        let reply = Self::ok().header("content-type", "application/grpc");
        reply.chunk(grpc_frame(message)).trailer("grpc-status", status.to_string())
    }

    /// A gRPC status in the headers, with no message.
    pub fn grpc_trailers_only(status: u32) -> Self {
        let reply = Self::ok().header("content-type", "application/grpc");
        reply.header("grpc-status", status.to_string())
    }

    /// Takes this long before answering.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.head.delay = delay;
        self
    }

    /// Does not answer until the gate lets it through.
    pub fn after(mut self, gate: &Gate) -> Self {
        self.head.gate = Some(gate.clone());
        self
    }

    fn of_kind(status: u16, kind: ReplyKind) -> Self {
        Self::with_head(ReplyHead { status, kind, delay: Duration::ZERO, gate: None })
    }
}

/// A message with gRPC's length prefix.
pub fn grpc_frame(message: impl AsRef<[u8]>) -> Bytes {
    let message = message.as_ref();
    let length = u32::try_from(message.len()).expect("a message under 4 GiB");
    [&[0][..], &length.to_be_bytes(), message].concat().into()
}

fn append(headers: &mut HeaderMap, name: &str, value: &[u8]) {
    let name = HeaderName::try_from(name).expect("a header name");
    headers.append(name, HeaderValue::from_bytes(value).expect("a header value"));
}
