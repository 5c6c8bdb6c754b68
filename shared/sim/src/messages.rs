use std::collections::BTreeMap;

use seawall_core::host::Property;
use seawall_core::reason::REASON_HEADER;
use seawall_core::{Direction, Headers};

#[derive(Clone, Debug)]
pub struct Request {
    pub headers: Headers,
    pub properties: BTreeMap<Property, Vec<u8>>,
    pub has_body: bool,
    /// Whether the body goes on until [`Call::end_request`](crate::Call::end_request).
    pub is_unfinished: bool,
}

impl Request {
    /// To example.com, from 192.0.2.1, routed to the cluster `service`.
    pub fn new(method: &str, target: &str) -> Self {
        let headers = Headers::from_iter([(":authority", "example.com"), (":method", method), (":path", target)]);
        Self { headers, properties: BTreeMap::new(), has_body: false, is_unfinished: false }
            .from("192.0.2.1:40000")
            .property(Property::Cluster, "service")
    }

    pub fn get(target: &str) -> Self {
        Self::new("GET", target)
    }

    pub fn grpc(method: &str) -> Self {
        Self { has_body: true, ..Self::new("POST", method).header("content-type", "application/grpc") }
    }

    /// Adds a value, except that a pseudo-header has only one.
    #[must_use]
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        if name.starts_with(':') {
            self.headers.remove(name);
        }
        self.headers.push(name, value);
        self
    }

    /// `address:port`. Port 0 stands for an address that came from X-Forwarded-For.
    #[must_use]
    pub fn from(self, socket: &str) -> Self {
        self.property(Property::SourceAddress, socket)
    }

    #[must_use]
    pub fn direction(self, direction: Direction) -> Self {
        self.property(Property::Direction, (direction as u64).to_le_bytes())
    }

    #[must_use]
    pub fn property(mut self, property: Property, value: impl AsRef<[u8]>) -> Self {
        self.properties.insert(property, value.as_ref().to_vec());
        self
    }
}

#[derive(Clone, Debug, Default)]
pub struct Response {
    pub headers: Headers,
    pub body: Vec<u8>,
    pub trailers: Option<Headers>,
    /// Envoy's response code details.
    pub details: String,
    /// Envoy's response flags.
    pub flags: u64,
}

impl Response {
    pub fn new(status: u16) -> Self {
        Self { details: "via_upstream".into(), ..Self::default() }.header(":status", status.to_string())
    }

    /// A gRPC response with one message, and the status in its trailers.
    pub fn grpc(status: u8) -> Self {
        let trailers = Some(Headers::from_iter([("grpc-status", status.to_string())]));
        Self { trailers, ..Self::new(200).header("content-type", "application/grpc").body([0; 5]) }
    }

    /// What Envoy's router answers when the route's timeout passes.
    pub fn timeout() -> Self {
        Self { details: "response_timeout".into(), flags: 0x4, ..Self::new(504).body("upstream request timeout") }
    }

    /// What Envoy's router answers when it cannot connect.
    pub fn connection_refused() -> Self {
        let details = "upstream_reset_before_response_started{remote_connection_failure}".into();
        Self { details, flags: 0x20, ..Self::new(503).body("upstream connect error") }
    }

    #[must_use]
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        self.headers.push(name, value);
        self
    }

    #[must_use]
    pub fn body(self, body: impl AsRef<[u8]>) -> Self {
        Self { body: body.as_ref().to_vec(), ..self }
    }

    pub fn status(&self) -> u16 {
        self.text(":status").and_then(|status| status.parse().ok()).expect("a response has a status")
    }

    /// The first value of a header.
    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?).ok()
    }

    pub fn reason(&self) -> Option<&str> {
        self.text(REASON_HEADER)
    }
}
