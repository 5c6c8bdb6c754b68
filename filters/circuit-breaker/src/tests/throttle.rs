#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

/// Offers 200 calls a second to an upstream that accepts `capacity` a second and answers the rest
/// with `excess`. Gives how many reached it in each second.
fn offer(proxy: &Proxy, seconds: usize, capacity: u32, excess: &Response) -> Vec<u32> {
    let second = |_| {
        let mut reached = 0;
        for _ in 0..200 {
            wait(proxy, 5);
            let call = proxy.send(get());
            if call.is_upstream() {
                reached += 1;
                call.respond(if reached <= capacity { Response::new(200) } else { excess.clone() });
            }
        }
        reached
    };
    (0..seconds).map(second).collect()
}

fn shed(reason: &str) -> Response {
    Response::new(503).header("x-seawall-reason", reason)
}

#[test]
fn it_sends_an_overloaded_upstream_twice_what_it_accepts() {
    let proxy = start(json!({"throttle": {}}));
    let reached = offer(&proxy, 20, 30, &shed("overloaded"));
    let settled = reached[10..].iter().sum::<u32>() / 10;
    assert!((52..=68).contains(&settled), "{reached:?}");
    assert_eq!(state(&proxy), "throttling");
}

#[test]
fn it_keeps_a_trickle_to_a_dead_upstream_and_recovers_from_it() {
    let proxy = start(json!({"throttle": {}, "window": "2s"}));
    let reached = offer(&proxy, 6, 0, &Response::connection_refused());
    assert!((30..=70).contains(&reached[1..].iter().sum::<u32>()), "{reached:?}");
    assert_eq!(offer(&proxy, 8, 200, &Response::new(500)).last(), Some(&200));
    assert_eq!((state(&proxy), proxy.log().len()), ("closed", 2), "{:?}", proxy.log());
}

#[test]
fn it_ignores_mild_failure_and_a_spent_retry_budget() {
    let proxy = start(json!({"throttle": {}}));
    assert_eq!(offer(&proxy, 2, 120, &Response::new(500)), [200; 2]);
    assert_eq!(offer(&proxy, 3, 0, &shed("retry_budget")), [200; 3]);
}
