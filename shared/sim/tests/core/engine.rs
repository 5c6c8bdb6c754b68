use seawall_core::Duration;
use seawall_sim::{Call, Faults, Proxy, Request, Response};
use serde_json::{Value, json};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use crate::filters::{FILTERS, quotas};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn with_gate(rules: Value) -> Value {
    json!({ "rate_limit": { "rules": rules }, "load_shed": { "wait": "100ms" } })
}

fn reason(call: &Call) -> Option<String> {
    call.response()?.reason().map(String::from)
}

#[test]
fn a_refusal_is_a_problem_document_that_discourages_retries() {
    let proxy = Proxy::start(FILTERS, quotas(json!([{ "name": "v1.0", "limit": 0 }])), 1);
    let http = proxy.call(Request::get("/"), Response::new(200));
    let problem: Value = serde_json::from_slice(&http.body).unwrap();
    assert_eq!((http.status(), &problem["status"], &problem["reason"]), (429, &json!(429), &json!("rate_limited")));
    let headers = ["content-type", "retry-after", "x-envoy-ratelimited"].map(|name| http.text(name).unwrap());
    assert_eq!(headers, ["application/problem+json", "1", "true"]);
    assert_eq!(http.details, "seawall_rate_limited{rate_limit.v1.0}");

    let grpc = proxy.call(Request::grpc("/a.B/C"), Response::grpc(0));
    assert_eq!((grpc.text("grpc-status"), grpc.text("grpc-retry-pushback-ms")), (Some("8"), Some("1000")));
    assert_eq!(proxy.metric("rate_limit.v1_0.requests.outcome.rate_limited"), 2);
}

#[test]
fn a_rule_can_replace_its_reply() {
    let reply =
        json!({ "status": 418, "headers": { "Retry-After": 9, "content-type": "text/html" }, "body": "<p>later" });
    let proxy = Proxy::start(FILTERS, quotas(json!([{ "name": "it", "limit": 0, "reply": reply }])), 1);
    let got = proxy.call(Request::get("/"), Response::new(200));
    assert_eq!((got.status(), &got.body[..], got.reason()), (418, &b"<p>later"[..], Some("rate_limited")));
    assert_eq!(got.headers.get_all("retry-after").collect::<Vec<_>>(), [b"9"]);
}

#[test]
fn bad_documents_are_rejected_whole() {
    let reply = |reply| quotas(json!([{ "name": "a", "reply": reply }]));
    for (document, expected) in [
        (json!({}), "the configuration: has no section; add one of rate_limit, load_shed"),
        (json!({ "ratelimit": {} }), "ratelimit: unknown field; did you mean `rate_limit`?"),
        (json!({ "canary": {} }), "canary: this module has no such filter; load seawall.wasm"),
        (json!({ "load_shed": {}, "max_memory": "1KiB" }), r#"max_memory = "1KiB": too small; use 1MiB or more"#),
        (quotas(json!([{ "name": "a.b" }, { "name": "a_b" }])), r#"rate_limit.rules[1].name = "a_b": another rule"#),
        (quotas(json!([{ "name": "a b" }])), "not a usable name"),
        (quotas(json!([{ "name": "a", "max_keys": 0 }])), "rate_limit.rules[0].max_keys = 0: out of range"),
        (reply(json!({ "status": 99 })), "rules[0].reply.status = 99: out of range; use 200 to 599"),
        (reply(json!({ "status": 204, "body": "x" })), "this status has no body"),
        (reply(json!({ "headers": { "a": "b\r\nc: d" } })), r#"reply.headers.a = "b\r\nc: d": a header value cannot"#),
        (reply(json!({ "headers": { "content-length": 1 } })), "reply.headers.content-length = 1: set by the proxy"),
    ] {
        let error = Proxy::rejection(FILTERS, &document);
        assert!(error.contains(expected), "{document} gave: {error}");
    }
}

#[test]
fn other_filters_see_a_refusal_and_cannot_split_a_header() {
    let proxy = Proxy::start(FILTERS, with_gate(json!([{ "name": "it", "limit": 0 }])), 1);
    let got = proxy.call(Request::get("/"), Response::new(200));
    assert_eq!(got.text("x-seen-by-gate"), Some("one  set-cookie: two"));
    assert_eq!(got.text("x-answer"), Some("Own(RateLimited)"));
}

#[test]
fn an_answer_tells_the_upstreams_word_from_another_hops() {
    let proxy = Proxy::start(FILTERS, with_gate(json!([])), 1);
    let refused = |reason| Response::new(503).header("x-seawall-reason", reason);
    for (response, answer) in [
        (Response::new(404), "Http(404)"),
        (refused("overloaded"), "Shed"),
        (refused("circuit_open"), "Http(503)"),
        (Response::grpc(0), "GrpcPending"),
        (Response::new(200).header("content-type", "application/grpc+proto").header("grpc-status", "14"), "Grpc(14)"),
    ] {
        assert_eq!(proxy.call(Request::get("/"), response).text("x-answer"), Some(answer));
    }
    assert_eq!(proxy.call(Request::get("/"), Response::new(500)).reason(), Some("queue_timeout"));
}

#[test]
fn another_worker_can_release_more_requests_than_fit_in_a_batch() {
    let proxy = Proxy::start(FILTERS, with_gate(json!([])), 2);
    let held: Vec<Call> = (0..300).map(|_| proxy.send_to(0, Request::get("/wait"))).collect();
    held[7].cancel();
    proxy.send_to(1, Request::get("/open"));
    assert_eq!(held.iter().filter(|call| call.is_upstream()).count(), 299);
    proxy.advance(ms(200));
    assert!(held.iter().all(|call| reason(call).is_none()) && proxy.next_tick().is_none());
}

#[test]
fn held_requests_come_due_even_on_a_failing_host_and_after_a_reload() {
    let proxy = Proxy::start(FILTERS, with_gate(json!([])), 1);
    let held: Vec<Call> = (0..300).map(|_| proxy.send(Request::get("/wait"))).collect();
    proxy.reload(with_gate(json!([]))).unwrap();
    proxy.set_faults(Faults { failure: 0.3, ..Faults::default() });
    proxy.advance(ms(99));
    assert!(held.iter().all(Call::is_held));
    proxy.advance(ms(200));
    assert!(held.iter().all(|call| reason(call).as_deref() == Some("queue_timeout")));
    assert_eq!(proxy.next_tick(), None);
}

#[test]
fn a_held_requests_deadline_is_enforced_and_rewritten() {
    let proxy = Proxy::start(FILTERS, with_gate(json!([{ "name": "it", "timeout": "50ms" }])), 1);
    let early = proxy.send(Request::get("/wait"));
    proxy.advance(ms(30));
    let late = proxy.send(Request::get("/wait"));
    proxy.advance(ms(21));
    assert_eq!((reason(&early).as_deref(), early.left_at()), (Some("deadline_exceeded"), None));
    proxy.send(Request::get("/open"));
    assert_eq!(late.sent("x-request-timeout-ms").as_deref(), Some("29"));
}

#[test]
fn an_alarm_answers_only_before_the_response_begins() {
    let proxy = Proxy::start(FILTERS, with_gate(json!([])), 1);
    let [silent, streaming] = [(); 2].map(|()| proxy.send(Request::get("/slow")));
    streaming.respond_headers(Response::new(200));
    proxy.advance(ms(101));
    assert_eq!((reason(&silent).as_deref(), reason(&streaming)), (Some("queue_timeout"), None));
    assert!(!streaming.is_done());
}
