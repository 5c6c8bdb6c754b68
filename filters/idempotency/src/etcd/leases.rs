//! Keys expire by etcd's leases, so no proxy's clock can end one early. A lease for each key would
//! add a write to every request, so the keys of a while share one that outlasts them all.

use alloc::vec::Vec;

use prost::Message;
use seawall_core::callout::CallId;
use seawall_core::fleet::etcd::{LEASE_GRANT, LeaseGrantRequest, LeaseGrantResponse};
use seawall_core::status::grpc;
use seawall_core::{Duration, Env, Instant};

use super::Link;

/// etcd deletes a lease's keys in one step, during which it applies no other write.
const MOST_KEYS: u32 = 1_000;

/// A lease takes keys for this part of their span, and so keeps them at most that much too long.
const WINDOWS_PER_SPAN: u64 = 16;

pub enum Lease {
    Ready(i64),
    Coming,
    Unreachable,
}

struct Shared {
    span: Duration,
    /// The call that asks for it, until that is answered.
    id: Result<i64, CallId>,
    open_until: Instant,
    keys: u32,
}

/// One for each span in use.
#[derive(Default)]
pub struct Leases(Vec<Shared>);

impl Leases {
    /// A lease that lasts at least `span` from now.
    pub fn get(&mut self, env: &Env<'_>, link: &Link, span: Duration) -> Lease {
        self.0.retain(|lease| lease.id.is_err() || (env.now() < lease.open_until && lease.keys < MOST_KEYS));
        if let Some(lease) = self.0.iter_mut().find(|lease| lease.span == span) {
            lease.keys = lease.keys.saturating_add(lease.id.is_ok().into());
            return lease.id.map_or(Lease::Coming, Lease::Ready);
        }
        // A window shorter than a call could close before the lease has come.
        let window = Duration::from_nanos(span.as_nanos() / WINDOWS_PER_SPAN).max(link.timeout);
        let request = LeaseGrantRequest { ttl: (span + window).as_secs_ceil() as i64 }.encode_to_vec();
        let Some(call) = env.call(&link.cluster, LEASE_GRANT, &request, link.timeout) else {
            return Lease::Unreachable;
        };
        self.0.push(Shared { span, id: Err(call), open_until: env.now() + window, keys: 0 });
        Lease::Coming
    }

    /// If the call asked for a lease: its span, and how that went.
    pub fn on_call(&mut self, call: CallId, answer: &Result<Vec<u8>, u8>) -> Option<(Duration, Result<(), u8>)> {
        let lease = self.0.iter_mut().find(|lease| lease.id == Err(call))?;
        let read = |message: &Vec<u8>| {
            LeaseGrantResponse::decode(&**message)
                .ok()
                .map(|granted| granted.id)
                .filter(|id| *id != 0)
                .ok_or(grpc::UNAVAILABLE)
        };
        let (span, granted) = (lease.span, answer.as_ref().map_err(|status| *status).and_then(read));
        match granted {
            Ok(id) => lease.id = Ok(id),
            Err(_) => self.0.retain(|lease| lease.id != Err(call)),
        }
        Some((span, granted.map(drop)))
    }

    /// etcd no longer has it.
    pub fn forget(&mut self, id: i64) {
        self.0.retain(|lease| lease.id != Ok(id));
    }
}
