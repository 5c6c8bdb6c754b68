//! gRPC calls to other services. They belong to the worker, not to a request, so an answer still
//! comes after the request that caused the call has ended.

use alloc::vec::Vec;

use hashbrown::HashMap;

use crate::{Direction, Duration, Env};

/// Calls and streams that one worker may have open. Past this, a call fails at once.
const MOST_IN_FLIGHT: usize = 8_192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// With its package, like `etcdserverpb.KV`.
    pub service: &'static str,
    pub name: &'static str,
    pub metadata: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub u32);

/// A call gets exactly one of these. A stream gets messages and then, unless it is cancelled, `Closed`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallEvent {
    Message(Vec<u8>),
    /// With a gRPC status. A write that timed out may still have landed.
    Closed(u8),
}

#[derive(Clone, Copy)]
pub(crate) struct Caller {
    pub section: u64,
    pub direction: Direction,
    pub is_stream: bool,
}

pub(crate) type Callers = HashMap<CallId, Caller>;

impl Env<'_> {
    /// The answer comes to [`Filter::on_call`](crate::Filter::on_call), for the same direction.
    /// `None` means that nothing was sent: the cluster is missing or has no healthy host.
    pub fn call(&self, cluster: &str, method: Method, message: &[u8], timeout: Duration) -> Option<CallId> {
        // Zero would mean no timeout.
        let timeout = timeout.as_millis_ceil().max(1).try_into().unwrap_or(u32::MAX);
        self.begin_call(false, || self.host().grpc_call(cluster, method, message, timeout).ok())
    }

    pub fn open_stream(&self, cluster: &str, method: Method) -> Option<CallId> {
        self.begin_call(true, || self.host().grpc_stream(cluster, method).ok())
    }

    pub fn send_on_stream(&self, stream: CallId, message: &[u8]) {
        // A stream that cannot take this is about to report itself closed.
        let _ = self.host().grpc_send(stream, message);
    }

    /// No more events come for the call or stream.
    pub fn cancel_call(&self, call: CallId) {
        if self.with_callers(|callers| callers.remove(&call)).is_some() {
            let _ = self.host().grpc_cancel(call);
        }
    }

    fn begin_call(&self, is_stream: bool, begin: impl FnOnce() -> Option<CallId>) -> Option<CallId> {
        if self.with_callers(|callers| callers.len()) >= MOST_IN_FLIGHT {
            return None;
        }
        let caller = Caller { section: self.section, direction: self.direction(), is_stream };
        begin().inspect(|call| _ = self.with_callers(|callers| callers.insert(*call, caller)))
    }

    pub(crate) fn with_callers<T>(&self, work: impl FnOnce(&mut Callers) -> T) -> T {
        crate::env::edit(&self.plugin.callers, work)
    }
}
