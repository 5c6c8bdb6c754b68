//! What became of a request, for its lane's metrics and for the guards that compare lanes.

use alloc::rc::Rc;

use seawall_core::{Answer, Duration, Exchange, Instant};
use smallvec::SmallVec;

use crate::guard::Guard;
use crate::guard::trial::{Sample, Side};
use crate::lane::ResponseMetrics;

/// A guard, and the side of its trial that a request is on.
pub type Trials = SmallVec<[(Rc<Guard>, Side); 2]>;

pub struct Watch {
    metrics: Option<ResponseMetrics>,
    trials: Trials,
    began: Instant,
    /// Up to the response's headers, so that a long stream is not a slow one.
    latency: Option<Duration>,
}

impl Watch {
    /// `None` if nobody would want the result.
    pub fn begin(metrics: Option<ResponseMetrics>, trials: Trials, request: &Exchange<'_>) -> Option<Self> {
        (metrics.is_some() || !trials.is_empty()).then(|| Self { metrics, trials, began: request.now(), latency: None })
    }

    /// Gives itself back if the result is still to come.
    pub fn on_response(mut self, exchange: &Exchange<'_>) -> Option<Self> {
        self.latency = Some(exchange.now() - self.began);
        match exchange.answer()? {
            Answer::GrpcPending => return Some(self),
            // The lane failed, and a later filter has covered for it or cut it short.
            Answer::Own(_) if exchange.was_routed() => self.finish(exchange, true),
            Answer::Own(_) | Answer::Shed => {}
            answer => self.finish(exchange, answer.is_server_fault()),
        }
        None
    }

    pub fn on_trailers(self, exchange: &Exchange<'_>) {
        self.finish(exchange, exchange.answer_in_trailers().is_none_or(Answer::is_server_fault));
    }

    /// No result came: a gRPC stream broke off, or a later module replaced the response, which skips
    /// this one. A caller's leaving is no error, but its wait counts, or a hung lane would look fine.
    pub fn on_done(self, exchange: &Exchange<'_>) {
        if exchange.was_routed() {
            self.finish(exchange, !exchange.caller_left());
        }
    }

    fn finish(self, exchange: &Exchange<'_>, is_error: bool) {
        let latency = self.latency.unwrap_or_else(|| exchange.now() - self.began);
        if let Some(metrics) = self.metrics {
            exchange.observe(metrics.latency, latency.as_millis_ceil());
            exchange.add(metrics.errors, is_error.into());
        }
        for (guard, side) in &self.trials {
            guard.record(exchange, *side, Sample { is_error, latency });
        }
    }
}
