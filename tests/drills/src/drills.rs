//! Every drill.

mod etcd_capacity;
mod fleet_limits;
mod flood;
mod footprint;
mod hang;
mod idempotency;
mod key_memory;
mod outage;
mod overload;
mod retry_storm;
mod switch;

use std::pin::Pin;

pub struct Drill {
    pub name: &'static str,
    pub run: Pin<Box<dyn Future<Output = ()>>>,
}

fn drill(name: &'static str, run: impl Future<Output = ()> + 'static) -> Drill {
    Drill { name, run: Box::pin(run) }
}

#[rustfmt::skip] // One line each.
pub fn all() -> Vec<Drill> {
    vec![
        drill("fleet-limits", fleet_limits::run()),
        drill("flood", flood::run()),
        drill("footprint", footprint::run()),
        drill("hang", hang::run()),
        drill("outage", outage::run()),
        drill("key-memory", key_memory::run()),
        drill("overload", overload::run()),
        drill("retry-storm", retry_storm::run()),
        drill("switch", switch::run()),
        drill("idempotency", idempotency::run()),
        drill("etcd-capacity", etcd_capacity::run()),
    ]
}
