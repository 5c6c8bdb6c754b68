//! One client connection, and a response read piece by piece.

use std::sync::Arc;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::header::{HOST, HeaderValue};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::message::Body;
use crate::response::text_of;
use crate::wait::patiently;
use crate::{Error, Request, Response};

#[derive(Debug)]
enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

/// An open connection, and so one Envoy worker. Dropping it closes it.
#[derive(Debug)]
pub struct Connection {
    sender: Sender,
    driver: Arc<JoinSet<hyper::Result<()>>>,
}

impl Connection {
    pub(crate) async fn handshake(stream: TcpStream, use_http2: bool) -> Result<Self, Error> {
        let io = TokioIo::new(stream);
        let mut driver = JoinSet::new();
        let sender = if use_http2 {
            let (sender, connection) = http2::handshake(TokioExecutor::new(), io).await?;
            driver.spawn(connection);
            Sender::Http2(sender)
        } else {
            let (sender, connection) = http1::handshake(io).await?;
            driver.spawn(connection.with_upgrades());
            Sender::Http1(sender)
        };
        Ok(Self { sender, driver: Arc::new(driver) })
    }

    /// Whether it can take another request, once any earlier one has finished.
    pub async fn is_usable(&mut self) -> bool {
        match &mut self.sender {
            Sender::Http1(sender) => sender.ready().await.is_ok(),
            Sender::Http2(sender) => sender.ready().await.is_ok(),
        }
    }

    pub async fn send(&mut self, request: Request) -> Response {
        self.try_send(request).await.expect("the exchange broke off")
    }

    pub async fn try_send(&mut self, request: Request) -> Result<Response, Error> {
        self.try_open(request).await?.try_finish().await
    }

    pub(crate) async fn try_open(&mut self, request: Request) -> Result<Streaming, Error> {
        let (head, body) = self.exchange(request).await?.into_parts();
        Ok(Streaming {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
            trailers: HeaderMap::new(),
            _driver: self.driver.clone(),
        })
    }

    pub(crate) async fn exchange(&mut self, request: Request) -> Result<hyper::Response<Incoming>, Error> {
        let Request { head, mut headers, script } = request;
        let host = headers.remove(HOST).unwrap_or(HeaderValue::from_static("example.test"));
        let uri = hyper::Uri::builder().path_and_query(head.path.as_str());
        let uri = match self.sender {
            Sender::Http1(_) => {
                headers.insert(HOST, host);
                uri
            }
            Sender::Http2(_) => uri.scheme("http").authority(host.as_bytes()),
        };
        let request = hyper::Request::builder().method(head.method.as_str()).uri(uri.build()?);
        let mut request = request.body(script.play(None, ()))?;
        *request.headers_mut() = headers;

        let response = async {
            if !self.is_usable().await {
                return Err("the connection has closed".into());
            }
            Ok(match &mut self.sender {
                Sender::Http1(sender) => sender.send_request(request).await?,
                Sender::Http2(sender) => sender.send_request(request).await?,
            })
        };
        patiently(&format!("a response to {}", head.path), response).await
    }
}

/// A response whose headers have come. Dropping it cancels the request.
#[derive(Debug)]
pub struct Streaming {
    pub status: u16,
    pub headers: HeaderMap,
    body: Incoming,
    trailers: HeaderMap,
    _driver: Arc<JoinSet<hyper::Result<()>>>,
}

impl Streaming {
    pub fn header(&self, name: &str) -> Option<&str> {
        text_of(&self.headers, name)
    }

    /// The next piece of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Option<Bytes> {
        self.try_chunk().await.expect("the body broke off")
    }

    pub async fn try_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        while let Some(frame) = patiently("more of the body", self.body.frame()).await {
            match frame?.into_data() {
                Ok(chunk) if chunk.is_empty() => {}
                Ok(chunk) => return Ok(Some(chunk)),
                Err(frame) => self.trailers = frame.into_trailers().unwrap_or_default(),
            }
        }
        Ok(None)
    }

    /// Reads to the end. The body is what [`Streaming::chunk`] has not yet given.
    pub async fn finish(self) -> Response {
        self.try_finish().await.expect("the body broke off")
    }

    pub async fn try_finish(mut self) -> Result<Response, Error> {
        let mut body = Vec::new();
        while let Some(chunk) = self.try_chunk().await? {
            body.extend_from_slice(&chunk);
        }
        let Self { status, headers, trailers, .. } = self;
        Ok(Response { status, headers, body: body.into(), trailers })
    }
}
