//! A service that does as the test says and remembers what it got.

mod server;

use std::future::{Future, ready};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use hyper::HeaderMap;

use self::server::Server;
use crate::response::text_of;
use crate::wait::poll;
use crate::{Port, Reply};

type Handler = Arc<dyn Fn(&Received) -> Pin<Box<dyn Future<Output = Reply> + Send>> + Send + Sync>;

/// A request as the upstream saw it.
#[derive(Clone, Debug)]
pub struct Received {
    /// How many came before it.
    pub index: usize,
    pub method: String,
    /// With the query.
    pub path: String,
    pub headers: HeaderMap,
    /// Empty until all of it has come, so a handler never sees it. Not kept for [`Reply::echo`].
    pub body: Bytes,
    pub trailers: HeaderMap,
}

impl Received {
    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        text_of(&self.headers, name)
    }
}

struct State {
    handler: Handler,
    count: usize,
    /// `None` without history.
    received: Option<Vec<Received>>,
    in_flight: usize,
    peak: usize,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<State>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("not poisoned")
    }
}

/// An HTTP/1.1 and h2c service on the test's own runtime.
///
/// Its handler chooses a [`Reply`] when a request's headers come. The reply starts once the
/// request's body has been read. A request that Envoy resets is dropped at once.
pub struct Upstream {
    port: Port,
    state: Shared,
    server: Mutex<Option<Server>>,
}

impl Upstream {
    /// Gives every request the same reply.
    pub async fn start(reply: Reply) -> Self {
        Self::with(move |_| reply.clone()).await
    }

    /// Chooses a reply for each request.
    pub async fn with(handler: impl Fn(&Received) -> Reply + Send + Sync + 'static) -> Self {
        Self::with_async(move |request| ready(handler(request))).await
    }

    /// For a handler that waits, such as a model of a service with so many slots.
    pub async fn with_async<Answer: Future<Output = Reply> + Send + 'static>(
        handler: impl Fn(&Received) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Arc::new(move |request| Box::pin(handler(request)));
        let state = State { handler, count: 0, received: Some(Vec::new()), in_flight: 0, peak: 0 };
        let state = Shared(Arc::new(Mutex::new(state)));
        let upstream = Self { port: Port::reserve(), state, server: Mutex::new(None) };
        upstream.restart().await;
        upstream
    }

    /// Counts requests but keeps none, for a long run.
    #[must_use]
    pub fn without_history(self) -> Self {
        self.state.lock().received = None;
        self
    }

    /// Changes the reply to later requests.
    pub fn set(&self, reply: Reply) {
        self.set_with(move |_| reply.clone());
    }

    pub fn set_with(&self, handler: impl Fn(&Received) -> Reply + Send + Sync + 'static) {
        self.state.lock().handler = Arc::new(move |request| Box::pin(ready(handler(request))));
    }

    /// Closes every connection and refuses new ones.
    pub async fn stop(&self) {
        let server = self.server.lock().expect("not poisoned").take();
        if let Some(server) = server {
            server.stop().await;
        }
    }

    /// Listens again, on the same port.
    pub async fn restart(&self) {
        self.stop().await;
        let server = Server::start(self.address(), self.state.clone());
        *self.server.lock().expect("not poisoned") = Some(server);
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// How many requests have come.
    pub fn count(&self) -> usize {
        self.state.lock().count
    }

    pub fn requests(&self) -> Vec<Received> {
        self.state.lock().received.clone().expect("this upstream keeps no history")
    }

    pub fn last(&self) -> Received {
        let last = self.state.lock().received.as_ref().and_then(|all| all.last().cloned());
        last.expect("no request has reached the upstream")
    }

    /// How many requests have come and are neither fully answered nor reset.
    pub fn in_flight(&self) -> usize {
        self.state.lock().in_flight
    }

    /// The most that were ever in flight.
    pub fn peak_concurrency(&self) -> usize {
        self.state.lock().peak
    }

    /// Waits until at least this many requests have come.
    pub async fn wait_for_count(&self, count: usize) {
        let reached = poll(async || self.count() >= count).await;
        assert!(reached, "the upstream got {} requests, not {count}", self.count());
    }

    /// Waits until exactly this many are in flight.
    pub async fn wait_for_in_flight(&self, count: usize) {
        let reached = poll(async || self.in_flight() == count).await;
        assert!(reached, "the upstream has {} requests in flight, not {count}", self.in_flight());
    }
}

impl From<&Upstream> for SocketAddr {
    fn from(upstream: &Upstream) -> Self {
        upstream.address()
    }
}
