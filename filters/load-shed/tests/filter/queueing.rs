#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn a_short_burst_is_served_in_order_with_no_drops() {
    let proxy = start(json!({"concurrency": 1}));
    let calls = send_all(&proxy, ["/"; 9]);

    assert_eq!(order_of_service(&calls), (0..9).collect::<Vec<_>>());
    assert_eq!((metric(&proxy, "requests.outcome.admitted"), metric(&proxy, "queued")), (9, 8));
}

#[test]
fn a_request_that_waits_too_long_is_dropped_and_never_sent() {
    let proxy = start(json!({"concurrency": 1, "max_queue_age": "1s"}));
    let [first, second] = send_all(&proxy, ["/"; 2]);

    proxy.advance(ms(999));
    assert!(second.is_held());
    proxy.advance(ms(2));
    first.respond(ok());

    let refusal = second.response().unwrap();
    assert_eq!(
        (refusal.status(), refusal.reason(), refusal.text("retry-after")),
        (503, Some("queue_timeout"), Some("1"))
    );
    assert_eq!(second.left_at(), None);
}

#[test]
fn a_standing_queue_serves_the_newest_first_and_waits_less_until_it_passes() {
    let proxy = start(json!({"concurrency": 1}));
    let [busy, dropped] = send_all(&proxy, ["/"; 2]);
    proxy.advance(ms(101));
    assert!(dropped.is_done());

    let [impatient] = send_all(&proxy, ["/"]);
    proxy.advance(ms(26));
    assert_eq!(reason(&impatient).as_deref(), Some("queue_timeout"));

    let calls = send_all(&proxy, ["/"; 6]);
    busy.respond(ok());
    assert_eq!(order_of_service(&calls), [5, 4, 3, 2, 1, 0]);

    proxy.advance(ms(100));
    assert_eq!(order_of_service(&send_all(&proxy, ["/"; 4])), [0, 1, 2, 3]);
}

#[test]
fn a_full_queue_drops_its_oldest_least_important_request_on_any_worker() {
    let proxy = start(json!({"concurrency": 1, "max_queue": 3}));
    let calls = send_all(&proxy, ["/", "/", "/low", "/", "/high", "/", "/low"]);

    let evicted: Vec<_> =
        (0..calls.len()).filter(|&place| reason(&calls[place]).as_deref() == Some("overloaded")).collect();
    assert_eq!(evicted, [1, 2, 6]);
    // Having dropped a request, the queue serves the newest first.
    assert_eq!(order_of_service(&calls), [0, 4, 5, 3]);
    assert_eq!((metric(&proxy, "shed.priority.low"), metric(&proxy, "shed.priority.normal")), (2, 1));
}

#[test]
fn without_a_queue_the_excess_is_refused_at_once() {
    let proxy = start(json!({"concurrency": 1, "max_queue": 0, "reply": {"status": 429, "body": "later"}}));
    let [_busy, excess] = send_all(&proxy, ["/"; 2]);

    let refusal = excess.response().unwrap();
    assert_eq!((refusal.status(), refusal.reason(), &refusal.body[..]), (429, Some("overloaded"), &b"later"[..]));
}

fn stamped(stamp: &str) -> Request {
    Request::get("/").header("x-request-start", stamp)
}

/// The wall clock reads 1700000002.
fn reading_stamps() -> Proxy {
    let proxy = start(json!({"concurrency": 1, "max_queue_age": "1s", "queued_since": "header.x-request-start"}));
    proxy.advance(ms(2_000));
    proxy
}

#[test]
fn an_old_stamp_is_dropped_and_any_other_passes() {
    let proxy = reading_stamps();
    for old in ["t=1700000000.000", "1700000000000", "t=1700000000000000", "t=1700000000"] {
        assert_eq!(proxy.call(stamped(old), ok()).reason(), Some("queue_timeout"), "{old}");
    }
    for other in ["t=1700000001.500", "t=1700000001", "t=1800000000.000", "garbage"] {
        assert_eq!(proxy.call(stamped(other), ok()).status(), 200, "{other}");
    }
    assert_eq!(proxy.call(Request::get("/"), ok()).status(), 200);
    assert_eq!(metric(&proxy, "bad_stamps"), 1);
}

#[test]
fn a_stamp_can_shorten_the_wait_but_not_lengthen_it() {
    let proxy = reading_stamps();
    let [_busy, aged, future] = ["", "t=1700000001.300", "t=1800000000.000"].map(|stamp| proxy.send(stamped(stamp)));

    proxy.advance(ms(299));
    assert!(aged.is_held());
    proxy.advance(ms(2));
    assert!(aged.is_done() && future.is_held());
    proxy.advance(ms(700));
    assert!(future.is_done());
}

#[test]
fn a_false_stamp_hurts_only_its_own_request() {
    let proxy = reading_stamps();
    let [busy, first] = send_all(&proxy, ["/"; 2]);
    let timed_out = proxy.send(stamped("t=1700000001.010"));
    proxy.advance(ms(20));
    assert!(timed_out.is_done());

    // The queue has not turned to serving the newest, nor does an old stamp go to its front.
    let calls =
        [busy, first, proxy.send(stamped("t=1700000001.900")), send_all(&proxy, ["/"]).into_iter().next().unwrap()];
    proxy.advance(ms(500));
    assert_eq!(order_of_service(&calls), [0, 1, 2, 3]);
}
