//! The harness against Envoy without Seawall: what the other tests take for granted.

use seawall_harness::{Config, Gate, Reply, Request, Upstream, grpc_frame};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[tokio::test]
async fn requests_reach_the_upstream_as_written_and_are_logged() {
    let upstream = Upstream::start(Reply::status(201).body("made")).await;
    let envoy = Config::plain().use_remote_address().upstream(&upstream).start().await;

    let request = Request::post("//a/../b?c").header("x-odd", b"\xC0\xA7").body("sent");
    let response = envoy.source([127, 0, 0, 9]).send(request).await;

    assert_eq!((response.status, response.text()), (201, "made".into()));
    let received = upstream.last();
    assert_eq!((received.path.as_str(), &received.body[..]), ("//a/../b?c", &b"sent"[..]));
    assert_eq!(received.headers["x-odd"].as_bytes(), b"\xC0\xA7");
    assert_eq!(received.header("x-forwarded-for"), Some("127.0.0.9"));
    assert_eq!(envoy.wait_for_access("//a/../b?c").await["details"], "via_upstream");
    let raw = envoy.raw(b"GET / HTTP/1.1\r\nhost: a\r\nconnection: close\r\n\r\n").await;
    assert!(raw.starts_with("HTTP/1.1 201"), "{raw}");
    assert!(envoy.heap_bytes().await > 0);
}

#[tokio::test]
async fn every_worker_gets_connections() {
    let upstream = Upstream::start(Reply::ok()).await;
    let second = Config::plain().upstream(&upstream);
    let envoy = Config::plain().listener(second).start().await;

    assert_eq!(envoy.load(200, 16, |_| Request::get("/")).await.status(200), 200);
    for _ in 0..40 {
        envoy.listener(1).get("/").await;
    }

    let mut connections = envoy.stats(".worker_").await;
    connections.retain(|name, count| name.ends_with("downstream_cx_total") && *count > 0);
    assert_eq!(connections.len(), 8, "{connections:?}");
}

#[tokio::test]
async fn the_upstream_fails_in_each_way() {
    let upstream = Upstream::start(Reply::reset()).await;
    let envoy = Config::plain().upstream(&upstream).start().await;

    for client in [envoy.listener(0).clone(), envoy.http2()] {
        upstream.set(Reply::reset());
        assert_ne!(client.get("/").await.status, 200);

        upstream.set(Reply::ok().chunk("half").cut_off());
        assert!(client.try_send(Request::get("/")).await.is_err());

        upstream.set(Reply::hang());
        let pending = client.spawn(Request::get("/"));
        upstream.wait_for_in_flight(1).await;
        pending.cancel();
        upstream.wait_for_in_flight(0).await;

        upstream.set(Reply::ok());
        upstream.stop().await;
        assert_eq!(client.get("/").await.status, 503);
        upstream.restart().await;
        assert_eq!(client.get("/").await.status, 200);
    }
}

#[tokio::test]
async fn streams_flow_in_both_directions() {
    let gate = Gate::new();
    let upstream = Upstream::start(Reply::event_stream().chunk("1").wait(&gate).chunk("2")).await;
    let envoy = Config::plain().upstream(&upstream).start().await;

    let mut events = envoy.open(Request::get("/")).await;
    assert_eq!(events.chunk().await.unwrap(), "1");
    gate.release(1);
    assert_eq!(events.finish().await.text(), "2");

    upstream.set(Reply::echo().trailer("grpc-status", "5"));
    let mut call = envoy.open(Request::grpc("/a.B/C", "x").wait(&gate).chunk(grpc_frame("y"))).await;
    assert_eq!(call.chunk().await.unwrap(), grpc_frame("x"));
    gate.open();
    let rest = call.finish().await;
    assert_eq!((rest.grpc_status(), rest.body), (Some(5), grpc_frame("y")));

    upstream.set(Reply::grpc_trailers_only(14));
    assert_eq!(envoy.send(Request::grpc("/a.B/C", "x")).await.grpc_status(), Some(14));

    upstream.set(Reply::websocket());
    let mut socket = envoy.websocket("/").await;
    socket.write_u8(7).await.unwrap();
    assert_eq!(socket.read_u8().await.unwrap(), 7);
}

#[tokio::test]
async fn a_refused_configuration_gives_the_log() {
    let refused = Config::plain().connection_manager("no_such_field: 1").try_start().await;
    assert!(refused.unwrap_err().contains("no_such_field"));
}
