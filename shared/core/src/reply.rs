//! The one way in which Seawall answers a request, over HTTP and gRPC alike.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::rc::Rc;
use alloc::string::{String, ToString};

use serde::Deserialize;

use crate::config::ensure;
use crate::host::{LocalReply, Note};
use crate::reason::REASON_HEADER;
use crate::{ConfigError, Counter, Duration, Env, Exchange, HeaderName, HeaderValue, Headers, Mode, Reason, Size};

/// Envoy's default buffer limit, past which a reply is replaced by an error.
const LARGEST_BODY: Size = Size::mib(1);
const MOST_HEADERS: usize = 64;

/// What a 429 or 503 advises when its filter knows no better.
const DEFAULT_RETRY_AFTER: Duration = Duration::from_secs(1);

/// The host frames the reply, and the reason is always ours.
const RESERVED_HEADERS: [&str; 5] = ["connection", "content-length", "transfer-encoding", "upgrade", REASON_HEADER];

/// A reply written in the configuration.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct ReplyConfig {
    /// From 200 to 599. Default: the usual status for the reason.
    pub status: Option<u16>,
    /// Headers to add, or to use in place of Seawall's.
    pub headers: BTreeMap<HeaderName, HeaderValue>,
    /// Up to 1MiB. Default: for a refusal, an RFC 9457 problem document; otherwise empty.
    pub body: Option<String>,
}

/// An answer in place of the upstream's.
#[derive(Clone, Debug)]
pub struct Reply {
    pub reason: Reason,
    pub status: u16,
    pub headers: Headers,
    /// `None` gives a refusal its problem document.
    pub body: Option<Rc<[u8]>>,
    pub retry_after: Option<Duration>,
    /// For a reply from `on_response`: rewrite the response, once every filter has seen it, so that
    /// it still passes the proxy's earlier filters. A response without a body cannot be given one.
    pub in_place: bool,
    /// For `%RESPONSE_CODE_DETAILS%` in the access log.
    details: Rc<str>,
}

/// One rule's way of answering for one reason, with the counter of how often it does.
#[derive(Clone, Debug)]
pub struct Refusal {
    template: Reply,
    counter: Counter,
    mode: Mode,
}

impl Refusal {
    pub(crate) fn new(template: Reply, counter: Counter, mode: Mode) -> Self {
        Self { template, counter, mode }
    }

    /// Counts the outcome and gives the reply to send. A shadow rule only counts.
    pub fn issue(&self, env: &Env<'_>) -> Option<Reply> {
        env.count(self.counter);
        (self.mode == Mode::Enforce).then(|| self.template.clone())
    }
}

impl Reply {
    /// `source` names the rule or filter for the access log.
    pub(crate) fn new(reason: Reason, source: &str) -> Self {
        let wording = reason.wording();
        Self {
            reason,
            status: wording.status,
            headers: Headers::default(),
            body: None,
            retry_after: matches!(wording.status, 429 | 503).then_some(DEFAULT_RETRY_AFTER),
            in_place: false,
            details: format!("seawall_{}{{{source}}}", wording.name).into(),
        }
    }

    pub(crate) fn customised(mut self, custom: &ReplyConfig) -> Result<Self, ConfigError> {
        self.status = custom.status.unwrap_or(self.status);
        ensure((200..=599).contains(&self.status), "status", "out of range; use 200 to 599")?;
        ensure(custom.headers.len() <= MOST_HEADERS, "headers", "too many; use 64 or fewer")?;
        for (name, value) in &custom.headers {
            let name: &str = name;
            ensure(!RESERVED_HEADERS.contains(&name), name, "set by the proxy; remove it")
                .map_err(|e| e.at("headers"))?;
            self.headers.push(name, value.as_bytes());
        }
        let has_no_content = matches!(self.status, 204 | 205 | 304);
        let body = custom.body.as_deref().or(has_no_content.then_some(""));
        let length = body.map_or(0, str::len) as u64;
        ensure(length <= LARGEST_BODY.0, "body", "too large; use 1MiB or less")?;
        ensure(length == 0 || !has_no_content, "body", "this status has no body; remove one of them")?;
        self.body = body.map(|body| body.as_bytes().into());
        Ok(self)
    }

