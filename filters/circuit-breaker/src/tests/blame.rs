use seawall_core::deadline::Deadline;
use seawall_core::host::{Note, Property};
use seawall_sim::Call;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

/// Whether one call, which ends after `millis`, opens a breaker that one failure opens.
fn opens(mut rule: Value, request: impl Fn(&Proxy) -> Request, millis: u64, end: impl FnOnce(&Call)) -> bool {
    rule["consecutive_failures"] = 1.into();
    let proxy = start(rule);
    let call = proxy.send(request(&proxy));
    wait(&proxy, millis);
    end(&call);
    state(&proxy) == "open"
}

fn is_failure(request: Request, millis: u64, response: Response) -> bool {
    opens(json!({}), |_| request.clone(), millis, |call| call.respond(response))
}

fn trailers_only(status: u8) -> Response {
    Response::new(200).header("content-type", "application/grpc").header("grpc-status", status.to_string())
}

fn upload() -> Request {
    Request { has_body: true, is_unfinished: true, ..Request::new("POST", "/") }
}

#[test]
fn server_faults_count_but_not_those_that_any_caller_can_provoke() {
    let statuses = [200, 304, 400, 404, 429, 500, 501, 502, 503, 504, 599];
    let failures = statuses.into_iter().filter(|status| is_failure(get(), 0, Response::new(*status)));
    assert_eq!(failures.collect::<Vec<_>>(), [500, 502, 503, 504, 599]);
    for form in [Response::grpc, trailers_only] {
        let failures = (0..=16).filter(|status| is_failure(Request::grpc("/a.B/C"), 0, form(*status)));
        assert_eq!(failures.collect::<Vec<_>>(), [2, 4, 13, 14, 15]);
    }
    assert!(is_failure(get(), 0, Response::connection_refused()));
    assert!(is_failure(get(), 50, Response::timeout()));
}

#[test]
fn what_is_a_failure_can_be_changed() {
    let rule = json!({"failures": {"statuses": [429, 503], "grpc_statuses": [8], "resets": false, "timeouts": false}});
    let counts = |response| opens(rule.clone(), |_| get(), 2_000, |call| call.respond(response));
    assert!([Response::new(429), Response::grpc(8)].into_iter().all(counts));
    let others = [Response::new(500), Response::grpc(14), Response::connection_refused(), Response::timeout()];
    assert!(!others.into_iter().any(counts));
    assert!(!opens(rule.clone(), |_| get(), 2_000, Call::cancel));
    let cut_off = |call: &Call| {
        call.respond_headers(Response::new(200));
        call.cut_off();
    };
    assert!(!opens(rule, |_| get(), 0, cut_off));
}

#[test]
fn shedding_and_local_replies_neither_add_to_a_run_of_failures_nor_end_it() {
    let proxy = start(json!({"consecutive_failures": 2}));
    play(&proxy, "x");
    for reason in ["overloaded", "queue_timeout", "retry_budget"] {
        proxy.call(get(), Response::new(503).header("x-seawall-reason", reason));
        proxy.call(get(), trailers_only(14).header("x-seawall-reason", reason));
    }
    for (status, reason) in [(200, "fallback"), (503, "circuit_open")] {
        let marked = get().property(Property::Note(Note::Reason), reason);
        proxy.call(marked, Response::new(status).header("x-seawall-reason", reason));
    }
    proxy.call(get(), Response { details: "overflow".into(), flags: 0x80, ..Response::new(503) });
    assert_eq!(state(&proxy), "closed");
    proxy.call(get(), Response::new(503).header("x-seawall-reason", "circuit_open"));
    assert_eq!(state(&proxy), "open");
}

#[test]
fn a_caller_who_leaves_counts_only_after_hang_after() {
    assert!(!opens(json!({}), |_| get(), 999, Call::cancel));
    assert!(opens(json!({}), |_| get(), 1_000, Call::cancel));
    assert!(opens(json!({"hang_after": "100ms"}), |_| get(), 100, Call::cancel));
}

