//! The kinds of caller. Each says what it got, and panics if that could never be right.

use std::time::Duration;

use fastrand::Rng;
use seawall_harness::{Client, Error, Request, Response, grpc_frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use crate::rules::FALLBACK;
use crate::service::{EVENTS, page};

/// Headers that some filter parses.
const PARSED_HEADERS: [&str; 14] = [
    "accept-encoding",
    "authorization",
    "baggage",
    "cache-control",
    "cookie",
    "grpc-previous-rpc-attempts",
    "grpc-timeout",
    "idempotency-key",
    "if-none-match",
    "x-envoy-attempt-count",
    "x-lane",
    "x-request-start",
    "x-request-timeout-ms",
    "x-seawall-priority",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Http1,
    Http2,
    Grpc,
    Upload,
    WebSocket,
    EventStream,
    OddBytes,
    Impatient,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Http1,
        Self::Http2,
        Self::Grpc,
        Self::Upload,
        Self::WebSocket,
        Self::EventStream,
        Self::OddBytes,
        Self::Impatient,
    ];

    /// An outcome that shows that this kind did what it is for.
    pub fn hope(self) -> &'static str {
        match self {
            Self::Impatient => "left",
            Self::WebSocket => "101",
            _ => "200",
        }
    }

    pub async fn call(self, client: Client, mut random: Rng) -> Vec<String> {
        let random = &mut random;
        match self {
            Self::Http1 => browse(&client, random, false).await,
            Self::Http2 => browse(&client.http2(), random, false).await,
            Self::OddBytes => browse(&either_protocol(client, random), random, true).await,
            Self::Grpc => vec![grpc(&client, random).await],
            Self::Upload => vec![upload(&either_protocol(client, random), random).await],
            Self::WebSocket => vec![websocket(&client, random).await],
            Self::EventStream => vec![event_stream(&either_protocol(client, random)).await],
            Self::Impatient => {
                let patience = Duration::from_millis(random.u64(..60));
                let client = either_protocol(client, random);
                let call = async {
                    match random.u8(..5) {
                        0 => vec![grpc(&client, random).await],
                        1 => vec![upload(&client, random).await],
                        2 => vec![event_stream(&client).await],
                        _ => browse(&client, random, false).await,
                    }
                };
                timeout(patience, call).await.unwrap_or_else(|_| vec!["left".into()])
            }
        }
    }
}

fn either_protocol(client: Client, random: &mut Rng) -> Client {
    if random.bool() { client.http2() } else { client }
}

/// Pieces of the syntax that the filters parse, and of bytes that are not text.
pub fn odd_bytes(random: &mut Rng) -> Vec<u8> {
    let pieces: [&[u8]; 16] = [
        b"\xC0\xA7",
        b"\xFF",
        b"=",
        b",",
        b";",
        b"\"",
        b"%",
        b"-1",
        b"0",
        b"99999999999999999999",
        b"t=",
        b"H",
        b"max-age=",
        b"x-lane=",
        b"staff=",
        b"TEXT cpu_utilization=",
    ];
    (0..random.usize(1..6)).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect()
}

/// Half are among a few that recur, and half have never been seen.
fn key(random: &mut Rng) -> String {
    if random.bool() { random.u64(..10) } else { random.u64(..) }.to_string()
}

fn outcome(result: &Result<Response, Error>) -> String {
    let Ok(response) = result else { return "broke off".into() };
    match (response.reason(), response.grpc_status()) {
        (Some(reason), _) => reason.into(),
        (None, Some(status @ 1..)) => format!("gRPC status {status}"),
        (None, _) => response.status.to_string(),
    }
}

/// A few pages on one connection.
async fn browse(client: &Client, random: &mut Rng, is_odd: bool) -> Vec<String> {
    let mut connection = client.connect().await;
    let user = if is_odd { odd_bytes(random) } else { key(random).into() };
    let mut outcomes = Vec::new();
    for _ in 0..random.usize(1..5) {
        let (area, item) = (if random.bool() { "catalog" } else { "work" }, key(random));
        let path = format!("/{area}/{}?q={item}", if is_odd { "%C0%A7/.//%2e%2F%" } else { "item" });
        let method = ["HEAD", "POST", "POST", "POST"].get(random.usize(..20)).unwrap_or(&"GET");
        let mut request = Request::new(method, &path).header("x-user-id", &user).header("idempotency-key", &item);
        for _ in (0..4).filter(|_| is_odd) {
            request = request.header(PARSED_HEADERS[random.usize(..PARSED_HEADERS.len())], odd_bytes(random));
        }
        let result = connection.try_send(request).await;
        outcomes.push(outcome(&result));
        let Ok(response) = result else { break };
        if response.status == 200 && *method != "HEAD" {
            let expected = if response.reason() == Some("fallback") { FALLBACK.into() } else { page(&path, &user) };
            assert!(response.body == expected, "the wrong body for {path}: {response:?}");
        }
        if !connection.is_usable().await {
            break;
        }
    }
    outcomes
}

async fn grpc(client: &Client, random: &mut Rng) -> String {
    let (mut request, messages) = (Request::grpc("/rpc/Echo", "hello"), random.usize(1..4));
    for _ in 1..messages {
        request = request.pause(Duration::from_millis(20)).chunk(grpc_frame("hello"));
    }
    let budget = format!("{}m", [1, 30, 5_000, 5_000][random.usize(..4)]);
    let result = client.try_send(request.header("x-user-id", key(random)).header("grpc-timeout", budget)).await;
    if let Some(response) = result.as_ref().ok().filter(|response| response.grpc_status() == Some(0)) {
        assert!(response.body == grpc_frame("hello").repeat(messages), "the wrong messages: {response:?}");
    }
    outcome(&result)
}

async fn upload(client: &Client, random: &mut Rng) -> String {
    // Now and then, more than Envoy will buffer.
    let size = if random.u8(..50) == 0 { 1_500_000 } else { random.usize(1..20_000) };
    let half = vec![random.u8(..); size / 2 + 1];
    let request = Request::post("/upload").header("x-user-id", key(random));
    let result =
        client.try_send(request.chunk(half.clone()).pause(Duration::from_millis(20)).chunk(half.clone())).await;
    if let Some(response) = result.as_ref().ok().filter(|response| response.status == 200) {
        assert!(response.body == half.repeat(2), "an upload was changed: {response:?}");
    }
    outcome(&result)
}

async fn websocket(client: &Client, random: &mut Rng) -> String {
    let mut socket = client.websocket("/streams/socket").await;
    for _ in 0..random.usize(..5) {
        let (message, mut echo) = (random.u64(..).to_le_bytes(), [0; 8]);
        socket.write_all(&message).await.expect("writing to a WebSocket");
        socket.read_exact(&mut echo).await.expect("reading from a WebSocket");
        assert_eq!(echo, message, "a WebSocket's bytes were changed");
        sleep(Duration::from_secs(1)).await;
    }
    "101".into()
}

async fn event_stream(client: &Client) -> String {
    let response = client.get("/streams/events").await;
    assert_eq!(response.text().matches("data: news").count(), EVENTS, "an event stream was cut short: {response:?}");
    response.status.to_string()
}