    #[must_use]
    pub fn retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self
    }

    /// Says whether the host took the reply.
    pub(crate) fn send(mut self, exchange: &mut Exchange<'_>) -> bool {
        let body = self.finish(exchange.is_grpc());
        let (status, grpc_status) = (self.status, self.reason.wording().grpc_status);
        let reply = LocalReply { status, grpc_status, details: &self.details, headers: &self.headers, body: &body };
        let was_sent = exchange.checked(exchange.host().send_reply(&reply)).is_some();
        if was_sent {
            exchange.mark_own_reply(self.reason);
        }
        was_sent
    }

    /// In `on_response`: turns a reply that the proxy made into this one. Unlike a new reply, it
    /// still passes the proxy's earlier filters, such as CORS. Gives the body to put in place of
    /// the old one.
    pub fn write_over(mut self, exchange: &mut Exchange<'_>) -> Rc<[u8]> {
        let is_grpc = exchange.is_grpc();
        let body = self.finish(is_grpc);
        if is_grpc {
            exchange.set_response_header("grpc-status", self.reason.wording().grpc_status.to_string());
            exchange.set_response_header("grpc-message", &body);
        } else {
            exchange.set_response_header(":status", self.status.to_string());
            for name in ["content-encoding", "content-length", "content-type"] {
                exchange.remove_response_header(name);
            }
            // A response that ended with its headers cannot be given a body.
            if !exchange.response_has_ended() && !body.is_empty() {
                exchange.set_response_header("content-length", body.len().to_string());
            }
        }
        for (name, value) in self.headers.iter().filter(|(name, _)| !is_grpc || *name != b"content-type") {
            exchange.set_response_header(str::from_utf8(name).unwrap_or_default(), value);
        }
        exchange.mark_own_reply(self.reason);
        body
    }

    /// Like [`write_over`](Self::write_over), but keeps none of the old headers.
    pub(crate) fn take_over(mut self, exchange: &mut Exchange<'_>) -> Rc<[u8]> {
        let (old, new) = (exchange.response_headers().clone(), core::mem::take(&mut self.headers));
        for (name, _) in old.iter().filter(|(name, _)| !name.starts_with(b":")) {
            exchange.remove_response_header(str::from_utf8(name).unwrap_or_default());
        }
        let body = self.write_over(exchange);
        for (name, value) in new.iter() {
            exchange.add_response_header(str::from_utf8(name).unwrap_or_default(), value);
        }
        body
    }

    /// Adds the headers that go with the reason, and gives the body.
    fn finish(&mut self, is_grpc: bool) -> Rc<[u8]> {
        let wording = self.reason.wording();
        self.headers.set(REASON_HEADER, wording.name);
        if self.reason.is_refusal() {
            self.discourage_retries(is_grpc);
        }
        match self.body.take() {
            // The host turns the body into grpc-message.
            _ if is_grpc => wording.detail.as_bytes().into(),
            Some(body) => body,
            None if self.reason.is_refusal() => {
                self.default_header("content-type", "application/problem+json");
                self.problem_document().as_bytes().into()
            }
            None => Rc::default(),
        }
    }

    fn discourage_retries(&mut self, is_grpc: bool) {
        // A calling Envoy does not retry a response that has this header.
        self.default_header("x-envoy-ratelimited", "true");
        // A refusal is about this moment, whatever status a rule gave it.
        self.default_header("cache-control", "no-store");
        if let Some(wait) = self.retry_after {
            self.default_header("retry-after", wait.as_secs_ceil().max(1).to_string());
        }
        if is_grpc {
            // gRPC proposal A6: wait this long; a negative value means do not retry.
            let pushback =
                self.retry_after.map_or("-1".into(), |wait| wait.as_millis_ceil().min(i32::MAX as u64).to_string());
            self.default_header("grpc-retry-pushback-ms", pushback);
        }
    }

    fn default_header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        if self.headers.get(name).is_none() {
            self.headers.push(name, value);
        }
    }

    /// RFC 9457. With no `type`, the title is the status's own phrase, so another status gets none.
    fn problem_document(&self) -> String {
        let title = match self.status {
            400 => r#""title":"Bad Request","#,
            403 => r#""title":"Forbidden","#,
            409 => r#""title":"Conflict","#,
            422 => r#""title":"Unprocessable Content","#,
            429 => r#""title":"Too Many Requests","#,
            503 => r#""title":"Service Unavailable","#,
            504 => r#""title":"Gateway Timeout","#,
            _ => "",
        };
        let (status, wording) = (self.status, self.reason.wording());
        format!(r#"{{{title}"status":{status},"detail":"{}","reason":"{}"}}"#, wording.detail, wording.name)
    }
}

impl Exchange<'_> {
    /// Records that this proxy made the response, for other filters and the access log. The engine
    /// does it for every [`Reply`]; a filter that rewrites a response in place must do it itself.
    pub fn mark_own_reply(&mut self, reason: Reason) {
        self.facts.own_reply = Some(reason);
        self.checked(self.host().set_note(Note::Reason, reason.name().as_bytes()));
    }
}
