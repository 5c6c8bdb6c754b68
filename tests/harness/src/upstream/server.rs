//! Accepts connections and carries out replies.

use std::net::SocketAddr;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};

use super::{Received, Shared};
use crate::message::{Body, ReplyKind};
use crate::{Error, Reply};

/// Serves until it is stopped or dropped.
pub(super) struct Server {
    alive: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Server {
    pub fn start(address: SocketAddr, state: Shared) -> Self {
        let listener = listen(address).expect("listening on a reserved port");
        let (alive, mut dropped) = oneshot::channel();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                tokio::select! {
                    accepted = listener.accept() => {
                        let (stream, _) = accepted.expect("accepting a connection");
                        connections.spawn(serve(stream, state.clone()));
                    }
                    Some(_) = connections.join_next() => {}
                    _ = &mut dropped => break,
                }
            }
            drop(listener);
            connections.shutdown().await;
        });
        Self { alive, task }
    }

    pub async fn stop(self) {
        drop(self.alive);
        self.task.await.expect("the upstream failed");
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(4096)
}

async fn serve(stream: TcpStream, state: Shared) -> Result<(), Error> {
    stream.set_nodelay(true)?;
    let service = service_fn(move |request| answer(request, state.clone()));
    let mut builder = auto::Builder::new(TokioExecutor::new());
    // Tests cancel requests by the hundred, and queue more than hyper's default allows.
    builder.http2().max_concurrent_streams(None).max_pending_accept_reset_streams(100_000);
    builder.serve_connection_with_upgrades(TokioIo::new(stream), service).await
}

async fn answer(mut request: hyper::Request<Incoming>, state: Shared) -> Result<hyper::Response<Body>, Error> {
    let (received, in_flight) = record(&request, &state);
    let handler = state.lock().handler.clone();
    let Reply { head, headers, script } = handler(&received).await;

    let mut echoed = None;
    match head.kind {
        ReplyKind::Echo => echoed = Some(request.into_body()),
        ReplyKind::WebSocket => drop(tokio::spawn(echo_bytes(hyper::upgrade::on(&mut request)))),
        ReplyKind::Scripted | ReplyKind::Reset => {
            let body = request.into_body().collect().await?;
            if let Some(all) = &mut state.lock().received {
                all[received.index].trailers = body.trailers().cloned().unwrap_or_default();
                all[received.index].body = body.to_bytes();
            }
        }
    }
    if let Some(gate) = head.gate {
        gate.pass().await;
    }
    if !head.delay.is_zero() {
        tokio::time::sleep(head.delay).await;
    }
    if head.kind == ReplyKind::Reset {
        return Err("the reply is a reset".into());
    }
    let mut response = hyper::Response::builder().status(head.status).body(script.play(echoed, in_flight))?;
    *response.headers_mut() = headers;
    Ok(response)
}

fn record(request: &hyper::Request<Incoming>, shared: &Shared) -> (Received, InFlight) {
    // Hyper's header values borrow its read buffer, which keeping them would pin.
    let own = |value: &hyper::header::HeaderValue| value.as_bytes().try_into().expect("a header value");
    let headers = request.headers().iter().map(|(name, value)| (name.clone(), own(value))).collect();
    let mut state = shared.lock();
    let received = Received {
        index: state.count,
        method: request.method().to_string(),
        path: request.uri().path_and_query().map(ToString::to_string).unwrap_or_default(),
        headers,
        body: Bytes::new(),
        trailers: HeaderMap::new(),
    };
    state.received.iter_mut().for_each(|all| all.push(received.clone()));
    state.count += 1;
    state.in_flight += 1;
    state.peak = state.peak.max(state.in_flight);
    (received, InFlight(shared.clone()))
}

struct InFlight(Shared);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.lock().in_flight -= 1;
    }
}

async fn echo_bytes(upgrade: OnUpgrade) -> Result<(), Error> {
    let (mut reader, mut writer) = tokio::io::split(TokioIo::new(upgrade.await?));
    tokio::io::copy(&mut reader, &mut writer).await?;
    Ok(())
}
