//! The filter: a request's life, from finding its rules to giving back its slots.

use seawall_core::callout::{CallEvent, CallId};
use seawall_core::config::ensure;
use seawall_core::{
    ConfigError, Duration, Env, Exchange, Filter, Hooks, Instant, Reply, Rules, Setup, Verdict, Wakeup,
};
use smallvec::SmallVec;

use crate::admission::{Admission, paired};
use crate::claim::Claim;
use crate::client::SeparateLanes;
use crate::fleet::{Calls, Service};
use crate::meter::RENEW_SLOTS_EVERY;
use crate::policy::Policy;
use crate::{Config, When, fields};

/// Each has a table of its own.
const MOST_OVERRIDES: usize = 4_096;

/// On one worker. Each key's queue is bounded by `max_wait`, but clients choose how many keys there are.
pub(crate) const MOST_WAITING: u32 = 10_000;

pub struct RateLimit {
    rules: Rules<Policy>,
    separate_lanes: SeparateLanes,
    waiting: u32,
    /// Absent without a rate limit service.
    calls: Option<Calls>,
    /// Whether any rule has work to do after a request has gone on.
    follows_requests: bool,
}

#[derive(Default)]
pub struct Stream {
    claims: SmallVec<[Claim; 1]>,
    held_since: Option<Instant>,
    awaits_service_since: Option<Instant>,
}

impl Filter for RateLimit {
    const SECTION: &'static str = "rate_limit";
    const HOOKS: Hooks = Hooks::HOLD.and(Hooks::RESPONSE);

    type Config = Config;
    type Stream = Stream;

    fn new(config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let overrides = config.rules.iter().flat_map(|rule| &rule.overrides).count();
        let mend = "list the keys that share a limit in one `match`";
        ensure(overrides <= MOST_OVERRIDES, "rules", format_args!("over {MOST_OVERRIDES} overrides in all; {mend}"))?;
        let service = Service::new(setup);
        let rules = setup.rules(config.rules, |rule, setup| Policy::new(rule, service.as_ref(), setup))?;
        let follows_requests = rules.iter().any(|rule| rule.follows_requests());
        Ok(Self {
            rules,
            separate_lanes: SeparateLanes::new(config.separate_lanes)?,
            waiting: 0,
            calls: service.map(|_| Calls::default()),
            follows_requests,
        })
    }

    fn on_request(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Verdict {
        for rule in self.rules.matching(exchange) {
            if let Some(denial) = rule.denial(exchange) {
                if let Some(reply) = denial.issue(exchange) {
                    stream.claims.clear();
                    return Verdict::Reply(reply);
                }
            } else if let Some(exempt) = rule.exemption(exchange) {
                exchange.count(exempt);
            } else if let Some(claim) = Claim::new(rule, exchange, self.separate_lanes.of(exchange)) {
                stream.claims.push(claim);
            }
        }
        let waited = if self.waiting < MOST_WAITING { Duration::ZERO } else { Duration::MAX };
        self.admit(stream, exchange, waited, waited)
    }

    fn on_resume(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>, _: Wakeup) -> Verdict {
        self.stop_awaiting_service(stream, exchange);
        let since = |then: Option<Instant>| then.map_or(Duration::ZERO, |then| exchange.now() - then);
        let (waited, waited_on_service) = (since(stream.held_since), since(stream.awaits_service_since));
        self.admit(stream, exchange, waited, waited_on_service)
    }

    fn on_response(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        if stream.claims.is_empty() || stream.held_since.is_some() {
            return None;
        }
        for (claim, policy) in paired(&self.rules, &mut stream.claims) {
            if let Some(hold_off) = &policy.hold_off {
                hold_off.observe(exchange, claim.demand.client);
            }
        }
        for (name, value) in fields::of(&self.rules, &stream.claims, When::Always) {
            if fields::LISTS.contains(&name) {
                exchange.add_response_header(name, value);
            } else {
                exchange.set_response_header(name, value);
            }
        }
        for (claim, policy) in paired(&self.rules, &mut stream.claims) {
            if claim.holds_slot(policy) && is_open_ended(exchange) {
                claim.refund(policy, exchange);
            }
        }
        None
    }

    fn on_alarm(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        for (claim, policy) in paired(&self.rules, &mut stream.claims) {
            if claim.holds_slot(policy) {
                claim.renew(policy, exchange);
            }
        }
        self.plan_renewal(stream, exchange);
        None
    }

    fn on_done(&mut self, mut stream: Stream, exchange: &mut Exchange<'_>) {
        self.stop_awaiting_service(&mut stream, exchange);
        let never_left = self.stop_waiting(&mut stream);
        for (claim, policy) in paired(&self.rules, &mut stream.claims) {
            if never_left || claim.holds_slot(policy) {
                claim.refund(policy, exchange);
            }
        }
    }

    fn on_call(&mut self, env: &Env<'_>, call: CallId, event: CallEvent) {
        if let Some(calls) = &mut self.calls {
            calls.on_call(&self.rules, env, call, event);
        }
    }
}

impl RateLimit {
    fn admit(
        &mut self,
        stream: &mut Stream,
        exchange: &mut Exchange<'_>,
        waited: Duration,
        waited_on_service: Duration,
    ) -> Verdict {
        let verdict =
            Admission { rules: &self.rules, env: exchange, waited, waited_on_service }.decide(&mut stream.claims);
        if let Some(calls) = &mut self.calls {
            let awaits = calls.serve(&self.rules, exchange, exchange.id(), &mut stream.claims);
            stream.awaits_service_since = awaits.then(|| stream.awaits_service_since.unwrap_or_else(|| exchange.now()));
        }
        match verdict {
            Verdict::Hold { .. } if stream.held_since.is_some() => {}
            Verdict::Hold { .. } => {
                stream.held_since = Some(exchange.now());
                self.waiting = self.waiting.saturating_add(1);
            }
            Verdict::Continue if self.follows_requests => {
                self.stop_waiting(stream);
                self.plan_renewal(stream, exchange);
            }
            Verdict::Continue | Verdict::Reply(_) => {
                self.stop_waiting(stream);
                stream.claims.clear();
            }
        }
        verdict
    }

    fn stop_awaiting_service(&mut self, stream: &mut Stream, exchange: &Exchange<'_>) {
        if let Some(calls) = self.calls.as_mut().filter(|_| stream.awaits_service_since.is_some()) {
            calls.forget(exchange.id(), &mut stream.claims);
        }
    }

    /// Says whether the request was waiting.
    fn stop_waiting(&mut self, stream: &mut Stream) -> bool {
        let was_waiting = stream.held_since.take().is_some();
        self.waiting = self.waiting.saturating_sub(was_waiting.into());
        was_waiting
    }

    fn plan_renewal(&self, stream: &mut Stream, exchange: &mut Exchange<'_>) {
        if paired(&self.rules, &mut stream.claims).any(|(claim, policy)| claim.holds_slot(policy)) {
            exchange.set_alarm(exchange.now() + RENEW_SLOTS_EVERY);
        }
    }
}

/// WebSockets, event streams and gRPC streams may stay open for days, mostly idle.
fn is_open_ended(exchange: &Exchange<'_>) -> bool {
    let is_stream = |kind: &[u8]| kind.starts_with(b"text/event-stream") || kind.starts_with(b"application/grpc");
    exchange.status() == Some(101) || exchange.response_header("content-type").is_some_and(is_stream)
}
