//! Long-lived streams flow piece by piece, and hold no slot or probe while they last.

use seawall_harness::{Gate, Reply, Request, eventually, grpc_frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::rig::{Rig, SLOTS};

pub async fn check(rig: &Rig) {
    server_sent_events(rig).await;
    websockets(rig).await;
    grpc_streams(rig).await;
    a_stream_that_is_the_probe_closes_the_breaker(rig).await;
}

async fn server_sent_events(rig: &Rig) {
    let gate = Gate::new();
    rig.upstream.set(Reply::event_stream().chunk("data: 1\n\n").wait(&gate).chunk("data: 2\n\n"));
    let mut streams = Vec::new();
    for _ in 0..=SLOTS {
        let mut events = rig.envoy.open(Request::get("/events")).await;
        assert_eq!(events.chunk().await.unwrap(), "data: 1\n\n");
        streams.push(events);
    }
    rig.assert_no_slot_is_held().await;
    gate.open();
    for events in streams {
        assert_eq!(events.finish().await.text(), "data: 2\n\n");
    }
}

async fn websockets(rig: &Rig) {
    rig.upstream.set(Reply::websocket());
    let mut sockets = Vec::new();
    for _ in 0..=SLOTS {
        sockets.push(rig.envoy.websocket("/socket").await);
    }
    rig.assert_no_slot_is_held().await;
    for socket in &mut sockets {
        for word in [1, 0xC0A7] {
            socket.write_u16(word).await.unwrap();
            assert_eq!(socket.read_u16().await.unwrap(), word);
        }
    }
}

async fn grpc_streams(rig: &Rig) {
    let gate = Gate::new();
    let echo = Reply::echo().header("content-type", "application/grpc");
    rig.upstream.set(echo.trailer("grpc-status", "0"));
    let mut calls = Vec::new();
    for _ in 0..=SLOTS {
        let request = Request::grpc("/chat.Room/Talk", "1").wait(&gate).chunk(grpc_frame("2"));
        let mut call = rig.envoy.open(request).await;
        assert_eq!(call.chunk().await.unwrap(), grpc_frame("1"));
        calls.push(call);
    }
    rig.assert_no_slot_is_held().await;
    gate.open();
    for call in calls {
        let rest = call.finish().await;
        assert_eq!((rest.grpc_status(), rest.body), (Some(0), grpc_frame("2")));
    }
}

async fn a_stream_that_is_the_probe_closes_the_breaker(Rig { envoy, upstream }: &Rig) {
    let call = || Request::post("/fragile");
    upstream.set(Reply::status(500));
    let refused = async || envoy.send(call()).await.reason() == Some("circuit_open");
    eventually("the breaker opens", refused).await;

    upstream.set(Reply::event_stream().chunk("data: 1\n\n").wait(&Gate::new()));
    let mut probe = None;
    eventually("a stream is let through", async || probe.insert(envoy.open(call()).await).status == 200).await;

    upstream.set(Reply::ok());
    eventually("others pass beside it", async || envoy.send(call()).await.status == 200).await;
}
