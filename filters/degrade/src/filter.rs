//! Hands each callback to the rules that took the request.

use alloc::vec::Vec;

use seawall_core::recording::{Recorder, remove_repeated_grants};
use seawall_core::{
    Answer, Attribute, ConfigError, Env, Exchange, Filter, Hooks, Match, Mode, Reply, Rule, RuleId, Rules, Setup,
    Verdict, Wakeup,
};
use smallvec::SmallVec;

use crate::Config;
use crate::attempt::Attempt;
use crate::plan::Plan;

/// See the [crate](crate).
pub struct Degrade {
    rules: Rules<Plan>,
    recorder: Recorder,
}

#[derive(Default)]
pub struct Stream {
    has_matched: bool,
    /// Whether this filter answered before any response came.
    has_replied: bool,
    /// The enforced rule's comes last, after those of any shadow rules.
    attempts: SmallVec<[Attempt; 1]>,
    /// The resources that this request, by an unsafe method, may change.
    writes_to: Vec<(RuleId, Vec<u8>)>,
}

impl Stream {
    fn noting(&mut self, verdict: Option<Verdict>) -> Verdict {
        self.has_replied |= matches!(verdict, Some(Verdict::Reply(_)));
        verdict.unwrap_or(Verdict::Continue)
    }
}

impl Degrade {
    fn match_rules(&self, stream: &mut Stream, request: &Exchange<'_>) {
        if core::mem::replace(&mut stream.has_matched, true) {
            return;
        }
        let applicable = self.rules.applicable(request);
        // Fetching all headers now keeps them for the response, whose Vary may name any.
        if !applicable.is_empty() && request.headers().get("upgrade").is_none() {
            let rules = applicable.into_iter().filter_map(|id| self.rules.get(id));
            stream.attempts.extend(rules.map(|rule| Attempt::new(rule, request)));
        }
    }

    /// A write need not match a rule's other conditions to change what the rule has stored.
    fn resources_written(&self, request: &Exchange<'_>) -> Vec<(RuleId, Vec<u8>)> {
        if matches!(request.header(":method"), None | Some(b"GET" | b"HEAD" | b"OPTIONS" | b"TRACE")) {
            return Vec::new();
        }
        // A disabled rule keeps its copies, and may be switched on again.
        let rules = self.rules.iter().filter(|rule| covers_url(&rule.matcher, request));
        let rules = rules.filter(|_| !request.is_grpc());
        rules.filter_map(|rule| Some((rule.id, rule.copies.as_ref()?.naming.resource(request)?))).collect()
    }

    /// Calls every attempt, and gives the last one's result.
    fn each<T>(&mut self, stream: &mut Stream, mut call: impl FnMut(&mut Attempt, &mut Rule<Plan>) -> T) -> Option<T> {
        let mut last = None;
        for attempt in &mut stream.attempts {
            last = self.rules.get_mut(attempt.rule).map(|rule| call(attempt, rule));
        }
        last
    }

    fn set_alarm(&self, stream: &Stream, exchange: &mut Exchange<'_>, has_rung: bool) {
        let times = stream.attempts.iter().filter_map(|attempt| attempt.too_slow_at(self.rules.get(attempt.rule)?));
        if let Some(at) = times.filter(|at| !has_rung || *at > exchange.now()).min() {
            exchange.set_alarm(at);
        }
    }
}

fn covers_url(matcher: &Match, request: &Exchange<'_>) -> bool {
    matcher.alternatives().iter().any(|conditions| {
        let mut on_url =
            conditions.iter().filter(|(attribute, _)| matches!(attribute, Attribute::Path | Attribute::Host));
        on_url.all(|(attribute, condition)| condition.holds(request.attribute(attribute).as_ref()))
    })
}

impl Filter for Degrade {
    const SECTION: &'static str = "degrade";
    const HOOKS: Hooks = Hooks::HOLD.and(Hooks::RESPONSE).and(Hooks::RESPONSE_BODY).and(Hooks::SENT);

    type Config = Config;
    type Stream = Stream;

    fn new(mut config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        config.rules.iter_mut().for_each(|rule| rule.matcher.default_to_methods(&["GET", "HEAD"]));
        let storing_rules = config.rules.iter().filter(|rule| rule.mode != Mode::Disabled && rule.stores()).count();
        let rules = setup.rules(config.rules, |rule, setup| Plan::new(rule, setup, storing_rules.max(1)))?;
        Ok(Self { rules, recorder: Recorder::default() })
    }

    fn on_request(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Verdict {
        self.match_rules(stream, exchange);
        stream.writes_to = self.resources_written(exchange);
        let verdict = self.each(stream, |attempt, rule| attempt.on_request(rule, exchange));
        self.set_alarm(stream, exchange, false);
        stream.noting(verdict)
    }

    fn on_resume(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>, _: Wakeup) -> Verdict {
        let held = stream.attempts.last_mut().and_then(|attempt| Some((self.rules.get_mut(attempt.rule)?, attempt)));
        let verdict = held.map(|(rule, attempt)| attempt.share(rule, exchange));
        stream.noting(verdict)
    }

    fn on_refusal(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>, refusal: &mut Reply) {
        // An earlier filter's refusal comes before this one has seen the request.
        self.match_rules(stream, exchange);
        let reply = self.each(stream, |attempt, rule| attempt.on_refusal(rule, exchange, refusal.reason));
        if let Some(reply) = reply.flatten() {
            (*refusal, stream.has_replied) = (reply, true);
        }
    }

    fn on_response(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        if !stream.writes_to.is_empty() && matches!(exchange.answer(), Some(Answer::Http(..400))) {
            for (rule, resource) in &stream.writes_to {
                if let Some(copies) = self.rules.get(*rule).and_then(|rule| rule.copies.as_ref()) {
                    copies.invalidate(exchange, resource);
                }
            }
        }
        if stream.attempts.is_empty() {
            return None;
        }
        // One fetch serves every later look at a header.
        exchange.response_headers();
        if stream.has_replied {
            remove_repeated_grants(exchange);
        }
        let recorder = self.recorder.clone();
        self.each(stream, |attempt, rule| attempt.on_response(rule, exchange, &recorder))?
    }

    fn on_response_body(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>, length: usize) {
        self.each(stream, |attempt, rule| attempt.on_response_body(rule, exchange, length));
    }

    fn on_alarm(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        let reply = self.each(stream, |attempt, rule| attempt.on_alarm(rule, exchange)).flatten();
        self.set_alarm(stream, exchange, true);
        stream.has_replied |= reply.is_some();
        reply
    }

    fn on_sent(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) {
        self.each(stream, |attempt, rule| attempt.on_sent(rule, exchange));
    }

    fn on_done(&mut self, mut stream: Stream, exchange: &mut Exchange<'_>) {
        self.each(&mut stream, |attempt, rule| attempt.on_done(rule, exchange));
    }

    fn on_signal(&mut self, env: &Env<'_>, topic: u64) {
        self.rules.iter().filter_map(|rule| rule.flights.as_ref()).for_each(|flights| flights.wake(env, topic));
    }
}
