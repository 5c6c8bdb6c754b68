//! What a deadline means to the filters after it, with a stand-in for them.

use seawall_core::{Answer, ConfigError, Counter, Exchange, Filter, Hooks, Setup, Verdict};
use seawall_sim::Response;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

/// Holds each request for the configured time, and counts the upstream's faults.
struct Later {
    hold: Duration,
    faults: Counter,
}

impl Filter for Later {
    const SECTION: &'static str = "load_shed";
    const HOOKS: Hooks = Hooks::HOLD.and(Hooks::RESPONSE).and(Hooks::RESPONSE_TRAILERS);

    type Config = Duration;
    type Stream = ();

    fn new(hold: Duration, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        Ok(Self { hold, faults: setup.counter("faults", &[]) })
    }

    fn on_request(&mut self, (): &mut (), exchange: &mut Exchange<'_>) -> Verdict {
        if self.hold.is_zero() { Verdict::Continue } else { Verdict::Hold { until: exchange.now() + self.hold } }
    }

    fn on_response(&mut self, (): &mut (), exchange: &mut Exchange<'_>) -> Option<seawall_core::Reply> {
        exchange.add(self.faults, exchange.answer().is_some_and(Answer::is_server_fault).into());
        None
    }

    fn on_response_trailers(&mut self, (): &mut (), exchange: &mut Exchange<'_>) {
        exchange.add(self.faults, exchange.answer_in_trailers().is_some_and(Answer::is_server_fault).into());
    }
}

fn start(rule: Value, hold: &str) -> Proxy {
    const BOTH: &[Kind] = &[Kind::of::<Deadlines>(), Kind::of::<Later>()];
    let mut document = document(rule);
    document["load_shed"] = hold.into();
    Proxy::start(BOTH, document, 1)
}

fn faults(proxy: &Proxy) -> i64 {
    proxy.metric("load_shed._.faults")
}

#[test]
fn a_released_request_is_told_what_is_left() {
    let proxy = start(json!({ "timeout": "250ms" }), "100ms");
    let call = proxy.send(Request::grpc("/a.B/C"));
    proxy.advance(ms(100));
    let sent = ["x-request-timeout-ms", "grpc-timeout", "x-envoy-upstream-rq-timeout-ms"].map(|name| call.sent(name));
    assert_eq!(sent.map(Option::unwrap), ["150", "150m", "150"]);
}

#[test]
fn a_held_request_expires_with_its_rules_reply_and_is_counted_once() {
    let proxy = start(json!({ "timeout": "250ms", "reply": { "status": 503, "body": "late" } }), "1s");
    let calls = [proxy.send(Request::get("/")), proxy.send(asking(50))];
    proxy.advance(ms(250));
    for call in calls {
        let response = call.response().unwrap();
        assert_eq!((call.left_at(), response.status(), &*response.body), (None, 503, &b"late"[..]));
    }
    assert_eq!((outcome(&proxy, "deadline_exceeded"), outcome(&proxy, "passed"), faults(&proxy)), (2, 0, 0));
}

#[test]
fn a_timeout_is_the_upstreams_fault_if_it_had_half_of_its_time() {
    let proxy = start(json!({ "timeout": "2s" }), "0s");
    for request in [Request::get("/"), asking(1000)] {
        assert_eq!(proxy.call(request, Response::timeout()).reason(), Some("deadline_exceeded"));
    }
    assert_eq!(faults(&proxy), 2);
}

#[test]
fn an_impatient_caller_cannot_make_the_upstream_look_broken() {
    let proxy = start(json!({ "timeout": "2s" }), "0s");
    for timeout in [Response::timeout(), Response::new(504), Response::grpc(4)] {
        proxy.call(asking(999), timeout);
    }
    let call = proxy.send(asking(5));
    assert_eq!(call.sent("x-envoy-upstream-rq-timeout-ms").unwrap(), "30");
    proxy.advance(ms(5));
    assert_eq!((call.response().unwrap().reason(), faults(&proxy)), (Some("deadline_exceeded"), 0));

    proxy.call(asking(999), Response::new(500));
    assert_eq!(faults(&proxy), 1, "a prompt error is still a fault");
}

#[test]
fn a_step_of_the_wall_clock_during_an_earlier_filter_s_hold_moves_no_deadline() {
    const HOLDER_FIRST: &[Kind] = &[Kind::of::<Later>(), Kind::of::<Deadlines>()];
    let mut document = document(json!({ "timeout": "250ms" }));
    document["load_shed"] = "100ms".into();
    let proxy = Proxy::start(HOLDER_FIRST, document, 1);

    for stepped in [proxy.unix_time() - ms(5_000), proxy.unix_time() + ms(5_000)] {
        let call = proxy.send(Request::get("/"));
        proxy.set_unix_time(stepped);
        proxy.advance(ms(100));
        assert_eq!(told(&call), 150);
    }
}
