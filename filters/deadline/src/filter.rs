//! Follows each request from its rule to its outcome.

use alloc::rc::Rc;

use seawall_core::config::ensure;
use seawall_core::deadline::GRACE;
use seawall_core::status::flags;
use seawall_core::{
    Answer, ConfigError, Counter, Env, Exchange, Filter, Hooks, Reason, Reply, Rule, RuleId, Rules, Setup, Verdict,
};
use smallvec::SmallVec;

use crate::retry_budget::RetryBudget;
use crate::timeout::{Budget, Timeout};
use crate::{Config, RuleConfig, caller};

pub struct Deadlines {
    rules: Rules<Limits>,
}

struct Limits {
    timeout: Option<Timeout>,
    retry_budget: Option<RetryBudget>,
    passed: Counter,
}

#[derive(Default)]
pub struct Stream {
    /// The enforced rule's, until its outcome has been counted.
    timed: Option<Timed>,
    shadows: SmallVec<[Timed; 1]>,
    progress: Progress,
    /// What is still to be sent in place of the body that the proxy wrote.
    body: Option<Rc<[u8]>>,
}

#[derive(Clone, Copy)]
struct Timed {
    rule: RuleId,
    budget: Budget,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    Waiting,
    /// A response began in time. Only a success says how long the upstream needs.
    Answered {
        is_success: bool,
    },
    AnsweredLate,
}

impl Limits {
    fn new(mut config: RuleConfig, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let retry_budget = config.retry_budget.take().map(|budget| RetryBudget::new(budget, setup));
        let retry_budget = retry_budget.transpose().map_err(|error| error.at("retry_budget"))?;
        let timeout = Timeout::new(config, setup)?;
        let does_something = timeout.is_some() || retry_budget.is_some();
        ensure(does_something, "timeout", "missing; give the rule a `timeout`, a `retry_budget` or both")?;
        Ok(Self { timeout, retry_budget, passed: setup.outcome("passed") })
    }
}

impl Deadlines {
    fn admit(rule: &mut Rule<Limits>, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        let budget = rule.timeout.as_mut().map(|timeout| timeout.budget(exchange));
        if budget.is_some_and(|budget| budget.is_spent(exchange.now())) {
            return rule.timeout.as_ref()?.refusal.issue(exchange);
        }
        if let Some(retry_budget) = &mut rule.retry_budget
            && !retry_budget.admits(exchange, caller::is_retry(exchange.headers()))
        {
            return retry_budget.refusal.issue(exchange);
        }
        match budget.map(|budget| Timed { rule: rule.id, budget }) {
            None => exchange.count(rule.passed),
            Some(timed) if !rule.is_enforced() => stream.shadows.push(timed),
            Some(timed) if enforce(&timed.budget, exchange) => stream.timed = Some(timed),
            Some(_) => return rule.timeout.as_ref()?.refusal.issue(exchange),
        }
        None
    }

    /// Counts a request that ran out of time, and gives its rule's reply.
    fn expire(&mut self, timed: Timed, env: &Env<'_>) -> Option<Reply> {
        let timeout = self.rules.get_mut(timed.rule)?.timeout.as_mut()?;
        timeout.record_timeout(env, &timed.budget);
        timeout.refusal.issue(env)
    }

    fn settle(&mut self, timed: Timed, ran_out: bool, progress: Progress, env: &Env<'_>) {
        if ran_out {
            self.expire(timed, env);
            return;
        }
        let Some(rule) = self.rules.get_mut(timed.rule) else { return };
        env.count(rule.passed);
        if let (Some(timeout), Progress::Answered { is_success: true }) = (&mut rule.timeout, progress) {
            timeout.record_success(env, &timed.budget);
        }
    }

    fn is_adaptive(&self, timed: &Timed) -> bool {
        self.rules.get(timed.rule).and_then(|rule| rule.timeout.as_ref()).is_some_and(Timeout::is_adaptive)
    }
}

