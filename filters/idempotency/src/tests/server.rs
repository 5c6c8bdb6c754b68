//! As much of etcd as the filter uses. The end-to-end tests run the real one.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use prost::Message;
use seawall_core::callout::CallEvent;
use seawall_core::fleet::etcd::{
    KeyValue, LEASE_GRANT, LeaseGrantRequest, LeaseGrantResponse, RangeResponse, ResponseOp, TXN, TxnRequest,
    TxnResponse,
};
use seawall_core::{Duration, Instant};
use seawall_sim::{Callout, Proxy};

/// A value with its lease.
type Leased = (Vec<u8>, i64);

#[derive(Default)]
pub struct Server {
    pub keys: RefCell<BTreeMap<Vec<u8>, Leased>>,
    /// When each expires, by its id less one.
    pub leases: RefCell<Vec<Instant>>,
    /// A gRPC status with which to refuse everything.
    pub failure: Cell<Option<u8>>,
}

impl Server {
    pub fn serve(&self, proxy: &Proxy) {
        while let calls @ [_, ..] = &calls_of(proxy)[..] {
            calls.iter().for_each(|call| proxy.answer(call, self.apply(call, proxy.now())));
        }
    }

    pub fn apply(&self, call: &Callout, now: Instant) -> CallEvent {
        if let Some(status) = self.failure.get() {
            return CallEvent::Closed(status);
        }
        let (message, mut leases) = (call.message.as_deref().unwrap(), self.leases.borrow_mut());
        if call.method == LEASE_GRANT {
            leases.push(now + Duration::from_secs(LeaseGrantRequest::decode(message).unwrap().ttl as u64));
            return CallEvent::Message(LeaseGrantResponse { id: leases.len() as i64 }.encode_to_vec());
        }
        let (request, mut keys) = (TxnRequest::decode(message).unwrap(), self.keys.borrow_mut());
        let is_alive = |lease: i64| now < leases[lease as usize - 1];
        let compare = request.compare.unwrap();
        let found = keys.get(&compare.key).filter(|(_, lease)| is_alive(*lease)).map(|(value, _)| value.clone());
        let succeeded = found == compare.value;
        let operation = if succeeded { request.success } else { request.failure }.unwrap_or_default();
        if let Some(put) = operation.request_put {
            if !is_alive(put.lease) {
                return CallEvent::Closed(5);
            }
            keys.insert(put.key, (put.value, put.lease));
        }
        if let Some(range) = operation.request_delete_range {
            keys.remove(&range.key);
        }
        let kvs = found.into_iter().map(|value| KeyValue { value, ..KeyValue::default() }).collect();
        let response_range = operation.request_range.map(|_| RangeResponse { kvs, more: false });
        CallEvent::Message(TxnResponse { succeeded, response: Some(ResponseOp { response_range }) }.encode_to_vec())
    }
}

/// Without those of the switch watcher.
pub fn calls_of(proxy: &Proxy) -> Vec<Callout> {
    proxy.take_callouts().into_iter().filter(|call| [TXN, LEASE_GRANT].contains(&call.method)).collect()
}
