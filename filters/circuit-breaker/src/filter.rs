//! Follows each call from its request to its end, and reports it to its breakers exactly once.

use alloc::vec::Vec;

use seawall_core::{
    Answer, ConfigError, Duration, Env, Exchange, Feature, Filter, HeaderName, Hooks, Instant, Reply, RuleId, Rules,
    Setup, Verdict,
};
use smallvec::SmallVec;

use crate::Config;
use crate::blame::Event;
use crate::breaker::{Admission, Outcome, Pass, Report};
use crate::circuit::Circuit;
use crate::timing::Timing;

const REFRESH_GAUGES_EVERY: Duration = Duration::from_secs(10);

pub struct CircuitBreaker {
    rules: Rules<Circuit>,
    /// Each fail-over header, with the rules that set it.
    tags: Vec<(HeaderName, Vec<RuleId>)>,
    next_refresh: Instant,
}

#[derive(Default)]
pub struct Call {
    /// One for each rule that let the call through and has yet to hear how it went.
    tickets: SmallVec<[Ticket; 1]>,
    timing: Timing,
    progress: Progress,
}

struct Ticket {
    rule: RuleId,
    key: u64,
    pass: Pass,
    is_slow: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    Waiting,
    /// The status was good, but the body may yet be cut off.
    Body,
    /// The gRPC status is yet to come.
    Messages,
}

impl Filter for CircuitBreaker {
    const SECTION: &'static str = "circuit_breaker";
    const HOOKS: Hooks = Hooks::REQUEST_END.and(Hooks::RESPONSE).and(Hooks::RESPONSE_TRAILERS);

    type Config = Config;
    type Stream = Call;

    fn new(config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        setup.require(Feature::UpstreamFailures, "remove the section")?;
        let rules = setup.rules(config.rules, Circuit::new)?;
        let mut tags: Vec<(HeaderName, Vec<RuleId>)> = Vec::new();
        for (id, tag) in rules.iter().filter_map(|rule| Some((rule.id, rule.tag.as_ref()?))) {
            match tags.iter_mut().find(|(header, _)| *header == tag.header) {
                Some((_, owners)) => owners.push(id),
                None => tags.push((tag.header.clone(), alloc::vec![id])),
            }
        }
        Ok(Self { rules, tags, next_refresh: Instant::ZERO })
    }

    fn on_start(&mut self, env: &Env<'_>) {
        for Circuit { census, name, force, .. } in self.rules.iter_mut().map(|rule| &mut rule.body) {
            census.start(env, name, *force);
        }
    }

    fn on_stop(&mut self, env: &Env<'_>) {
        self.rules.iter_mut().for_each(|rule| rule.census.stop(env));
    }

    fn on_request(&mut self, call: &mut Call, exchange: &mut Exchange<'_>) -> Verdict {
        let forged = self.strip_tags(exchange);
        let mut verdict = None;
        for id in self.rules.applicable(exchange) {
            let Some(rule) = self.rules.get_mut(id) else { continue };
            // Fetched whole for the timeouts, they serve the key too.
            exchange.headers();
            match rule.admit(exchange) {
                Some((Admission::Pass(pass), key)) => call.tickets.push(Ticket { rule: id, key, pass, is_slow: false }),
                Some((Admission::Refuse { retry_after }, _)) => {
                    verdict = Some(rule.turn_away(exchange, retry_after)).filter(|_| rule.is_enforced());
                }
                None => {}
            }
        }
        if verdict.is_some() || !forged.is_empty() {
            self.settle(call, exchange, |_, _| Some(Outcome::Unknown));
        } else if !call.tickets.is_empty() {
            call.timing = Timing::begin(exchange);
        }
        if exchange.now() >= self.next_refresh {
            self.next_refresh = exchange.now() + REFRESH_GAUGES_EVERY;
            self.rules.iter_mut().for_each(|rule| rule.census.refresh(exchange));
        }
        verdict.unwrap_or_else(|| self.refuse_if_tripped(&forged, exchange).into())
    }

