//! A service of limited capacity, which overload can ruin.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use seawall_harness::{Reply, Upstream};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

/// Works on so many calls at once, each for a mean time ± 50%. It queues the rest without bound,
/// and never notices a caller leave. Its capacity is `slots / mean time`.
pub struct Service {
    upstream: Upstream,
    mean_time: Arc<Mutex<Duration>>,
}

impl Service {
    pub async fn start(slots: usize, mean_time: Duration) -> Self {
        let mean_time = Arc::new(Mutex::new(mean_time));
        let (queue, arrivals) = tokio::sync::mpsc::unbounded_channel::<(Instant, oneshot::Sender<()>)>();
        let arrivals = Arc::new(tokio::sync::Mutex::new(arrivals));
        for slot in 0..slots {
            let (arrivals, mean_time) = (arrivals.clone(), mean_time.clone());
            let mut random = fastrand::Rng::with_seed(slot as u64);
            tokio::spawn(async move {
                // Kept by arithmetic, so that a late timer does not cost capacity.
                let mut free_at = Instant::now();
                loop {
                    let Some((arrived, done)) = arrivals.lock().await.recv().await else {
                        return;
                    };
                    let work = mean_time.lock().expect("not poisoned").mul_f64(0.5 + random.f64());
                    free_at = free_at.max(arrived) + work;
                    sleep_until(free_at).await;
                    let _ = done.send(());
                }
            });
        }
        let upstream = Upstream::with_async(move |_| {
            let (done, finished) = oneshot::channel();
            let _ = queue.send((Instant::now(), done));
            async move {
                let _ = finished.await;
                Reply::ok().body("ok")
            }
        });
        Self { upstream: upstream.await, mean_time }
    }

    /// Applies to every call not yet begun.
    pub fn set_mean_time(&self, mean_time: Duration) {
        *self.mean_time.lock().expect("not poisoned") = mean_time;
    }

    pub fn upstream(&self) -> &Upstream {
        &self.upstream
    }
}

impl From<&Service> for SocketAddr {
    fn from(service: &Service) -> Self {
        service.upstream.address()
    }
}
