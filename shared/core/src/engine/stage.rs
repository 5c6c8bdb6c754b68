//! Hides each filter's types from the engine.

use alloc::vec::Vec;

use crate::callout::{CallEvent, CallId};
use crate::state::tag;
use crate::{Env, Exchange, Filter, Reply, Verdict, Wakeup};

/// [`Filter`], with the per-stream state kept inside.
pub(crate) trait Stage {
    fn section(&self) -> u64;

    fn on_request(&mut self, exchange: &mut Exchange<'_>) -> Verdict;
    fn on_request_body(&mut self, exchange: &mut Exchange<'_>);
    fn on_resume(&mut self, exchange: &mut Exchange<'_>, why: Wakeup) -> Verdict;
    fn on_refusal(&mut self, exchange: &mut Exchange<'_>, refusal: &mut Reply);
    fn on_response(&mut self, exchange: &mut Exchange<'_>) -> Option<Reply>;
    fn on_response_body(&mut self, exchange: &mut Exchange<'_>, length: usize);
    fn on_response_trailers(&mut self, exchange: &mut Exchange<'_>);
    fn on_alarm(&mut self, exchange: &mut Exchange<'_>) -> Option<Reply>;
    fn on_sent(&mut self, exchange: &mut Exchange<'_>);
    fn on_done(&mut self, exchange: &mut Exchange<'_>);
    fn on_signal(&mut self, env: &Env<'_>, topic: u64);
    fn on_start(&mut self, env: &Env<'_>);
    fn on_stop(&mut self, env: &Env<'_>);
    fn on_timer(&mut self, env: &Env<'_>);
    fn on_call(&mut self, env: &Env<'_>, call: CallId, event: CallEvent);
}

pub(crate) struct Running<F: Filter> {
    filter: F,
    section: u64,
    /// By the engine's slot.
    streams: Vec<F::Stream>,
}

impl<F: Filter> Running<F> {
    pub(crate) fn new(filter: F) -> Self {
        Self { filter, section: tag(&F::SECTION), streams: Vec::new() }
    }

    fn with<T>(&mut self, slot: usize, call: impl FnOnce(&mut F, &mut F::Stream) -> T) -> Option<T> {
        if self.streams.len() <= slot {
            self.streams.resize_with(slot.saturating_add(1), Default::default);
        }
        Some(call(&mut self.filter, self.streams.get_mut(slot)?))
    }
}

impl<F: Filter> Stage for Running<F> {
    fn section(&self) -> u64 {
        self.section
    }

    fn on_request(&mut self, exchange: &mut Exchange<'_>) -> Verdict {
        self.with(exchange.id.slot, |filter, stream| filter.on_request(stream, exchange)).unwrap_or(Verdict::Continue)
    }

    fn on_request_body(&mut self, exchange: &mut Exchange<'_>) {
        self.with(exchange.id.slot, |filter, stream| filter.on_request_body(stream, exchange));
    }

    fn on_resume(&mut self, exchange: &mut Exchange<'_>, why: Wakeup) -> Verdict {
        self.with(exchange.id.slot, |filter, stream| filter.on_resume(stream, exchange, why))
            .unwrap_or(Verdict::Continue)
    }

    fn on_refusal(&mut self, exchange: &mut Exchange<'_>, refusal: &mut Reply) {
        self.with(exchange.id.slot, |filter, stream| filter.on_refusal(stream, exchange, refusal));
    }

    fn on_response(&mut self, exchange: &mut Exchange<'_>) -> Option<Reply> {
        self.with(exchange.id.slot, |filter, stream| filter.on_response(stream, exchange))?
    }

    fn on_response_body(&mut self, exchange: &mut Exchange<'_>, length: usize) {
        self.with(exchange.id.slot, |filter, stream| filter.on_response_body(stream, exchange, length));
    }

    fn on_response_trailers(&mut self, exchange: &mut Exchange<'_>) {
        self.with(exchange.id.slot, |filter, stream| filter.on_response_trailers(stream, exchange));
    }

    fn on_alarm(&mut self, exchange: &mut Exchange<'_>) -> Option<Reply> {
        self.with(exchange.id.slot, |filter, stream| filter.on_alarm(stream, exchange))?
    }

    fn on_sent(&mut self, exchange: &mut Exchange<'_>) {
        self.with(exchange.id.slot, |filter, stream| filter.on_sent(stream, exchange));
    }

    fn on_done(&mut self, exchange: &mut Exchange<'_>) {
        self.with(exchange.id.slot, |filter, stream| filter.on_done(core::mem::take(stream), exchange));
    }

    fn on_signal(&mut self, env: &Env<'_>, topic: u64) {
        self.filter.on_signal(env, topic);
    }

    fn on_start(&mut self, env: &Env<'_>) {
        self.filter.on_start(env);
    }

    fn on_stop(&mut self, env: &Env<'_>) {
        self.filter.on_stop(env);
    }

    fn on_timer(&mut self, env: &Env<'_>) {
        self.filter.on_timer(env);
    }

    fn on_call(&mut self, env: &Env<'_>, call: CallId, event: CallEvent) {
        self.filter.on_call(env, call, event);
    }
}
