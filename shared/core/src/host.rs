//! What Seawall needs from a proxy. `seawall-host` provides it over proxy-wasm, and `seawall-sim`
//! in memory. Filters do not see this trait; they get an [`Env`](crate::Env).

use alloc::vec::Vec;

use log::Level;

use crate::callout::{CallId, Method};
use crate::feature::Lacking;
use crate::trace::Trace;
use crate::{Headers, Instant, UnixTime, WorkerId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostError {
    /// The host does not have this call at all.
    Unsupported,
    Failed,
}

pub type HostResult<T> = Result<T, HostError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderMap {
    Request,
    Response,
    ResponseTrailers,
}

/// Integers come as eight little-endian bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Property {
    PluginName,
    /// An integer: 1 for inbound, 2 for outbound.
    Direction,
    /// `address:port`.
    SourceAddress,
    /// An integer.
    DestinationPort,
    PeerUri,
    PeerDnsName,
    Route,
    Cluster,
    /// A serialized `envoy.config.core.v3.Metadata`.
    DynamicMetadata,
    /// An integer: nanoseconds since 1970.
    RequestTime,
    /// An integer: Envoy's bit set.
    ResponseFlags,
    ResponseDetails,
    /// Absent until the proxy has chosen a host for the request.
    UpstreamAddress,
    Note(Note),
}

/// What one Seawall module tells the others on the same request. Notes live in filter state,
/// where no caller can write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    Lane,
    Deadline,
    HeldUntil,
    Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    Counter,
    Gauge,
    Histogram,
}

/// Changes with every write to a shared value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub u32);

#[derive(Debug)]
pub struct LocalReply<'a> {
    pub status: u16,
    pub grpc_status: u8,
    pub details: &'a str,
    pub headers: &'a Headers,
    pub body: &'a [u8],
}

pub trait Host {
    fn lacking(&self) -> Lacking {
        Lacking::default()
    }

    fn now(&self) -> HostResult<Instant>;
    fn unix_time(&self) -> HostResult<UnixTime>;
    fn fill_random(&self, bytes: &mut [u8]) -> HostResult<()>;
    fn log(&self, level: Level, line: &str);
    fn trace(&self, _: Trace<'_>) {}

    fn define_metric(&self, kind: MetricKind, name: &str) -> HostResult<u32>;
    fn add_to_metric(&self, id: u32, amount: i64) -> HostResult<()>;
    fn record_metric(&self, id: u32, value: u64) -> HostResult<()>;

    fn get_shared(&self, key: &[u8]) -> HostResult<Option<(Vec<u8>, Version)>>;
    /// Writes only if the value is still at `seen`, or still missing for `None`. Says whether it did.
    fn swap_shared(&self, key: &[u8], value: &[u8], seen: Option<Version>) -> HostResult<bool>;

    /// The address at which this worker's instance of the plugin gets messages.
    fn mailbox(&self) -> HostResult<WorkerId>;
    fn send_message(&self, to: WorkerId, message: &[u8]) -> HostResult<()>;
    fn next_message(&self) -> HostResult<Option<Vec<u8>>>;
    /// Zero stops the tick.
    fn set_tick_period(&self, milliseconds: u32) -> HostResult<()>;

    fn grpc_call(&self, cluster: &str, method: Method, message: &[u8], timeout_ms: u32) -> HostResult<CallId>;
    fn grpc_stream(&self, cluster: &str, method: Method) -> HostResult<CallId>;
    fn grpc_send(&self, stream: CallId, message: &[u8]) -> HostResult<()>;
    fn grpc_cancel(&self, call: CallId) -> HostResult<()>;

    /// Points the calls below at a stream other than the one whose callback is running.
    fn focus(&self, context: u32) -> HostResult<()>;
    fn property(&self, property: Property) -> HostResult<Option<Vec<u8>>>;
    fn set_note(&self, note: Note, value: &[u8]) -> HostResult<()>;
    /// The first value of a header.
    fn header(&self, map: HeaderMap, name: &str) -> HostResult<Option<Vec<u8>>>;
    fn headers(&self, map: HeaderMap) -> HostResult<Headers>;
    /// Replaces all values of a header; `None` removes it.
    fn set_header(&self, map: HeaderMap, name: &str, value: Option<&[u8]>) -> HostResult<()>;
    fn add_header(&self, map: HeaderMap, name: &str, value: &[u8]) -> HostResult<()>;
    fn request_body(&self, start: usize, length: usize) -> HostResult<Vec<u8>>;
    fn response_chunk(&self, length: usize) -> HostResult<Vec<u8>>;
    fn replace_response_chunk(&self, length: usize, with: &[u8]) -> HostResult<()>;
    fn resume_request(&self) -> HostResult<()>;
    fn send_reply(&self, reply: &LocalReply<'_>) -> HostResult<()>;
}