/// Hands the deadline to the upstream, the router and later filters. False if it has just passed.
fn enforce(budget: &Budget, exchange: &mut Exchange<'_>) -> bool {
    for name in caller::OVERRIDES {
        if exchange.headers().get(name).is_some() {
            exchange.remove_header(name);
        }
    }
    let deadline = budget.deadline;
    exchange.set_deadline(deadline);
    if deadline.is_cut_short() {
        // Ahead of the router, whose outlier detection would hold the timeout against the host.
        exchange.set_alarm(deadline.at);
    } else if exchange.has_body() {
        // The router's timer waits for the request's end, which is the caller's to delay.
        exchange.set_alarm(deadline.at + GRACE);
    }
    exchange.announce_deadline()
}

/// Whether the proxy made this response because the deadline passed.
fn is_proxys_timeout(answer: Answer, budget: &Budget, exchange: &Exchange<'_>) -> bool {
    let is_local = || exchange.is_from_upstream() == Some(false);
    match answer {
        Answer::Own(Reason::DeadlineExceeded) => is_local(),
        // 408 is for a request that had not ended.
        _ if answer.is_server_fault() || answer == Answer::Http(408) => {
            exchange.router_timed_out() || (budget.is_spent(exchange.now()) && is_local())
        }
        _ => false,
    }
}

impl Filter for Deadlines {
    const SECTION: &'static str = "deadline";
    const HOOKS: Hooks = Hooks::RESPONSE.and(Hooks::RESPONSE_BODY);

    type Config = Config;
    type Stream = Stream;

    fn new(config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        Ok(Self { rules: setup.rules(config.rules, Limits::new)? })
    }

    fn on_request(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Verdict {
        let mut rules = self.rules.applicable(exchange).into_iter();
        rules.find_map(|id| Self::admit(self.rules.get_mut(id)?, stream, exchange)).into()
    }

    /// The engine's reply to a request that ran out of time while a later filter held it.
    fn on_refusal(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>, refusal: &mut Reply) {
        let timed = stream.timed.take_if(|_| refusal.reason == Reason::DeadlineExceeded);
        if let Some(ours) = timed.and_then(|timed| self.expire(timed, exchange)) {
            *refusal = ours;
        }
    }

    fn on_alarm(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        let is_waiting = stream.progress == Progress::Waiting;
        self.expire(stream.timed.take_if(|_| is_waiting)?, exchange)
    }

    /// Later filters have seen the response by now, so the breaker has had the real timeout.
    fn on_response(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        let budget = stream.timed.or(stream.shadows.first().copied())?.budget;
        let is_learning = stream.timed.iter().chain(&stream.shadows).any(|timed| self.is_adaptive(timed));
        let needs_answer = is_learning || exchange.is_grpc() || exchange.status().is_some_and(|status| status >= 400);
        let answer = needs_answer.then(|| exchange.answer()).flatten();
        stream.progress = if stream.timed.is_some() && budget.is_spent(exchange.now()) {
            Progress::AnsweredLate
        } else {
            let is_success = matches!(answer, Some(Answer::Http(..400) | Answer::Grpc(0) | Answer::GrpcPending));
            Progress::Answered { is_success }
        };
        let timed =
            stream.timed.take_if(|_| answer.is_some_and(|answer| is_proxys_timeout(answer, &budget, exchange)))?;
        stream.body = Some(self.expire(timed, exchange)?.write_over(exchange));
        None
    }

    fn on_response_body(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>, length: usize) {
        if let Some(body) = &mut stream.body {
            exchange.replace_response_chunk(length, &core::mem::take(body));
        }
    }

    fn on_done(&mut self, stream: Stream, exchange: &mut Exchange<'_>) {
        let was_answered = matches!(stream.progress, Progress::Answered { .. });
        if let Some(timed) = stream.timed {
            // A stream was cut off, or a later module answered in place of the timeout.
            let ran_out = (!was_answered && timed.budget.is_spent(exchange.now()))
                || (timed.budget.is_spent(exchange.now() + GRACE)
                    && exchange.response_flags() & flags::ROUTER_TIMEOUT != 0);
            self.settle(timed, ran_out, stream.progress, exchange);
        }
        for timed in stream.shadows {
            self.settle(timed, timed.budget.is_spent(exchange.now()), stream.progress, exchange);
        }
    }
}
