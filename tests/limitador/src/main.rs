//! Takes the arguments of `limitador-server` that the tests and the fleet's compose file use.
//!
//! Answers `ShouldRateLimit` as Limitador's own server does: with no statuses, and with headers only
//! if asked. It adds no lock, so racing calls can overshoot here as they do there.

mod counters;
mod messages;

use std::convert::Infallible;
use std::error::Error;
use std::future::ready;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::header::{HeaderMap, HeaderValue};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use limitador::AsyncRateLimiter;
use limitador::limit::{Context, Limit};
use prost::Message;
use tokio::net::TcpListener;

use crate::counters::RedisCounters;
use crate::messages::{Descriptor, OK, OVER_LIMIT, Pair, RateLimitRequest, RateLimitResponse};

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str =
    "usage: seawall-limitador [--rls-ip IP] [--rls-port PORT] [--rate-limit-headers KIND] LIMITS_FILE redis URL";
const METHOD: &str = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";

struct Front {
    limiter: AsyncRateLimiter,
    sends_headers: bool,
}

#[tokio::main]
async fn main() -> Fallible<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let [ref options @ .., limits, "redis", redis] = arguments[..] else { return Err(USAGE.into()) };
    let option = |name, default| options.chunks_exact(2).find(|pair| pair[0] == name).map_or(default, |pair| pair[1]);
    let address = format!("{}:{}", option("--rls-ip", "0.0.0.0"), option("--rls-port", "8081"));
    let headers = option("--rate-limit-headers", "NONE");

    let limiter = AsyncRateLimiter::new_with_storage(Box::new(RedisCounters::connect(redis).await?));
    let limits: Vec<Limit> = serde_yaml_ng::from_str(&std::fs::read_to_string(limits)?)?;
    limiter.configure_with(limits).await.map_err(|error| error.to_string())?;
    let front: &Front = Box::leak(Box::new(Front { limiter, sends_headers: headers != "NONE" }));

    let listener = TcpListener::bind(address).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let service = service_fn(|request| front.serve(request));
        tokio::spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service));
    }
}

impl Front {
    async fn serve(
        &self,
        request: Request<Incoming>,
    ) -> Fallible<Response<impl Body<Data = Bytes, Error = Infallible> + use<>>> {
        let (status, frame) = match self.decide(request).await {
            Ok(message) => ("0", [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat()),
            Err(error) => {
                eprintln!("{error}");
                ("14", Vec::new())
            }
        };
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", HeaderValue::from_static(status));
        let body = Full::new(Bytes::from(frame)).with_trailers(ready(Some(Ok(trailers))));
        Ok(Response::builder().header("content-type", "application/grpc").body(body)?)
    }

    async fn decide(&self, request: Request<Incoming>) -> Fallible<Vec<u8>> {
        if request.uri().path() != METHOD {
            return Err(format!("no method {}", request.uri()).into());
        }
        let frame = request.collect().await?.to_bytes();
        let request = RateLimitRequest::decode(frame.get(5..).ok_or("no message")?)?;

        let entries =
            |descriptor: Descriptor| descriptor.entries.into_iter().map(|pair| (pair.key, pair.value)).collect();
        let mut context = Context::default();
        context.list_binding("descriptors".into(), request.descriptors.into_iter().map(entries).collect());
        let (namespace, hits) = (request.domain.into(), request.hits_addend.max(1).into());
        let result = self.limiter.check_rate_limited_and_update(&namespace, &context, hits).await;
        let mut result = result.map_err(|error| error.to_string())?;

        let headers = if self.sends_headers { result.response_header() } else { Default::default() };
        let response = RateLimitResponse {
            overall_code: if result.limited { OVER_LIMIT } else { OK },
            response_headers_to_add: headers.into_iter().map(|(key, value)| Pair { key, value }).collect(),
        };
        Ok(response.encode_to_vec())
    }
}
