#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn too_many(retry_after: &str) -> Response {
    Response::new(429).header("retry-after", retry_after)
}

#[test]
fn the_upstream_is_left_alone_for_as_long_as_it_asks() {
    let dated = too_many("Sun, 06 Nov 1994 08:49:57 GMT").header("date", "Sun, 06 Nov 1994 08:49:37 GMT");
    let grpc = Response::new(200).header("content-type", "application/grpc").header("grpc-status", "8");
    let cases = [
        (too_many("7"), 7_000),
        (too_many("1.5"), 1_500),
        (dated, 20_000),
        (too_many("Tue, 14 Nov 2023 22:13:29 GMT"), 9_000),
        (too_many("86400"), 60_000),
        (grpc.header("grpc-retry-pushback-ms", "250"), 250),
    ];
    for (answer, pause) in cases {
        let proxy = start(json!({ "key": "header.x-user", "obey_retry_after": "1m" }));
        proxy.call(user("ada"), answer);
        proxy.advance(ms(pause - 1));
        assert_eq!(["ada", "bob"].map(|id| passes(&proxy, 4, &user(id))), [0, 4], "{pause}");
        proxy.advance(ms(1));
        assert_eq!(passes(&proxy, 4, &user("ada")), 4, "{pause}");
        assert_eq!(proxy.metric("rate_limit.api.hold_offs"), 1);
    }
}

#[test]
fn other_answers_cause_no_pause() {
    let proxy = start(json!({ "obey_retry_after": "1m" }));
    for answer in [Response::new(429), too_many("soon"), too_many("-5"), Response::new(200).header("retry-after", "9")]
    {
        proxy.call(anyone(), answer);
        assert_eq!(passes(&proxy, 1, &anyone()), 1);
    }
}

#[test]
fn a_late_shorter_answer_does_not_end_a_pause() {
    let proxy = start(json!({ "obey_retry_after": "1m" }));
    let calls = [proxy.send(anyone()), proxy.send(anyone())];
    calls[0].respond(too_many("30"));
    calls[1].respond(too_many("1"));
    proxy.advance(ms(5000));
    assert_eq!(call(&proxy, anyone()).text("retry-after"), Some("25"));
}

#[test]
fn queued_requests_sit_out_a_pause_and_are_paced_after_it() {
    let rule =
        json!({ "algorithm": "leaky_bucket", "limit": 1, "per": "1s", "max_wait": "20s", "obey_retry_after": "1m" });
    let proxy = start(rule);
    let calls: Vec<_> = (0..4).map(|_| proxy.send(anyone())).collect();
    calls[0].respond(too_many("10"));
    let mut left = departures(&proxy, &calls[1..]);
    left.sort_unstable();
    assert_eq!(left, [Some(10_000), Some(11_000), Some(12_000)]);
}
