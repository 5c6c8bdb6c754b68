//! One rule's work on one request.

mod answer;
mod sharing;

use alloc::boxed::Box;
use alloc::vec::Vec;

use seawall_core::recording::Recorder;
use seawall_core::{Answer, Exchange, Instant, Reason, Reply, Rule, RuleId, Verdict};

use self::sharing::Sharing;
use crate::cause::Cause;
use crate::copies::{Begun, Draft};
use crate::flights::Landing;
use crate::plan::Plan;
use crate::storable::NotStored;

pub struct Attempt {
    pub rule: RuleId,
    began_at: Instant,
    /// What the request's copies are stored under, or why it can have none.
    resource: Result<Vec<u8>, NotStored>,
    /// Whether the rule has had its say, so that it neither answers nor counts twice.
    is_settled: bool,
    /// Whether the response, once sent, will show what the request's origin may read.
    shows_grant: bool,
    sharing: Sharing,
    draft: Option<Box<Draft>>,
}

impl Attempt {
    pub fn new(rule: &Rule<Plan>, request: &Exchange<'_>) -> Self {
        // The key does not cover a body, so only a request without one is known by it.
        let is_read = matches!(request.header(":method"), Some(b"GET" | b"HEAD")) && !request.has_body();
        let resource = match &rule.copies {
            Some(copies) if is_read && !request.is_grpc() => {
                copies.naming.resource(request).ok_or(NotStored::NoAudience)
            }
            _ => Err(NotStored::Method),
        };
        Self {
            rule: rule.id,
            began_at: request.now(),
            resource,
            is_settled: false,
            shows_grant: false,
            sharing: Sharing::None,
            draft: None,
        }
    }

    pub fn on_request(&mut self, rule: &mut Rule<Plan>, request: &mut Exchange<'_>) -> Verdict {
        if let Some(cause) = rule.spares_upstream(request) {
            let reply = self.stand_in(rule, request, cause);
            if self.is_settled {
                return reply.into();
            }
        }
        self.share(rule, request)
    }

    /// When to stop waiting for the upstream.
    pub fn too_slow_at(&self, rule: &Plan) -> Option<Instant> {
        rule.slower_than.filter(|_| !self.is_settled).map(|span| self.began_at + span)
    }

    pub fn on_alarm(&mut self, rule: &mut Plan, exchange: &Exchange<'_>) -> Option<Reply> {
        self.too_slow_at(rule).filter(|at| *at <= exchange.now() && !exchange.is_grpc())?;
        let reply = self.stand_in(rule, exchange, Cause::Slow);
        if self.is_settled {
            self.stop_sharing(rule, exchange, Landing::Failed);
        }
        reply
    }

    pub fn on_refusal(&mut self, rule: &mut Plan, exchange: &Exchange<'_>, reason: Reason) -> Option<Reply> {
        let cause = rule.triggers.of_refusal(reason)?;
        // A refusal is about one caller, and says nothing of how those waiting for it would fare.
        self.on_failure(rule, exchange, cause, Landing::Over)
    }

    /// Answers in place of a failure, if there is anything to answer with.
    fn on_failure(
        &mut self,
        rule: &mut Plan,
        exchange: &Exchange<'_>,
        cause: Cause,
        landing: Landing,
    ) -> Option<Reply> {
        if self.is_settled {
            return None;
        }
        // A gRPC caller can be given nothing better than the status that it has.
        let reply = if exchange.is_grpc() { None } else { self.stand_in(rule, exchange, cause) };
        if !core::mem::replace(&mut self.is_settled, true) {
            exchange.count(rule.unanswered);
        }
        self.stop_sharing(rule, exchange, landing);
        reply
    }

    pub fn on_response(&mut self, rule: &mut Plan, exchange: &Exchange<'_>, recorder: &Recorder) -> Option<Reply> {
        if self.is_settled {
            return None;
        }
        if let Some(cause) = rule.triggers.of_response(exchange) {
            let landing =
                if matches!(exchange.answer(), Some(Answer::Own(_))) { Landing::Over } else { Landing::Failed };
            let reply = self.on_failure(rule, exchange, cause, landing)?;
            return Some(answer::in_place_of_response(reply, exchange));
        }
        self.is_settled = true;
        self.shows_grant =
            exchange.header("origin").is_some() && matches!(exchange.answer(), Some(Answer::Http(..400)));
        let copies = rule.copies.as_ref()?;
        let begun = match &self.resource {
            Ok(_) if is_head(exchange) => Err(NotStored::Method),
            Ok(resource) => copies.begin(exchange, resource, self.began_at, recorder),
            Err(why) => Err(*why),
        };
        match begun {
            Ok(Begun { draft, spares_calls }) => {
                if !spares_calls {
                    self.stop_sharing(rule, exchange, Landing::Unstorable);
                } else if draft.is_none() {
                    self.stop_sharing(rule, exchange, Landing::Over);
                }
                self.draft = draft;
                self.on_response_body(rule, exchange, 0);
            }
            Err(why) => self.give_up(rule, exchange, why),
        }
        None
    }

    pub fn on_response_body(&mut self, rule: &mut Plan, exchange: &Exchange<'_>, length: usize) {
        let (Some(draft), Some(copies), Ok(resource)) = (&mut self.draft, &rule.copies, &self.resource) else { return };
        let result = match draft.recording.add_chunk(exchange, length) {
            Ok(()) if !exchange.response_has_ended() => return,
            Ok(()) => copies.commit(exchange, resource, draft),
            Err(spoiled) => Err(spoiled.into()),
        };
        self.draft = None;
        match result {
            Ok(()) => {
                exchange.count(rule.stored);
                self.stop_sharing(rule, exchange, Landing::Over);
            }
            Err(why) => self.give_up(rule, exchange, why),
        }
    }

    pub fn on_sent(&self, rule: &Plan, exchange: &Exchange<'_>) {
        if self.shows_grant {
            rule.grants.learn(exchange, self.resource.as_deref().ok());
        }
    }

    /// A draft that is still here was cut off, or ended in trailers, which a reply cannot carry.
    pub fn on_done(&mut self, rule: &mut Plan, exchange: &Exchange<'_>) {
        if self.draft.take().is_some() {
            rule.count_not_stored(exchange, NotStored::Incomplete);
        }
        self.stop_sharing(rule, exchange, Landing::Over);
    }

    fn give_up(&mut self, rule: &mut Plan, exchange: &Exchange<'_>, why: NotStored) {
        rule.count_not_stored(exchange, why);
        let is_chance = matches!(why, NotStored::Invalidated | NotStored::Incomplete);
        self.stop_sharing(rule, exchange, if is_chance { Landing::Over } else { Landing::Unstorable });
    }
}

fn is_head(request: &Exchange<'_>) -> bool {
    request.header(":method") == Some(b"HEAD")
}
