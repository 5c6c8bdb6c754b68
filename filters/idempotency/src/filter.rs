//! Hands each callback to the rules that took the request.

use alloc::boxed::Box;
use alloc::vec::Vec;

use seawall_core::callout::{CallEvent, CallId};
use seawall_core::recording::{Recorder, remove_repeated_grants};
use seawall_core::{
    ConfigError, Direction, Env, Exchange, Filter, Hooks, Mode, PerDirection, Reason, Refusal, Reply, Rules, Setup,
    Verdict, Wakeup,
};

use crate::attempt::{Attempt, Scene};
use crate::etcd::{Client, Link, Outbox};
use crate::identity::Body;
use crate::plan::Plan;
use crate::{Config, Store};

/// What a rule takes unless its `match` names methods.
pub const DEFAULT_METHODS: [&str; 4] = ["POST", "PUT", "PATCH", "DELETE"];

/// See the [crate](crate).
pub struct Idempotency {
    rules: Rules<Plan>,
    shared: Shared,
    /// For a request of which the host failed to show enough to tell its rule. `None` if no rule is enforced.
    unreadable: Option<Refusal>,
}

/// What a worker's rules have in common.
pub struct Shared {
    pub recorder: Recorder,
    /// Whether the host has ever shown the body of a request that was held.
    pub is_shown_bodies: bool,
    etcd: Option<Etcd>,
}

struct Etcd {
    link: Link,
    clients: PerDirection<Client>,
    outbox: Outbox,
}

impl Shared {
    pub fn etcd(&mut self, env: &Env<'_>) -> Option<(&mut Client, &Link)> {
        self.etcd.as_mut().map(|etcd| (etcd.clients.get_mut(env), &etcd.link))
    }
}

#[derive(Default)]
pub struct Stream {
    has_been_matched: bool,
    is_replay: bool,
    /// The enforced rule's comes last, after those of any shadow rules.
    attempts: Vec<Attempt>,
    body: Option<Box<Body>>,
}

impl Idempotency {
    fn each(
        &mut self,
        stream: &mut Stream,
        exchange: &mut Exchange<'_>,
        call: &dyn Fn(&mut Attempt, &mut Scene<'_, '_>),
    ) {
        for attempt in &mut stream.attempts {
            if let Some(rule) = self.rules.get(attempt.rule) {
                call(attempt, &mut Scene { rule, shared: &mut self.shared, exchange });
            }
        }
    }

    fn advance(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Verdict {
        let mut verdict = Verdict::Continue;
        for attempt in &mut stream.attempts {
            if let Some(rule) = self.rules.get(attempt.rule) {
                let scene = &mut Scene { rule, shared: &mut self.shared, exchange };
                verdict = attempt.advance(scene, stream.body.as_deref().unwrap_or(&Body::default()));
            }
        }
        stream.is_replay = matches!(&verdict, Verdict::Reply(reply) if reply.reason == Reason::Replayed);
        verdict
    }
}

impl Filter for Idempotency {
    const SECTION: &'static str = "idempotency";
    const HOOKS: Hooks = Hooks::HOLD.and(Hooks::RESPONSE).and(Hooks::RESPONSE_BODY);

    type Config = Config;
    type Stream = Stream;

    fn new(mut config: Config, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        config.rules.iter_mut().for_each(|rule| rule.matcher.default_to_methods(&DEFAULT_METHODS));
        let count = |store| config.rules.iter().filter(|rule| rule.store == Some(store)).count() as u64;
        let (local_rules, etcd_rules) = (count(Store::Local), count(Store::Etcd));
        let etcd = setup.settings().fleet.etcd.clone().filter(|_| etcd_rules > 0).map(|etcd| Etcd {
            link: Link { cluster: etcd.cluster, timeout: etcd.timeout, lost_writes: setup.counter("lost_writes", &[]) },
            clients: PerDirection::default(),
            outbox: Outbox::new(setup),
        });
        let rules = setup.rules(config.rules, |rule, setup| Plan::new(rule, setup, local_rules))?;
        let is_enforced = rules.iter().any(|rule| rule.mode == Mode::Enforce);
        let unreadable = is_enforced.then(|| setup.refusal(Reason::StoreUnavailable, "", None)).transpose()?;
        Ok(Self { rules, shared: Shared { recorder: Recorder::default(), is_shown_bodies: false, etcd }, unreadable })
    }

    fn on_request(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Verdict {
        stream.has_been_matched = true;
        let mut refusal = None;
        for rule in self.rules.applicable(exchange).into_iter().filter_map(|id| self.rules.get(id)) {
            match Attempt::new(rule, exchange) {
                Ok(attempt) => stream.attempts.push(attempt),
                Err(reply) => refusal = reply,
            }
        }
        // What the host failed to show may have been the key, or what a rule matches on.
        if let Some(unreadable) = self.unreadable.as_ref().filter(|_| exchange.has_unread_facts()) {
            let is_safe = matches!(exchange.header(":method"), Some(b"GET" | b"HEAD" | b"OPTIONS"));
            if !is_safe || refusal.is_some() || !stream.attempts.is_empty() {
                refusal = unreadable.issue(exchange);
            }
        }
        match refusal {
            Some(reply) => Verdict::Reply(reply),
            None => self.advance(stream, exchange),
        }
    }

    fn on_request_body(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) {
        self.shared.is_shown_bodies = true;
        let is_wanted = if stream.has_been_matched {
            stream.attempts.last().is_some_and(Attempt::is_reading)
        } else {
            // An earlier filter holds the request, and the host will not show this chunk again.
            self.rules.matching(exchange).any(|rule| rule.reads_content)
        };
        if is_wanted {
            stream.body.get_or_insert_default().read_chunk(exchange);
        }
    }

    fn on_resume(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>, _: Wakeup) -> Verdict {
        self.advance(stream, exchange)
    }

    fn on_response(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>) -> Option<Reply> {
        if stream.is_replay {
            remove_repeated_grants(exchange);
        }
        self.each(stream, exchange, &|attempt, scene| attempt.on_response(scene));
        None
    }

    fn on_response_body(&mut self, stream: &mut Stream, exchange: &mut Exchange<'_>, length: usize) {
        self.each(stream, exchange, &|attempt, scene| attempt.on_response_body(scene, length));
    }

    fn on_done(&mut self, mut stream: Stream, exchange: &mut Exchange<'_>) {
        self.each(&mut stream, exchange, &|attempt, scene| attempt.on_done(scene));
    }

    fn on_start(&mut self, env: &Env<'_>) {
        self.on_timer(env);
    }

    fn on_timer(&mut self, env: &Env<'_>) {
        let Some(Etcd { link, clients, outbox }) = &mut self.shared.etcd else { return };
        clients.get_mut(env).on_timer(env, link, outbox);
    }

    fn on_call(&mut self, env: &Env<'_>, call: CallId, event: CallEvent) {
        if let Some((client, link)) = self.shared.etcd(env) {
            client.on_call(env, link, call, event);
        }
    }

    fn on_stop(&mut self, env: &Env<'_>) {
        let Some(Etcd { link, clients, outbox }) = &self.shared.etcd else { return };
        let swaps: Vec<_> =
            Direction::ALL.into_iter().flat_map(|direction| clients.of(direction).unfinished()).collect();
        if !swaps.is_empty() {
            env.add(link.lost_writes, outbox.leave(env, &swaps));
        }
    }
}
