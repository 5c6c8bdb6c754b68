//! Sends requests to a listener.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use crate::envoy::Launch;
use crate::wait::patiently;
use crate::{Connection, Error, Request, Response, Streaming, Tally};

/// Sends each request on a new connection, so that successive requests meet different workers.
#[derive(Clone, Debug)]
pub struct Client {
    address: SocketAddr,
    source: Option<Ipv4Addr>,
    http2: bool,
    /// Envoy gives a connection to the worker with the fewest. Keeping the last few open sends the
    /// next one to another worker.
    parked: Arc<Mutex<VecDeque<Connection>>>,
}

impl Client {
    pub fn new(address: impl Into<SocketAddr>) -> Self {
        Self { address: address.into(), source: None, http2: false, parked: Arc::default() }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The same client, speaking h2c.
    pub fn http2(&self) -> Self {
        Self { http2: true, ..self.clone() }
    }

    /// The same client, from another loopback address: `source([127, 0, 0, 2])`.
    pub fn source(&self, source: impl Into<Ipv4Addr>) -> Self {
        Self { source: Some(source.into()), ..self.clone() }
    }

    pub async fn get(&self, path: &str) -> Response {
        self.send(Request::get(path)).await
    }

    pub async fn send(&self, request: Request) -> Response {
        self.try_send(request).await.expect("the exchange broke off")
    }

    /// Like [`Client::send`], for when a reset or a cut-off body is expected.
    pub async fn try_send(&self, request: Request) -> Result<Response, Error> {
        let mut connection = self.connect_for(&request).await?;
        let response = connection.try_send(request).await?;
        let mut parked = self.parked.lock().expect("not poisoned");
        parked.push_front(connection);
        parked.truncate(Launch::WORKERS - 1);
        Ok(response)
    }

    /// Sends in the background, while the test goes on.
    pub fn spawn(&self, request: Request) -> Pending {
        let client = self.clone();
        Pending(tokio::spawn(async move { client.try_send(request).await }))
    }

    /// Returns as soon as the response's headers have come.
    pub async fn open(&self, request: Request) -> Streaming {
        let mut connection = self.connect_for(&request).await.expect("connecting");
        connection.try_open(request).await.expect("the exchange broke off")
    }

    /// Sends `count` requests, shared evenly between connections that run at once.
    pub async fn load(&self, count: usize, connections: usize, request: impl Fn(usize) -> Request) -> Tally {
        let mut shares = Vec::new();
        for first in 0..connections.min(count) {
            let share: Vec<_> = (first..count).step_by(connections).map(|n| (n, request(n))).collect();
            shares.push((self.connect_for(&share[0].1).await.expect("connecting"), share));
        }
        let mut tasks = JoinSet::new();
        for (mut connection, share) in shares {
            let client = self.clone();
            tasks.spawn(async move {
                let mut responses = Vec::new();
                for (index, request) in share {
                    if !connection.is_usable().await {
                        connection = client.connect_for(&request).await.expect("connecting");
                    }
                    responses.push((index, connection.send(request).await));
                }
                responses
            });
        }
        let mut responses: Vec<_> = tasks.join_all().await.into_iter().flatten().collect();
        responses.sort_by_key(|(index, _)| *index);
        Tally { responses: responses.into_iter().map(|(_, response)| response).collect() }
    }

    /// Upgrades to a byte stream, which [`Reply::websocket`](crate::Reply::websocket) echoes.
    pub async fn websocket(&self, path: &str) -> impl AsyncRead + AsyncWrite + Unpin + use<> {
        let request = Request::get(path).header("connection", "upgrade").header("upgrade", "websocket");
        let mut connection = self.connect().await;
        let response = connection.exchange(request).await.expect("the exchange broke off");
        assert_eq!(response.status(), 101, "the upgrade was refused: {response:?}");
        TokioIo::new(hyper::upgrade::on(response).await.expect("upgrading"))
    }

    /// Writes bytes that no HTTP library would, and reads until Envoy closes the connection. Send
    /// `connection: close`.
    pub async fn raw(&self, request: &[u8]) -> String {
        let mut stream = self.dial().await.expect("connecting");
        stream.write_all(request).await.expect("writing");
        let mut response = Vec::new();
        patiently("the connection to close", stream.read_to_end(&mut response)).await.expect("reading");
        String::from_utf8_lossy(&response).into_owned()
    }

    /// A connection to keep. Those open at once are spread evenly over the workers.
    pub async fn connect(&self) -> Connection {
        self.try_connect().await.expect("connecting")
    }

    pub async fn try_connect(&self) -> Result<Connection, Error> {
        Connection::handshake(self.dial().await?, self.http2).await
    }

    async fn connect_for(&self, request: &Request) -> Result<Connection, Error> {
        Connection::handshake(self.dial().await?, self.http2 || request.head.needs_http2).await
    }

    async fn dial(&self) -> std::io::Result<TcpStream> {
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        if let Some(source) = self.source {
            socket.bind((source, 0).into())?;
        }
        socket.connect(self.address).await
    }
}

/// A request in flight. Dropping it cancels it.
#[derive(Debug)]
#[must_use = "dropping it cancels the request"]
pub struct Pending(JoinHandle<Result<Response, Error>>);

impl Pending {
    pub async fn response(self) -> Response {
        self.try_response().await.expect("the exchange broke off")
    }

    pub async fn try_response(mut self) -> Result<Response, Error> {
        (&mut self.0).await.expect("the request's task failed")
    }

    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// Closes the connection, as a caller that gives up does.
    pub fn cancel(self) {}
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.0.abort();
    }
}