    fn on_response(&mut self, call: &mut Call, exchange: &mut Exchange<'_>) -> Option<Reply> {
        if call.tickets.is_empty() {
            return None;
        }
        self.note_slowness(call, exchange);
        let timing = call.timing;
        let has_probe = call.tickets.iter().any(Ticket::is_probe);
        let event = Event::of_response(exchange, has_probe);
        if let Some(event) = event {
            let is_whole = exchange.response_has_ended() || !matches!(event, Event::Http(200..));
            self.settle(call, exchange, |rule, _| {
                Some(rule.blame.judge(event, false, &timing, exchange)).filter(|it| is_whole || *it != Outcome::Success)
            });
        }
        call.progress = if event.is_some() { Progress::Body } else { Progress::Messages };
        let waits = call.tickets.iter().filter(|ticket| event.is_some() || ticket.is_probe());
        if let Some(wait) = waits.filter_map(|ticket| Some(self.rules.get(ticket.rule)?.policy.hang_after)).min() {
            exchange.set_alarm(exchange.now() + wait);
        }
        None
    }

    /// A response that is still streaming is a success. Otherwise a stream would hold a probe's
    /// place for its lifetime, and successes would be counted long after the failures beside them.
    fn on_alarm(&mut self, call: &mut Call, exchange: &mut Exchange<'_>) -> Option<Reply> {
        let has_status = call.progress == Progress::Body;
        self.settle(call, exchange, |_, ticket| (has_status || ticket.is_probe()).then_some(Outcome::Success));
        None
    }

    fn on_response_trailers(&mut self, call: &mut Call, exchange: &mut Exchange<'_>) {
        if call.progress == Progress::Messages
            && !call.tickets.is_empty()
            && let Some(Answer::Grpc(status)) = exchange.answer_in_trailers()
        {
            self.judge(call, exchange, Event::Grpc(status));
        }
    }

    fn on_done(&mut self, mut call: Call, exchange: &mut Exchange<'_>) {
        if call.tickets.is_empty() {
            return;
        }
        if call.progress == Progress::Waiting {
            self.note_slowness(&mut call, exchange);
            return self.judge(&mut call, exchange, Event::Abandoned);
        }
        let interruption = if exchange.response_has_ended() { None } else { Event::of_interruption(exchange) };
        match (interruption, call.progress) {
            (Some(event), _) => self.judge(&mut call, exchange, event),
            (None, Progress::Body) => self.settle(&mut call, exchange, |_, _| Some(Outcome::Success)),
            (None, _) => self.judge(&mut call, exchange, Event::Unrelated),
        }
    }
}

impl CircuitBreaker {
    /// Removes fail-over headers that came with the request, whatever it matches and whatever the
    /// rules' modes, and gives the rules that own them.
    fn strip_tags(&self, exchange: &mut Exchange<'_>) -> Vec<RuleId> {
        let mut forged = Vec::new();
        for (header, owners) in &self.tags {
            if exchange.headers().get(header).is_some() {
                exchange.remove_header(header);
                forged.extend(owners);
            }
        }
        forged
    }

    /// Envoy routed a forged request before the tag came off, so its `cluster` and `route` are the
    /// backup's and its breaker is unknown. It is not counted, and must not slip past an open one.
    fn refuse_if_tripped(&self, forged: &[RuleId], exchange: &Exchange<'_>) -> Option<Reply> {
        let mut owners = forged.iter().filter_map(|id| self.rules.get(*id));
        owners.find(|rule| rule.is_enforced() && rule.census.any_is_tripped(exchange))?.refusal.issue(exchange)
    }

    fn note_slowness(&self, call: &mut Call, exchange: &Exchange<'_>) {
        for ticket in &mut call.tickets {
            let slow_after = self.rules.get(ticket.rule).and_then(|rule| rule.policy.slow_after);
            ticket.is_slow = slow_after.is_some_and(|limit| call.timing.waited(exchange, limit) >= limit);
        }
    }

    fn judge(&mut self, call: &mut Call, exchange: &Exchange<'_>, event: Event) {
        let (timing, had_begun) = (call.timing, call.progress != Progress::Waiting);
        self.settle(call, exchange, |rule, _| Some(rule.blame.judge(event, had_begun, &timing, exchange)));
    }

    /// Reports and drops each ticket for which `outcome` has one.
    fn settle(
        &mut self,
        call: &mut Call,
        exchange: &Exchange<'_>,
        outcome: impl Fn(&Circuit, &Ticket) -> Option<Outcome>,
    ) {
        let began = call.timing.began;
        call.tickets.retain(|ticket| {
            let Some(rule) = self.rules.get_mut(ticket.rule) else { return false };
            let Some(outcome) = outcome(rule, ticket) else { return true };
            rule.record(exchange, ticket.key, &Report { pass: ticket.pass, began, outcome, is_slow: ticket.is_slow });
            false
        });
    }
}

impl Ticket {
    fn is_probe(&self) -> bool {
        self.pass.probe_of_round.is_some()
    }
}
