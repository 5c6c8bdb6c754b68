//! [`Host`] in terms of the proxy-wasm ABI and Envoy's property names. [`Dialect`] adapts it to
//! other hosts.

use std::cell::{Cell, OnceCell};

use log::Level;
use seawall_core::callout::{CallId, Method};
use seawall_core::feature::Lacking;
use seawall_core::host::{HeaderMap, Host, HostError, HostResult, LocalReply, MetricKind, Note, Property, Version};
use seawall_core::{Duration, Headers, Instant, UnixTime, WorkerId};

use crate::dialect::Dialect;
use crate::mailbox::Mailbox;
use crate::{abi, grpc, pairs};

const REQUEST_BODY: u32 = 0;
const RESPONSE_BODY: u32 = 1;

const NO_GRPC_STATUS: i32 = -1;

/// nginx traps on a metric name that is over 256 bytes with the module's name before it.
const LONGEST_NGINX_METRIC: usize = 200;

pub struct WasmHost {
    dialect: Dialect,
    mailbox: OnceCell<Mailbox>,
    /// nginx traps on adding to a gauge. It can only set one.
    nginx_gauges: Cell<Vec<u32>>,
}

impl WasmHost {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, mailbox: OnceCell::new(), nginx_gauges: Cell::default() }
    }

    #[cold]
    fn with_nginx_gauges<T>(&self, work: impl FnOnce(&mut Vec<u32>) -> T) -> T {
        let mut gauges = self.nginx_gauges.take();
        let result = work(&mut gauges);
        self.nginx_gauges.set(gauges);
        result
    }
}

pub fn map_number(map: HeaderMap) -> u32 {
    match map {
        HeaderMap::Request => 0,
        HeaderMap::Response => 2,
        HeaderMap::ResponseTrailers => 3,
    }
}

fn property_path(property: Property) -> &'static str {
    match property {
        Property::PluginName => "plugin_name",
        Property::Direction => "xds\0listener_direction",
        Property::SourceAddress => "source\0address",
        Property::DestinationPort => "destination\0port",
        Property::PeerUri => "connection\0uri_san_peer_certificate",
        Property::PeerDnsName => "connection\0dns_san_peer_certificate",
        Property::Route => "xds\0route_name",
        Property::Cluster => "xds\0cluster_name",
        Property::DynamicMetadata => "metadata",
        Property::RequestTime => "request\0time",
        Property::ResponseFlags => "response\0flags",
        Property::ResponseDetails => "response\0code_details",
        Property::UpstreamAddress => "upstream\0address",
        Property::Note(Note::Lane) => "seawall_lane",
        Property::Note(Note::Deadline) => "seawall_deadline",
        Property::Note(Note::HeldUntil) => "seawall_held_until",
        Property::Note(Note::Reason) => "seawall_reason",
    }
}

pub fn write_log(level: Level, line: &str) {
    let level = match level {
        Level::Trace => 0,
        Level::Debug => 1,
        Level::Info => 2,
        Level::Warn => 3,
        Level::Error => 4,
    };
    abi::log(level, line);
}

impl Host for WasmHost {
    fn lacking(&self) -> Lacking {
        self.dialect.lacking()
    }

    fn now(&self) -> HostResult<Instant> {
        abi::steady_clock().map(|nanos| Instant::BOOT + Duration::from_nanos(nanos))
    }

    fn unix_time(&self) -> HostResult<UnixTime> {
        let nanos = if self.dialect == Dialect::Apisix { abi::wasi_wall_clock() } else { abi::wall_clock() };
        nanos.map(UnixTime::from_nanos)
    }

    fn fill_random(&self, bytes: &mut [u8]) -> HostResult<()> {
        getrandom::fill(bytes).map_err(|_| HostError::Failed)
    }

    fn log(&self, level: Level, line: &str) {
        write_log(level, line);
    }

    fn define_metric(&self, kind: MetricKind, name: &str) -> HostResult<u32> {
        self.dialect.shares_memory()?;
        let is_nginx = self.dialect == Dialect::Nginx;
        if is_nginx && name.len() > LONGEST_NGINX_METRIC {
            return Err(HostError::Unsupported);
        }
        let number = match kind {
            MetricKind::Counter => 0,
            MetricKind::Gauge => 1,
            MetricKind::Histogram => 2,
        };
        let id = abi::define_metric(number, name)?;
        if is_nginx && kind == MetricKind::Gauge {
            self.with_nginx_gauges(|gauges| gauges.push(id));
        }
        Ok(id)
    }

    fn add_to_metric(&self, id: u32, amount: i64) -> HostResult<()> {
        if self.dialect == Dialect::Nginx && self.with_nginx_gauges(|gauges| gauges.contains(&id)) {
            return Err(HostError::Unsupported);
        }
        abi::increment_metric(id, amount)
    }

