//! The parts of etcd's v3 API that Seawall uses. A member of a `oneof` is an optional field here,
//! which is the same on the wire.

use alloc::vec::Vec;

use prost::Message;

use crate::callout::Method;

/// Makes a member that has lost its leader fail a call and end a watch, rather than go silent.
const REQUIRE_LEADER: &[(&str, &str)] = &[("hasleader", "true")];

pub const RANGE: Method = Method { service: "etcdserverpb.KV", name: "Range", metadata: REQUIRE_LEADER };
pub const TXN: Method = Method { service: "etcdserverpb.KV", name: "Txn", metadata: REQUIRE_LEADER };
pub const LEASE_GRANT: Method = Method { service: "etcdserverpb.Lease", name: "LeaseGrant", metadata: REQUIRE_LEADER };
pub const WATCH: Method = Method { service: "etcdserverpb.Watch", name: "Watch", metadata: REQUIRE_LEADER };

/// The `range_end` that takes every key under a prefix that ends in a slash.
pub fn end_of(prefix: &str) -> Vec<u8> {
    [prefix.strip_suffix('/').unwrap_or(prefix).as_bytes(), b"0"].concat()
}

#[derive(Clone, PartialEq, Message)]
pub struct KeyValue {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(int64, tag = "3")]
    pub mod_revision: i64,
    #[prost(bytes, tag = "5")]
    pub value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RangeRequest {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub range_end: Vec<u8>,
    #[prost(int64, tag = "3")]
    pub limit: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct RangeResponse {
    #[prost(message, repeated, tag = "2")]
    pub kvs: Vec<KeyValue>,
    /// Whether `limit` left keys out.
    #[prost(bool, tag = "3")]
    pub more: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct WatchRequest {
    #[prost(message, optional, tag = "1")]
    pub create_request: Option<WatchCreateRequest>,
    #[prost(message, optional, tag = "3")]
    pub progress_request: Option<()>,
}

#[derive(Clone, PartialEq, Message)]
pub struct WatchCreateRequest {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub range_end: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub struct WatchResponse {
    #[prost(bool, tag = "3")]
    pub created: bool,
    #[prost(bool, tag = "4")]
    pub canceled: bool,
    /// Left undecoded.
    #[prost(bytes, repeated, tag = "11")]
    pub events: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PutRequest {
    #[prost(bytes, tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes, tag = "2")]
    pub value: Vec<u8>,
    #[prost(int64, tag = "3")]
    pub lease: i64,
}

/// A test for equality.
#[derive(Clone, PartialEq, Message)]
pub struct Compare {
    #[prost(int32, tag = "2")]
    pub target: i32,
    #[prost(bytes, tag = "3")]
    pub key: Vec<u8>,
    /// Zero for a missing key.
    #[prost(int64, optional, tag = "4")]
    pub version: Option<i64>,
    #[prost(bytes, optional, tag = "7")]
    pub value: Option<Vec<u8>>,
}

impl Compare {
    pub const VERSION: i32 = 0;
    pub const VALUE: i32 = 3;
}

#[derive(Clone, PartialEq, Message)]
pub struct RequestOp {
    #[prost(message, optional, tag = "1")]
    pub request_range: Option<RangeRequest>,
    #[prost(message, optional, tag = "2")]
    pub request_put: Option<PutRequest>,
    /// A DeleteRangeRequest has the same first two fields.
    #[prost(message, optional, tag = "3")]
    pub request_delete_range: Option<RangeRequest>,
}

/// With at most one of each, which is the same on the wire as a list.
#[derive(Clone, PartialEq, Message)]
pub struct TxnRequest {
    #[prost(message, optional, tag = "1")]
    pub compare: Option<Compare>,
    #[prost(message, optional, tag = "2")]
    pub success: Option<RequestOp>,
    #[prost(message, optional, tag = "3")]
    pub failure: Option<RequestOp>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResponseOp {
    #[prost(message, optional, tag = "1")]
    pub response_range: Option<RangeResponse>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TxnResponse {
    #[prost(bool, tag = "2")]
    pub succeeded: bool,
    #[prost(message, optional, tag = "3")]
    pub response: Option<ResponseOp>,
}

#[derive(Clone, PartialEq, Message)]
pub struct LeaseGrantRequest {
    /// In seconds.
    #[prost(int64, tag = "1")]
    pub ttl: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct LeaseGrantResponse {
    #[prost(int64, tag = "2")]
    pub id: i64,
}