#[test]
fn a_callers_tiny_deadline_is_no_failure_however_it_ends() {
    for (name, value) in [
        ("grpc-timeout", "50m"),
        ("grpc-timeout", "0n"),
        ("x-request-timeout-ms", "50"),
        ("x-request-timeout-ms", "0"),
        ("x-envoy-upstream-rq-timeout-ms", "50"),
        ("x-envoy-upstream-rq-timeout-ms", "+50"),
        ("x-envoy-upstream-rq-per-try-timeout-ms", "50"),
        ("x-envoy-upstream-stream-duration-ms", "50"),
        ("x-envoy-expected-rq-timeout-ms", "50"),
    ] {
        let request = || get().header(name, value);
        for response in [Response::timeout(), Response::new(500), Response::grpc(4), trailers_only(14)] {
            assert!(!is_failure(request(), 49, response), "{name}: {value}");
        }
        assert!(!is_failure(request(), 0, Response::new(504)), "{name}: {value}");
        assert!(is_failure(request(), 0, Response::connection_refused()), "{name}: {value}");
    }
}

#[test]
fn a_callers_deadline_excuses_nothing_else() {
    let allowing = |time| get().header("grpc-timeout", time);
    assert!(is_failure(allowing("500m"), 5, Response::new(500)));
    assert!(is_failure(allowing("500m"), 100, Response::timeout()));
    assert!(is_failure(allowing("2S"), 2_000, Response::timeout()));
    assert!(is_failure(get().header("x-envoy-upstream-rq-timeout-ms", "0"), 100, Response::timeout()));
}

#[test]
fn a_deadline_from_the_deadline_filter_counts_unless_the_caller_cut_it_short() {
    let times_out = |millis, usual| {
        let request = |proxy: &Proxy| {
            let now = proxy.now();
            let deadline = Deadline::new(now + Duration::from_millis(millis), now, Duration::from_millis(usual));
            let request = get().header("x-envoy-upstream-rq-timeout-ms", millis.to_string());
            request.property(Property::Note(Note::Deadline), zerocopy::IntoBytes::as_bytes(&deadline))
        };
        opens(json!({}), request, millis, |call| call.respond(Response::timeout()))
    };
    assert!(times_out(200, 200));
    assert!(!times_out(200, 10_000));
    assert!(times_out(2_000, 10_000));
}

#[test]
fn a_slow_upload_is_not_a_slow_upstream() {
    assert!(!opens(json!({}), |_| upload(), 5_000, Call::cancel));
    assert!(!is_failure(upload(), 5_000, Response::new(500)));
    assert!(!is_failure(upload(), 100, Response::timeout()));
    assert!(is_failure(upload(), 5, Response::new(503)));
    let ends_late = |call: &Call| {
        call.end_request();
        call.cancel();
    };
    assert!(!opens(json!({}), |_| upload(), 5_000, ends_late));
    assert!(opens(json!({}), |_| Request { is_unfinished: false, ..upload() }, 1_000, Call::cancel));
}

#[test]
fn time_in_a_later_queue_is_not_the_upstreams() {
    let held = |millis| {
        let request = |proxy: &Proxy| {
            let until = proxy.now() + Duration::from_millis(millis);
            get().property(Property::Note(Note::HeldUntil), until.as_nanos().to_le_bytes())
        };
        opens(json!({}), request, 1_500, Call::cancel)
    };
    assert_eq!([held(u64::MAX), held(501), held(500)], [false, false, true]);
}

#[test]
fn a_body_cut_off_by_the_upstream_is_a_failure_unless_it_was_a_stream() {
    let ends = |millis, end: fn(&Call)| {
        let proxy = start(json!({"consecutive_failures": 1}));
        let call = proxy.send(get());
        call.respond_headers(Response::new(200));
        wait(&proxy, millis);
        end(&call);
        state(&proxy)
    };
    assert_eq!(
        [ends(10, Call::cut_off), ends(10, Call::cancel), ends(1_001, Call::cut_off)],
        ["open", "closed", "closed"]
    );
}
