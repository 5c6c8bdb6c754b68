use seawall_sim::Response;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn rule() -> Value {
    json!({ "timeout": "5s", "adaptive": { "floor": "50ms" } })
}

/// Sends 40 requests at once to an upstream that needs `latency`. Says how many were served.
fn wave(proxy: &Proxy, request: &Request, latency: u64, status: u16) -> usize {
    let mut calls: Vec<_> = (0..40).map(|_| proxy.send(request.clone())).collect();
    calls.sort_by_key(told);
    let began = proxy.now();
    for call in &calls {
        proxy.advance(began + ms(told(call).min(latency)) - proxy.now());
        call.respond(if told(call) > latency { Response::new(status) } else { Response::timeout() });
    }
    proxy.advance(began + ms(300) - proxy.now());
    calls.iter().filter(|call| call.response().unwrap().status() == status).count()
}

fn waves(proxy: &Proxy, count: usize, latency: u64) -> usize {
    (0..count).map(|_| wave(proxy, &Request::get("/"), latency, 200)).sum()
}

fn current(proxy: &Proxy) -> u64 {
    told(&proxy.send(Request::get("/")))
}

#[test]
fn it_starts_at_the_timeout_and_settles_at_a_multiple_of_the_p99() {
    let proxy = start(rule());
    waves(&proxy, 2, 30);
    assert_eq!(current(&proxy), 5000, "80 samples are too few");
    waves(&proxy, 3, 30);
    assert_eq!((current(&proxy), proxy.metric("deadline.api.timeout_ms")), (96, 96));
    proxy.reload(document(rule())).unwrap();
    assert_eq!(current(&proxy), 96);
    proxy.advance(Duration::from_secs(61));
    assert_eq!(current(&proxy), 5000, "old samples are forgotten");
}

#[test]
fn it_stays_between_the_floor_and_the_timeout() {
    for (latency, expected) in [(1, 50), (4000, 5000)] {
        let proxy = start(rule());
        waves(&proxy, 5, latency);
        assert_eq!(current(&proxy), expected);
    }
}

#[test]
fn the_reserve_does_not_eat_the_upstreams_time() {
    let proxy = start(json!({ "timeout": "500ms", "reserve": "100ms", "adaptive": { "multiplier": "2.0" } }));
    waves(&proxy, 5, 30);
    assert_eq!(current(&proxy), 64);
}

#[test]
fn it_climbs_out_when_every_request_times_out() {
    let proxy = start(rule());
    waves(&proxy, 20, 30);
    assert_eq!(waves(&proxy, 1, 600), 0);
    waves(&proxy, 3, 600);
    assert_eq!(waves(&proxy, 2, 600), 80);
}

#[test]
fn quick_errors_and_impatient_callers_teach_it_nothing() {
    let proxy = start(rule());
    for _ in 0..5 {
        wave(&proxy, &Request::get("/"), 1, 503);
        wave(&proxy, &Request::get("/"), 1, 404);
        wave(&proxy, &asking(2), 30, 200);
    }
    assert_eq!(current(&proxy), 5000);
}
