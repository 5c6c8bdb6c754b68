//! Messages of every shape and size arrive as they were sent.

use seawall_harness::{Reply, Request};

use crate::rig::Rig;

pub async fn check(rig: &Rig) {
    every_status_finishes_with_and_without_body_and_trailers(rig).await;
    request_trailers_arrive(rig).await;
    large_bodies_pass_intact(rig).await;
}

async fn every_status_finishes_with_and_without_body_and_trailers(Rig { envoy, upstream }: &Rig) {
    let mut case = 0;
    for (client, is_http2) in [(envoy.listener(0).clone(), false), (envoy.http2(), true)] {
        for method in ["GET", "HEAD", "POST"] {
            for status in [200, 204, 304, 400, 500] {
                for (body, trailers) in [("", false), ("", true), ("text", false), ("text", true)] {
                    let may_have_body = method != "HEAD" && ![204, 304].contains(&status);
                    if !may_have_body && !body.is_empty() && is_http2 {
                        // HTTP/2 calls that malformed. On HTTP/1.1 the upstream drops the body.
                        continue;
                    }
                    let reply = Reply::status(status).body(body);
                    upstream.set(if trailers { reply.trailer("x-sum", "1") } else { reply });
                    // A new path each time, so that no stored copy answers for a 500.
                    case += 1;
                    let response = client.send(Request::new(method, &format!("/{case}"))).await;

                    let what = format!("{method} {status} {body:?} {trailers}: {response:?}");
                    assert_eq!((response.status, response.reason()), (status, None), "{what}");
                    assert_eq!(response.text(), if may_have_body { body } else { "" }, "{what}");
                    assert_eq!(response.trailer("x-sum").is_some(), trailers && is_http2, "{what}");
                }
            }
        }
    }
}

async fn request_trailers_arrive(Rig { envoy, upstream }: &Rig) {
    upstream.set(Reply::ok());
    let request = Request::post("/").chunk("text").trailer("x-sum", "1");
    assert_eq!(envoy.http2().send(request).await.status, 200);
    assert_eq!(upstream.last().trailers["x-sum"], "1");
}

/// Several times Envoy's buffer limit of 1 MiB.
async fn large_bodies_pass_intact(Rig { envoy, upstream }: &Rig) {
    let large: Vec<u8> = (0..6u32 << 20).map(|n| (n % 251) as u8).collect();
    for client in [envoy.listener(0).clone(), envoy.http2()] {
        // With a length, and streamed without one.
        for reply in [Reply::ok().body(large.clone()), Reply::ok().chunk(large.clone())] {
            upstream.set(reply);
            let download = client.get("/large").await;
            assert!(download.status == 200 && download.body == large, "{download:?}");
        }
        upstream.set(Reply::ok());
        let post = || Request::post("/large");
        for request in [post().body(large.clone()), post().chunk(large.clone())] {
            assert_eq!(client.send(request).await.status, 200);
            assert!(upstream.last().body == large, "the upload was changed");
        }
    }
}
