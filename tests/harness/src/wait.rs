//! Waiting for events instead of for time.

use std::future::Future;
use std::time::{Duration, Instant};

use tokio::sync::watch;

/// How long any wait lasts before it fails the test. Generous, for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `holds` is true: `eventually("it closes", async || envoy.get("/").await.status == 200)`.
pub async fn eventually(what: &str, holds: impl AsyncFnMut() -> bool) {
    assert!(poll(holds).await, "gave up waiting until {what}");
}

/// Whether `holds` came true within [`PATIENCE`].
pub(crate) async fn poll(holds: impl AsyncFnMut() -> bool) -> bool {
    poll_for(PATIENCE, holds).await
}

pub(crate) async fn poll_for(patience: Duration, mut holds: impl AsyncFnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds().await {
        if start.elapsed() > patience {
            return false;
        }
        let pause = (start.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(50));
        tokio::time::sleep(pause).await;
    }
    true
}

pub(crate) async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(PATIENCE, work).await;
    outcome.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Holds replies or body chunks until the test lets them go. It starts shut.
#[derive(Clone, Debug, Default)]
pub struct Gate(watch::Sender<usize>);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets everything through, now and later.
    pub fn open(&self) {
        self.0.send_replace(usize::MAX);
    }

    /// Lets `count` more through, in no particular order.
    pub fn release(&self, count: usize) {
        self.0.send_modify(|passes| *passes = passes.saturating_add(count));
    }

    /// Holds whatever comes next.
    pub fn shut(&self) {
        self.0.send_replace(0);
    }

    /// Waits to be let through.
    pub async fn pass(&self) {
        let mut changes = self.0.subscribe();
        while !self.take_pass() {
            changes.changed().await.expect("the gate owns its sender");
        }
    }

    fn take_pass(&self) -> bool {
        self.0.send_if_modified(|passes| {
            let available = *passes > 0;
            *passes = passes.saturating_sub(1);
            available
        })
    }
}
