#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn rule(limit: u32) -> Value {
    json!({ "algorithm": "concurrency", "key": "header.x-user", "limit": limit })
}

#[test]
fn a_slot_comes_back_however_the_request_ends() {
    let proxy = start(rule(1));
    let endings: [fn(&Call); 4] = [
        |call| call.respond(Response::new(204)),
        |call| call.respond(Response::timeout()),
        Call::cancel,
        |call| (call.respond_headers(Response::new(200)), call.cut_off()).1,
    ];
    for end in endings {
        let busy = proxy.send(user("ada"));
        assert!(busy.is_upstream());
        assert_eq!(["ada", "bob"].map(|id| passes(&proxy, 2, &user(id))), [0, 2]);
        end(&busy);
    }
    assert_eq!(passes(&proxy, 2, &user("ada")), 2);
}

#[test]
fn a_long_download_keeps_its_slot_across_a_reload() {
    let proxy = start(rule(1));
    let download = proxy.send(user("ada"));
    download.respond_headers(Response::new(200));
    proxy.reload(document(rule(1))).unwrap();
    for _ in 0..60 {
        proxy.advance(ms(7000));
        assert_eq!(passes(&proxy, 1, &user("ada")), 0);
    }
    download.end(None);
    assert_eq!(upstream(&[proxy.send(user("ada")), proxy.send(user("ada"))]), 1);
}

#[test]
fn streams_give_up_their_slots_once_open() {
    let proxy = start(rule(1));
    let typed = |kind| Response::new(200).header("content-type", kind);
    for head in [Response::new(101), typed("text/event-stream"), typed("application/grpc")] {
        let stream = proxy.send(user("ada"));
        stream.respond_headers(head);
        let next = proxy.send(user("ada"));
        assert!(next.is_upstream());
        stream.cancel();
        assert_eq!(passes(&proxy, 1, &user("ada")), 0, "the slot was given back twice");
        next.cancel();
    }
}

#[test]
fn a_dead_worker_loses_its_slots_within_a_minute_even_on_a_busy_key() {
    let proxy = start(rule(2));
    let _lost = proxy.send_to(0, user("ada"));
    proxy.kill(0, document(rule(2))).unwrap();
    for _ in 0..60 {
        assert_eq!(passes(&proxy, 1, &user("ada")), 1);
        proxy.advance(ms(1000));
    }
    assert_eq!(upstream(&proxy.send_together((0..3).map(|_| user("ada")))), 2);
}
