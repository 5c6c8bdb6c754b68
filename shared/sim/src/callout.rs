//! The gRPC calls that filters make. The test plays the service.

use seawall_core::Instant;
use seawall_core::callout::{CallEvent, CallId, Method};

use crate::Proxy;

/// A call, or one message on a stream.
#[derive(Clone, Debug)]
pub struct Callout {
    pub id: CallId,
    pub cluster: String,
    pub method: Method,
    /// `None` for the opening of a stream.
    pub message: Option<Vec<u8>>,
    /// When a call times out. That does not happen by itself: answer it with `Closed(4)`.
    pub timeout_at: Option<Instant>,
}

impl Proxy {
    /// What has been sent since this was last asked, in order.
    pub fn take_callouts(&self) -> Vec<Callout> {
        std::mem::take(&mut self.0.borrow_mut().callouts)
    }

    /// Does nothing if the call has ended or its worker has gone.
    pub fn answer(&self, callout: &Callout, event: CallEvent) {
        let instance = {
            let calls = &mut self.0.borrow_mut().open_calls;
            let ends = callout.timeout_at.is_some() || matches!(event, CallEvent::Closed(_));
            if ends { calls.remove(&callout.id) } else { calls.get(&callout.id).copied() }
        };
        if let Some(instance) = instance {
            self.enter(instance, None, |runtime| runtime.on_call(callout.id, event));
            self.settle();
        }
    }

    /// Calls to these fail at once, as they do for a cluster with no healthy host.
    pub fn set_unreachable(&self, clusters: &[&str]) {
        self.0.borrow_mut().unreachable_clusters = clusters.iter().map(ToString::to_string).collect();
    }
}
