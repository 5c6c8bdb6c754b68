//! A compare-and-swap as an etcd transaction.

use alloc::vec::Vec;

use prost::Message;
use seawall_core::Duration;
use seawall_core::fleet::etcd::{Compare, PutRequest, RangeRequest, RequestOp, TxnRequest, TxnResponse};

/// An empty value stands for a missing key. With both empty, this only reads.
#[derive(Clone)]
pub struct Swap {
    pub key: Vec<u8>,
    pub expected: Vec<u8>,
    pub value: Vec<u8>,
    /// The least time for which etcd keeps the value.
    pub span: Duration,
}

#[derive(Clone)]
pub enum Swapped {
    Yes,
    /// With what the key holds instead.
    No(Vec<u8>),
}

impl Swap {
    pub(super) fn reversed(&self) -> Self {
        Self { key: self.key.clone(), expected: self.value.clone(), value: self.expected.clone(), span: self.span }
    }

    pub(super) fn request(&self, lease: i64) -> Vec<u8> {
        let key = || self.key.clone();
        let only_key = || Some(RangeRequest { key: key(), ..RangeRequest::default() });
        let mut write = RequestOp::default();
        let compare = if self.expected.is_empty() {
            Compare { target: Compare::VERSION, key: key(), version: Some(0), value: None }
        } else {
            Compare { target: Compare::VALUE, key: key(), version: None, value: Some(self.expected.clone()) }
        };
        if self.value.is_empty() {
            write.request_delete_range = only_key();
        } else {
            write.request_put = Some(PutRequest { key: key(), value: self.value.clone(), lease });
        }
        TxnRequest {
            compare: Some(compare),
            success: (self.value != self.expected).then_some(write),
            failure: Some(RequestOp { request_range: only_key(), ..RequestOp::default() }),
        }
        .encode_to_vec()
    }

    pub(super) fn read(&self, response: &[u8]) -> Option<Swapped> {
        let response = TxnResponse::decode(response).ok()?;
        if response.succeeded {
            return Some(Swapped::Yes);
        }
        let found = response.response?.response_range?.kvs.pop().map(|pair| pair.value);
        match found {
            // No record is empty, and to take this for a missing key would let every duplicate run.
            Some(value) if value.is_empty() => None,
            // An earlier try landed, although its answer was lost.
            Some(value) if value == self.value => Some(Swapped::Yes),
            found => Some(Swapped::No(found.unwrap_or_default())),
        }
    }
}
