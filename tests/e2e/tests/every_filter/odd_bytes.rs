//! Bytes that are not UTF-8, in every header that a filter reads.

use seawall_harness::{Reply, Request};

use crate::rig::Rig;

const ODD: &[u8] = b"\xC0\xA7";

const REQUEST_HEADERS: [&str; 17] = [
    "accept-encoding",
    "authorization",
    "baggage",
    "cache-control",
    "content-type",
    "cookie",
    "grpc-previous-rpc-attempts",
    "grpc-timeout",
    "idempotency-key",
    "origin",
    "range",
    "user-agent",
    "x-forwarded-for",
    "x-lane",
    "x-request-start",
    "x-request-timeout-ms",
    "x-user-id",
];

const RESPONSE_HEADERS: [&str; 12] = [
    "age",
    "cache-control",
    "content-encoding",
    "content-type",
    "date",
    "endpoint-load-metrics",
    "expires",
    "grpc-status",
    "retry-after",
    "set-cookie",
    "vary",
    "x-seawall-reason",
];

pub async fn check(rig: &Rig) {
    in_request_headers(rig).await;
    in_the_request_line(rig).await;
    in_response_headers(rig).await;
}

async fn in_request_headers(Rig { envoy, upstream }: &Rig) {
    upstream.set(Reply::ok().body("fine"));
    for name in REQUEST_HEADERS {
        for value in [ODD, &[b"id=", ODD].concat()] {
            let response = envoy.send(Request::get("/").header(name, value)).await;
            assert_eq!((response.status, response.reason()), (200, None), "{name}");
        }
    }
    assert_eq!(upstream.last().headers["x-user-id"].as_bytes(), b"id=\xC0\xA7");
}

async fn in_the_request_line(Rig { envoy, upstream }: &Rig) {
    upstream.set(Reply::ok().body("fine"));
    for path in ["/%C0%A7", "/?beta=%C0%A7&%", "/%", "/%2e%2e/%2F/../../..//"] {
        assert_eq!(envoy.get(path).await.status, 200, "{path}");
        assert_eq!(upstream.last().path, path);
    }
    // Envoy's codec or the upstream's may refuse these, but something must answer.
    for request in [&b"GET /\xC0\xA7 HTTP/1.1\r\nhost: a"[..], b"GET / HTTP/1.1\r\nhost: \xC0\xA7"] {
        let response = envoy.raw(&[request, b"\r\nconnection: close\r\n\r\n"].concat()).await;
        assert!(["200", "400"].contains(&&response[9..12]), "{response}");
    }
}

async fn in_response_headers(Rig { envoy, upstream }: &Rig) {
    for name in RESPONSE_HEADERS {
        let path = format!("/odd/{name}");
        upstream.set(Reply::ok().header(name, ODD).body("fine").trailer("grpc-status", ODD));
        let response = envoy.http2().get(&path).await;
        assert_eq!((response.status, response.text()), (200, "fine".into()), "{name}");
        assert_eq!(response.headers[name].as_bytes(), ODD);

        // Whatever was stored of it is now read back.
        upstream.set(Reply::status(500));
        assert!([200, 500].contains(&envoy.get(&path).await.status), "{name}");
    }
}
