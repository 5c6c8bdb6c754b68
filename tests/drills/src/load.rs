//! An open-loop client: callers arrive on schedule, however the earlier ones are faring.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use seawall_harness::{Client, Connection, Request, Response};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use crate::{Sample, Samples};

/// Beyond this the machine, not the proxy, shapes the figures.
const TOLERABLE_LAG: Duration = Duration::from_millis(50);

/// A request, and the labels that its [`Sample`] will carry.
pub struct Call {
    request: Request,
    class: &'static str,
    key: u64,
}

impl Call {
    pub fn new(request: Request) -> Self {
        Self { request, class: "", key: 0 }
    }

    /// A kind of caller, such as `critical`.
    pub fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    /// Any number that the drill wants back, such as which URL this was.
    pub fn key(self, key: u64) -> Self {
        Self { key, ..self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Phase {
    pub name: &'static str,
    pub start: f64,
    pub end: f64,
    rate: f64,
}

/// Phases of Poisson arrivals. The seed is fixed, so every run offers the same requests.
#[must_use]
pub struct Load {
    patience: Duration,
    phases: Vec<Phase>,
}

impl Load {
    /// Each caller closes its connection if it has no whole response after `patience`.
    pub fn new(patience: Duration) -> Self {
        Self { patience, phases: Vec::new() }
    }

    pub fn phase(mut self, name: &'static str, seconds: f64, requests_per_second: f64) -> Self {
        let start = self.phases.last().map_or(0.0, |phase| phase.end);
        self.phases.push(Phase { name, start, end: start + seconds, rate: requests_per_second });
        self
    }

    /// `call` makes each request. `on_phase` runs as each phase begins, say to break the upstream.
    /// Both are given the phase's name.
    pub async fn run(
        &self,
        client: &Client,
        mut call: impl FnMut(&str, &mut Rng) -> Call,
        mut on_phase: impl AsyncFnMut(&str),
    ) -> Samples {
        let pool = Arc::new(Pool { client: client.clone(), idle: Mutex::default() });
        let mut random = Rng::with_seed(1);
        let mut callers = JoinSet::new();
        let mut lag = Duration::ZERO;
        let start = Instant::now();
        let instant = |seconds| start + Duration::from_secs_f64(seconds);
        for phase in &self.phases {
            on_phase(phase.name).await;
            let mut at = phase.start;
            loop {
                at -= (1.0 - random.f64()).ln() / phase.rate;
                if at >= phase.end {
                    break;
                }
                sleep_until(instant(at)).await;
                lag = lag.max(instant(at).elapsed());
                let call = call(phase.name, &mut random);
                callers.spawn(pool.clone().sample(call, phase.name, at, self.patience));
            }
            sleep_until(instant(phase.end)).await;
        }
        if lag > TOLERABLE_LAG {
            eprintln!("Warning: the client fell {lag:.0?} behind. Is the machine busy?");
        }
        Samples::new(callers.join_all().await, self.phases.clone())
    }
}

struct Pool {
    client: Client,
    idle: Mutex<VecDeque<Connection>>,
}

impl Pool {
    async fn sample(self: Arc<Self>, call: Call, phase: &'static str, at: f64, patience: Duration) -> Sample {
        let sent = Instant::now();
        let response = timeout(patience, self.send(call.request)).await.ok().flatten();
        Sample {
            phase,
            class: call.class,
            key: call.key,
            at,
            latency: sent.elapsed(),
            status: response.as_ref().map(|response| response.status),
            reason: response.as_ref().and_then(Response::reason).map(str::to_owned),
        }
    }

    async fn send(&self, request: Request) -> Option<Response> {
        let mut connection = self.connection().await?;
        let response = connection.try_send(request).await.ok()?;
        self.idle.lock().expect("not poisoned").push_back(connection);
        Some(response)
    }

    async fn connection(&self) -> Option<Connection> {
        let next_idle = || self.idle.lock().expect("not poisoned").pop_front();
        while let Some(mut connection) = next_idle() {
            if connection.is_usable().await {
                return Some(connection);
            }
        }
        self.client.try_connect().await.ok()
    }
}
