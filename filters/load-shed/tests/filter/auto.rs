//! What `concurrency: auto` takes as evidence of overload. `tests/shapes` shows how well it copes.

#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

/// After a quiet second, sends `request` every 5 ms for 3 s, and ends each one 400 ms after it
/// went upstream. Says whether anything was shed.
fn sheds(request: Request, end: impl Fn(&Call)) -> bool {
    let proxy = start(json!({}));
    for _ in 0..100 {
        let call = proxy.send(Request::get("/"));
        proxy.advance(ms(10));
        call.respond(ok());
    }
    let mut calls = Vec::new();
    for _ in 0..600 {
        calls.push(proxy.send(request.clone()));
        proxy.advance(ms(5));
        calls.iter().filter(|call| call.left_at().is_some_and(|left| proxy.now() - left >= ms(400))).for_each(&end);
        calls.retain(|call| !call.is_done());
    }
    metric(&proxy, "shed.priority.normal") > 0
}

#[test]
fn timeouts_are_evidence() {
    let grpc_timeout = || ok().header("content-type", "application/grpc").header("grpc-status", "4");

    assert!(sheds(Request::get("/"), Call::cancel));
    assert!(sheds(Request::get("/"), |call| call.respond(Response::timeout())));
    assert!(sheds(Request::get("/"), |call| call.respond(grpc_timeout())));
}

#[test]
fn errors_are_left_to_a_circuit_breaker() {
    let unavailable = || ok().header("content-type", "application/grpc").header("grpc-status", "14");

    assert!(!sheds(Request::get("/"), |call| call.respond(Response::new(500))));
    assert!(!sheds(Request::get("/"), |call| call.respond(unavailable())));
}

#[test]
fn callers_that_never_finish_an_upload_cannot_feign_overload() {
    assert!(!sheds(Request { has_body: true, is_unfinished: true, ..Request::new("POST", "/") }, Call::cancel));
}