    fn record_metric(&self, id: u32, value: u64) -> HostResult<()> {
        abi::record_metric(id, value)
    }

    fn get_shared(&self, key: &[u8]) -> HostResult<Option<(Vec<u8>, Version)>> {
        self.dialect.shares_memory()?;
        Ok(abi::shared(key)?.map(|(value, cas)| (value, Version(cas))))
    }

    fn swap_shared(&self, key: &[u8], value: &[u8], seen: Option<Version>) -> HostResult<bool> {
        self.dialect.shares_memory()?;
        abi::set_shared(key, value, seen.map_or(self.dialect.cas_if_missing(), |Version(cas)| cas))
    }

    fn mailbox(&self) -> HostResult<WorkerId> {
        if let Some(mailbox) = self.mailbox.get() {
            return Ok(WorkerId(mailbox.queue));
        }
        self.dialect.only_envoy()?;
        let opened = Mailbox::open()?;
        Ok(WorkerId(self.mailbox.get_or_init(|| opened).queue))
    }

    fn send_message(&self, to: WorkerId, message: &[u8]) -> HostResult<()> {
        self.dialect.only_envoy()?;
        abi::enqueue(to.0, message)
    }

    fn next_message(&self) -> HostResult<Option<Vec<u8>>> {
        self.mailbox.get().map_or(Ok(None), |mailbox| abi::dequeue(mailbox.queue))
    }

    fn set_tick_period(&self, milliseconds: u32) -> HostResult<()> {
        self.dialect.only_envoy()?;
        abi::set_tick_period(milliseconds)
    }

    fn grpc_call(&self, cluster: &str, method: Method, message: &[u8], timeout_ms: u32) -> HostResult<CallId> {
        self.dialect.only_envoy()?;
        grpc::begin(cluster, method, Some((message, timeout_ms)))
    }

    fn grpc_stream(&self, cluster: &str, method: Method) -> HostResult<CallId> {
        self.dialect.only_envoy()?;
        grpc::begin(cluster, method, None)
    }

    fn grpc_send(&self, stream: CallId, message: &[u8]) -> HostResult<()> {
        abi::grpc_send(stream.0, message)
    }

    fn grpc_cancel(&self, call: CallId) -> HostResult<()> {
        abi::grpc_cancel(call.0)
    }

    fn focus(&self, context: u32) -> HostResult<()> {
        self.dialect.only_envoy()?;
        abi::set_effective_context(context)
    }

    fn property(&self, property: Property) -> HostResult<Option<Vec<u8>>> {
        match self.dialect {
            Dialect::Envoy => abi::property(property_path(property)),
            other => other.property(property, property_path(property)),
        }
    }

    fn set_note(&self, note: Note, value: &[u8]) -> HostResult<()> {
        self.dialect.only_envoy()?;
        abi::set_property(property_path(Property::Note(note)), value)
    }

    fn header(&self, map: HeaderMap, name: &str) -> HostResult<Option<Vec<u8>>> {
        match self.dialect {
            Dialect::Envoy => abi::header(map_number(map), name),
            other => other.header(map, name),
        }
    }

    fn headers(&self, map: HeaderMap) -> HostResult<Headers> {
        let given = pairs::decode(abi::header_pairs(map_number(map))?).ok_or(HostError::Failed)?;
        match self.dialect {
            Dialect::Envoy => Ok(given),
            other => other.headers(map, &given),
        }
    }

    fn set_header(&self, map: HeaderMap, name: &str, value: Option<&[u8]>) -> HostResult<()> {
        match value {
            Some(value) => abi::replace_header(map_number(map), name, value),
            None => abi::remove_header(map_number(map), name),
        }
    }

    fn add_header(&self, map: HeaderMap, name: &str, value: &[u8]) -> HostResult<()> {
        abi::add_header(map_number(map), name, value)
    }

    fn request_body(&self, start: usize, length: usize) -> HostResult<Vec<u8>> {
        abi::buffer_from(REQUEST_BODY, start, length)
    }

    fn response_chunk(&self, length: usize) -> HostResult<Vec<u8>> {
        abi::buffer(RESPONSE_BODY, length)
    }

    fn replace_response_chunk(&self, length: usize, with: &[u8]) -> HostResult<()> {
        abi::replace_buffer(RESPONSE_BODY, length, with)
    }

    fn resume_request(&self) -> HostResult<()> {
        abi::continue_request()
    }

    fn send_reply(&self, reply: &LocalReply<'_>) -> HostResult<()> {
        // Other hosts make the details the status line's reason phrase, and know no gRPC status.
        let (grpc_status, details) = match self.dialect {
            Dialect::Envoy => (reply.grpc_status.into(), reply.details),
            _ => (NO_GRPC_STATUS, ""),
        };
        abi::send_local_response(reply.status, grpc_status, details, &pairs::encode(reply.headers), reply.body)
    }
}
