//! Giving a slot back, and learning from how its request ended.

use core::mem::replace;

use seawall_core::status::grpc;
use seawall_core::{Answer, Env, Exchange, Percent, Reason};

use super::{Claim, Shedder};
use crate::auto::Ending;
use crate::gate::Ticket;
use crate::orca::{self, Report};

/// As fractions. One that is not set is infinite.
#[derive(Clone, Copy)]
pub struct UsageLimits {
    cpu: f64,
    memory: f64,
}

impl UsageLimits {
    pub fn new(cpu: Option<Percent>, memory: Option<Percent>) -> Option<Self> {
        let fraction = |limit: Option<Percent>| limit.map_or(f64::INFINITY, Percent::fraction);
        cpu.or(memory).map(|_| Self { cpu: fraction(cpu), memory: fraction(memory) })
    }

    /// Above 1 if either limit is passed.
    fn usage(self, report: Report) -> f64 {
        (report.cpu_utilization / self.cpu).max(report.mem_utilization / self.memory)
    }
}

impl Shedder {
    pub fn respond(&mut self, claim: &mut Claim, exchange: &Exchange<'_>) {
        match replace(claim, Claim::None) {
            Claim::Slot(ticket) => {
                *claim = Claim::Answered;
                // A fixed limit learns nothing, and so spares the host calls.
                let ending = if self.policy.concurrency.is_some() { Ending::Answered } else { ending(exchange) };
                let usage = self.reported_usage(exchange, |name| exchange.response_header(name));
                self.release(ticket, ending, usage, exchange);
            }
            Claim::Waiting(wait) => self.leave(wait, exchange),
            Claim::None | Claim::Answered => {}
        }
    }

    pub fn read_trailers(&self, claim: &Claim, exchange: &Exchange<'_>) {
        if matches!(claim, Claim::Answered)
            && let Some(usage) = self.reported_usage(exchange, |name| exchange.response_trailer(name))
        {
            // A failure is already counted, and the next response brings another report.
            let _ = self.update(exchange, |gate, turn| gate.strain.report(turn.now, usage));
        }
    }

    /// The stream is over. Whatever it still has, it had no response for.
    pub fn abandon(&mut self, claim: &mut Claim, exchange: &Exchange<'_>) {
        match replace(claim, Claim::None) {
            Claim::Slot(ticket) => self.release(ticket, Ending::Abandoned, None, exchange),
            Claim::Waiting(wait) => self.leave(wait, exchange),
            Claim::None | Claim::Answered => {}
        }
    }

    fn release(&mut self, ticket: Ticket, ending: Ending, usage: Option<f64>, exchange: &Exchange<'_>) {
        // The time that an upload takes is the caller's doing, and must not pass for overload.
        let (ticket, ending) = match exchange.request_ended_at() {
            Some(uploaded) => (ticket.timed_from(uploaded), ending),
            None => (ticket, Ending::Inconclusive),
        };
        self.change_and_serve(exchange, |gate, turn| {
            gate.release(turn, ticket, ending);
            if let Some(usage) = usage {
                gate.strain.report(turn.now, usage);
            }
        });
        exchange.adjust(self.metrics.in_flight, -1);
    }

    fn reported_usage<V: AsRef<[u8]>>(&self, env: &Env<'_>, field: impl Fn(&str) -> Option<V>) -> Option<f64> {
        let limits = self.usage_limits?;
        let report = match field(orca::HEADER) {
            Some(value) => Report::parse(value.as_ref()),
            None => Report::parse_binary(field(orca::BINARY_HEADER)?.as_ref()),
        };
        if report.is_none() {
            env.count(self.metrics.bad_load_reports);
        }
        Some(limits.usage(report?))
    }
}

fn ending(exchange: &Exchange<'_>) -> Ending {
    match exchange.status() {
        // A gRPC call that fails at once is a 200 with nothing after its headers.
        Some(200) if exchange.response_has_ended() => match exchange.answer() {
            Some(Answer::Grpc(grpc::DEADLINE_EXCEEDED) | Answer::Own(Reason::DeadlineExceeded)) => Ending::Abandoned,
            Some(Answer::Grpc(grpc::RESOURCE_EXHAUSTED) | Answer::Own(_) | Answer::Shed) | None => Ending::Inconclusive,
            Some(answer) if answer.is_server_fault() => Ending::Inconclusive,
            Some(_) => Ending::Answered,
        },
        Some(504) => Ending::Abandoned,
        Some(429 | 500..) | None => Ending::Inconclusive,
        Some(_) => Ending::Answered,
    }
}
