//! How hosts other than Envoy differ. docs/hosts.md has the facts behind each case.
//!
//! A call cannot be tried to see whether it works: ngx_wasm_module traps on one that it lacks, and
//! Traffic Server aborts. So the host is recognised once, by calls that are safe everywhere.

use seawall_core::Headers;
use seawall_core::feature::{Feature, Lacking};
use seawall_core::headers::parse_digits;
use seawall_core::host::{HeaderMap, HostError, HostResult, Property};

use crate::abi;
use crate::wasm_host::map_number;

const REQUEST_PSEUDO_HEADERS: [&str; 4] = [":authority", ":method", ":path", ":scheme"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// And any host that is not recognised as another.
    Envoy,
    Nginx,
    TrafficServer,
    Apisix,
    /// Headers and little else, like Google's Service Extensions.
    Sandbox,
}

impl Dialect {
    /// Only while a configuration loads: the answers differ inside a request.
    pub fn recognise() -> Self {
        match abi::property("worker_id") {
            // Only ngx_wasm_module has this property, and Traffic Server gives every unknown one as empty.
            Ok(Some(id)) if id.is_empty() => Self::TrafficServer,
            Ok(Some(_)) => Self::Nginx,
            _ if abi::shared(b"seawall").is_ok() => Self::Envoy,
            // APISIX's properties are nginx variables, which only a request has.
            Err(HostError::Failed) if abi::wall_clock() == Err(HostError::Unsupported) => Self::Apisix,
            _ => Self::Sandbox,
        }
    }

    pub fn lacking(self) -> Lacking {
        use Feature::*;
        Lacking(match self {
            Self::Envoy => &[],
            Self::Nginx | Self::Apisix => &[Timers, ReplacingResponses, Grpc, FilterState, EnvoyAttributes],
            Self::TrafficServer => {
                &[Timers, ReplacingResponses, Grpc, FilterState, EnvoyAttributes, UpstreamFailures, WholeHeaders]
            }
            Self::Sandbox => &[Timers, ReplacingResponses, Grpc, FilterState, EnvoyAttributes, ClientAddress],
        })
    }

    /// Guards ticks, queues, gRPC, filter state and calls on another stream.
    pub fn only_envoy(self) -> HostResult<()> {
        if self == Self::Envoy { Ok(()) } else { Err(HostError::Unsupported) }
    }

    /// Guards shared data and metrics.
    pub fn shares_memory(self) -> HostResult<()> {
        if matches!(self, Self::Apisix | Self::Sandbox) { Err(HostError::Unsupported) } else { Ok(()) }
    }

    /// The CAS value that creates a key only if it is missing. Envoy takes any value for a missing
    /// key, and 0 would overwrite one that has just been created. nginx takes only 0, and is strict.
    pub fn cas_if_missing(self) -> u32 {
        if self == Self::Nginx { 0 } else { u32::MAX }
    }

    /// nginx and Traffic Server never say that a request has ended with its headers.
    pub fn request_has_body(self, has_ended: bool) -> bool {
        if !matches!(self, Self::Nginx | Self::TrafficServer) {
            return !has_ended;
        }
        let header = |name| self.header(HeaderMap::Request, name).ok().flatten();
        header("transfer-encoding").is_some() || header("content-length").is_some_and(|it| parse_digits(&it) != Some(0))
    }

    /// A property of a host other than Envoy, in Envoy's form. `path` is Envoy's name for it.
    #[cold]
    pub fn property(self, property: Property, path: &str) -> HostResult<Option<Vec<u8>>> {
        match (self, property) {
            (Self::Apisix, Property::SourceAddress) => abi::property("remote_addr"),
            (Self::Apisix, Property::UpstreamAddress) => abi::property("upstream_addr"),
            // It writes IPv6 without brackets, so the port would read as part of the address.
            (Self::TrafficServer, Property::SourceAddress) => Ok(abi::property(path)?.map(|mut socket| {
                socket.truncate(socket.iter().rposition(|&byte| byte == b':').unwrap_or(0));
                socket
            })),
            (
                Self::Nginx | Self::TrafficServer,
                Property::PluginName | Property::SourceAddress | Property::UpstreamAddress,
            ) => abi::property(path),
            // The rest are missing, or come in another form, and nginx logs an error for each read.
            _ => Err(HostError::Unsupported),
        }
    }

    /// A header on a host other than Envoy.
    #[cold]
    pub fn header(self, map: HeaderMap, name: &str) -> HostResult<Option<Vec<u8>>> {
        let value = match (self, name) {
            // nginx's own `:path` is decoded, and its `:authority` is the server's name, not the caller's word.
            (Self::Nginx | Self::TrafficServer, ":path") => abi::property("request\0path"),
            (Self::Nginx, ":authority") => abi::header(map_number(map), "host"),
            (Self::TrafficServer, ":authority") => abi::property("request\0host"),
            (Self::TrafficServer, ":method") => abi::property("request\0method"),
            (Self::TrafficServer, ":scheme") => abi::property("request\0scheme"),
            (Self::TrafficServer, ":status") => {
                let code = abi::property("response\0code")?.and_then(|code| code.first_chunk().copied());
                Ok(code.map(|code| u32::from_le_bytes(code).to_string().into_bytes()))
            }
            _ => abi::header(map_number(map), name),
        }?;
        // Traffic Server gives a missing header as an empty one.
        Ok(value.filter(|value| self != Self::TrafficServer || !value.is_empty()))
    }

    /// Another host's header list, with Envoy's pseudo-headers and lower-case names.
    #[cold]
    pub fn headers(self, map: HeaderMap, given: &Headers) -> HostResult<Headers> {
        let pseudo_headers: &[&str] = match map {
            HeaderMap::Request => &REQUEST_PSEUDO_HEADERS,
            HeaderMap::Response => &[":status"],
            HeaderMap::ResponseTrailers => &[],
        };
        let mut headers = Headers::default();
        for name in pseudo_headers {
            headers.extend(self.header(map, name)?.map(|value| (name, value)));
        }
        let ordinary = given.iter().filter(|(name, _)| !name.starts_with(b":"));
        headers.extend(ordinary.map(|(name, value)| (name.to_ascii_lowercase(), value)));
        Ok(headers)
    }
}
