//! No mix of `compare_body` and Envoy's setting may hang a request or lose a byte.

use std::time::Duration;

use seawall_harness::Request;

use crate::{STORES, Shop, pay, told};

/// With pauses, so that chunks come before, during and after the wait for etcd.
fn in_chunks(mut request: Request, body: &[u8], chunks: usize) -> Request {
    for chunk in body.chunks(body.len().div_ceil(chunks)) {
        request = request.chunk(chunk.to_vec()).pause(Duration::from_millis(1));
    }
    request
}

pub async fn uploads_pass_intact(shop: &Shop, rule: &str, size: usize) {
    let body: Vec<u8> = (0..size).map(|index| (index % 251) as u8).collect();
    let (http1, http2) = (&*shop.envoy, &shop.envoy.http2());
    for (name, client) in [("http1", http1), ("http2", http2)] {
        let (whole, streamed) = (format!("{rule}/{name}/whole"), format!("{rule}/{name}/streamed"));
        let trailer = (name == "http2").then_some("1");
        let mut request = in_chunks(pay(&streamed), &body, 100);
        if let Some(value) = trailer {
            request = request.trailer("x-end", value);
        }
        for (path, request) in [(whole.clone(), pay(&whole).body(body.clone())), (streamed.clone(), request)] {
            assert_eq!(told(&client.send(request).await), (201, "upstream"), "{path}");
            let runs = shop.runs(&path);
            assert!(runs.len() == 1 && runs[0].body == body, "{path}: {} of {size} bytes", runs[0].body.len());
        }
        assert_eq!(shop.runs(&streamed)[0].trailers.get("x-end").map(|value| value.to_str().unwrap()), trailer);
    }
}

pub async fn content_is_compared(shop: &Shop, rule: &str) {
    let path = format!("{rule}/compared");
    assert_eq!(told(&shop.envoy.send(pay(&path).body("pay 10 euros")).await), (201, "upstream"));
    assert_eq!(told(&shop.retry(in_chunks(pay(&path), b"pay 10 euros", 4)).await), (201, "replayed"));
    assert_eq!(told(&shop.retry(pay(&path).body("pay 99 euros")).await), (422, "key_mismatch"));
    assert_eq!(told(&shop.retry(in_chunks(pay(&path), b"pay 10 euroz", 4)).await), (422, "key_mismatch"));
    assert_eq!(shop.runs(&path).len(), 1);

    // Past Envoy's buffer. It may close the connection before the client has read the 413.
    let path = format!("{rule}/oversized");
    let refused = shop.envoy.try_send(pay(&path).body(vec![0; 3 << 20])).await;
    assert!(refused.as_ref().map_or(true, |response| response.status == 413), "{refused:?}");
    assert_eq!(shop.envoy.wait_for_access(&path).await["status"], "413");
    assert_eq!(told(&shop.envoy.send(pay(&path).body("smaller")).await), (201, "upstream"));
    assert_eq!(shop.runs(&path).len(), 1);
}

pub async fn content_is_refused_when_unseen(shop: &Shop) {
    let paths = STORES.map(|store| format!("/{store}/content/unseen"));
    let pending = paths.clone().map(|path| shop.envoy.spawn(pay(&path).body("ten")));
    for (path, pending) in paths.iter().zip(pending) {
        assert_eq!(told(&pending.response().await), (503, "store_unavailable"));
        assert!(shop.runs(path).is_empty());
        assert_eq!(told(&shop.envoy.send(pay(path)).await), (201, "upstream"), "without a body");
    }
    shop.envoy.wait_for_log("allow_on_headers_stop_iteration").await;
}
