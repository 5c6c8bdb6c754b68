//! What must hold with every filter on, in the bundle and in the chained modules alike.

mod interruptions;
mod odd_bytes;
mod rig;
mod shapes;
mod streams;

use seawall_harness::Config;

use crate::rig::Rig;

#[tokio::test]
async fn in_the_bundle() {
    check(&Rig::start(Config::bundle).await).await;
}

#[tokio::test]
async fn in_chained_modules() {
    check(&Rig::start(Config::modules).await).await;
}

/// The cases share an Envoy, because starting one costs more than all of them together.
async fn check(rig: &Rig) {
    odd_bytes::check(rig).await;
    shapes::check(rig).await;
    rig.assert_no_slot_is_held().await;
    streams::check(rig).await;
    // Last, because it replaces the rules.
    interruptions::check(rig).await;
}
