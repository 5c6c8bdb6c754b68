//! The SDK has one way to pause a body, and Envoy has two. The SDK's makes Envoy refuse a large
//! upload, and lose a chunk if the request is resumed mid-body. So this export wraps the SDK's.

use std::cell::Cell;

use seawall_core::engine::Flow;

const CONTINUE: u32 = 0;
const STOP_ITERATION_AND_BUFFER: u32 = 1;
const STOP_ITERATION_AND_WATERMARK: u32 = 2;

thread_local! {
    static FLOW: Cell<Option<Flow>> = const { Cell::new(None) };
}

unsafe extern "C" {
    /// The SDK's export, which finds the stream.
    safe fn proxy_on_request_body(context: u32, length: usize, has_ended: bool) -> u32;
}

/// What the running callback is to return.
pub fn note(flow: Option<Flow>) {
    FLOW.set(flow);
}

#[unsafe(no_mangle)]
extern "C" fn seawall_on_request_body(context: u32, length: usize, has_ended: bool) -> u32 {
    proxy_on_request_body(context, length, has_ended);
    match FLOW.take() {
        None | Some(Flow::Continue) => CONTINUE,
        Some(Flow::Gather) => STOP_ITERATION_AND_BUFFER,
        Some(Flow::Pause) => STOP_ITERATION_AND_WATERMARK,
    }
}
