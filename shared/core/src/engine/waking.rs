//! Coming back to streams: timers, and wake-ups from this worker and others.
//!
//! A stream is never resumed from another stream's callback, because Envoy pauses whichever stream
//! is current when any reply is sent. The engine sends itself a message instead.

use alloc::vec::Vec;

use zerocopy::FromBytes;

use super::timers::Timer;
use super::{Engine, Flow, Phase, Stage, Stream};
use crate::callout::{CallEvent, CallId};
use crate::env::{Signal, edit};
use crate::{Direction, Duration, Env, Instant, StreamId, Verdict, Wakeup};

/// Envoy nests the replies of one callback on its stack, which overflows at some 300.
const BATCH: usize = 64;

const RETRY_FOCUS: Duration = Duration::from_millis(10);

/// How the engine is coming back at once. A message takes microseconds, and a tick milliseconds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nudge {
    None,
    ByMessage,
    ByTick,
}

impl Engine {
    pub(crate) fn start(&mut self) {
        self.begin_callback();
        self.with_env(|env| self.plugin.space.join_early(env));
        self.call_filters(|stage, env| stage.on_start(env));
    }

    pub(super) fn stop(&mut self) {
        self.begin_callback();
        self.call_filters(|stage, env| stage.on_stop(env));
    }

    fn call_filters(&mut self, call: fn(&mut dyn Stage, &Env<'_>)) {
        for section in self.stages.iter().map(|stage| stage.section()).collect::<Vec<_>>() {
            self.call_filter(section, Direction::Unspecified, call);
        }
    }

    /// When this engine next needs a tick.
    pub(crate) fn next_wake(&self) -> Option<Instant> {
        let filters = edit(&self.plugin.filter_timers, |timers| timers.iter().map(|(at, ..)| *at).min());
        let at_once = (self.nudge == Nudge::ByTick).then_some(Instant::ZERO);
        [filters, at_once, self.timers.earliest()].into_iter().flatten().min()
    }

    pub(crate) fn on_tick(&mut self) {
        self.begin_callback();
        let now = self.with_env(|env| env.now());
        let due: Vec<_> =
            edit(&self.plugin.filter_timers, |timers| timers.extract_if(.., |(at, ..)| *at <= now).collect());
        for (_, section, direction) in due {
            self.call_filter(section, direction, |stage, env| stage.on_timer(env));
        }
        self.serve_streams();
    }

    pub(crate) fn on_message(&mut self) {
        self.begin_callback();
        for _ in 0..BATCH {
            let Some(message) = self.with_env(|env| env.checked(env.host().next_message())).flatten() else { break };
            let Ok(Signal { section, topic, direction }) = Signal::read_from_bytes(&message) else { continue };
            let direction = Direction::from_number(direction.into());
            self.call_filter(section.get(), direction, |stage, env| stage.on_signal(env, topic.get()));
        }
        self.serve_streams();
    }

    /// Takes `event` if the call is this engine's.
    pub(crate) fn on_call(&mut self, call: CallId, event: &mut Option<CallEvent>) {
        let Some(caller) = edit(&self.plugin.callers, |callers| callers.get(&call).copied()) else { return };
        let Some(event) = event.take() else { return };
        if !caller.is_stream || matches!(event, CallEvent::Closed(_)) {
            edit(&self.plugin.callers, |callers| callers.remove(&call));
        }
        self.begin_callback();
        self.call_filter(caller.section, caller.direction, |stage, env| stage.on_call(env, call, event));
        self.serve_streams();
    }

    fn call_filter(&mut self, section: u64, direction: Direction, call: impl FnOnce(&mut dyn Stage, &Env<'_>)) {
        if let Some(stage) = self.stages.iter_mut().find(|stage| stage.section() == section) {
            call(&mut **stage, &Env { plugin: &self.plugin, direction: &direction.into(), section });
        }
    }

    /// Ends the filters' part in every stream that is not held. The streams themselves go on.
    pub(crate) fn release_streams(&mut self) {
        let is_under_way = |stream: &&Stream| matches!(stream.phase, Phase::Upstream | Phase::Responding);
        for id in self.streams.iter().filter(is_under_way).map(|stream| stream.id).collect::<Vec<_>>() {
            if self.with_env(|env| env.checked(env.host().focus(id.context))).is_some() {
                self.on_done(id);
            }
        }
    }

    fn serve_streams(&mut self) {
        self.nudge = Nudge::None;
        let mut woken = self.plugin.woken.take().into_iter();
        let now = self.with_env(|env| env.now());
        let mut has_more = true;
        for _ in 0..BATCH {
            if let Some(id) = woken.next() {
                self.resume(id, Wakeup::Woken);
                continue;
            }
            match self.timers.take_due(now) {
                Some((id, Timer::Hold)) => self.resume(id, Wakeup::Due),
                Some((id, Timer::Alarm { stage })) => self.ring(id, stage),
                None => has_more = false,
            }
            if !has_more {
                break;
            }
        }
        self.plugin.woken.set(woken.chain(self.plugin.woken.take()).collect());
        if has_more {
            self.nudge();
        }
        self.end_callback();
    }

    fn resume(&mut self, id: StreamId, why: Wakeup) {
        let Phase::Held { by } = self.phase(id) else { return };
        self.timers.cancel(id, Timer::Hold);
        if !self.focus(id, Timer::Hold) {
            return;
        }
        self.begin_callback();
        self.set_phase(id, Phase::Deciding);
        let is_spent =
            self.call(id, by, |_, exchange| exchange.deadline().is_some_and(|deadline| deadline.at <= exchange.now()));
        if is_spent == Some(true) && self.send_deadline_exceeded(id) {
            return;
        }
        let verdict = self.call(id, by, |stage, exchange| stage.on_resume(exchange, why)).unwrap_or(Verdict::Continue);
        if self.stops(id, by, verdict) {
            return;
        }
        if self.call(id, by, |_, exchange| exchange.announce_deadline()) == Some(false)
            && self.send_deadline_exceeded(id)
        {
            return;
        }
        self.call(id, by, |_, exchange| exchange.note_held_until(exchange.now()));
        if self.run_request(id, by.saturating_add(1)) == Flow::Continue {
            self.with_env(|env| env.checked(env.host().resume_request()));
        }
    }

    fn ring(&mut self, id: StreamId, stage: usize) {
        if !self.focus(id, Timer::Alarm { stage }) {
            return;
        }
        let reply = self.call(id, stage, |stage, exchange| stage.on_alarm(exchange)).flatten();
        if let (Some(reply), Phase::Held { .. } | Phase::Upstream) = (reply, self.phase(id)) {
            self.send(id, Some(stage), reply);
        }
    }

    /// If the host fails this, the timer is set again, so that the stream is not left hanging.
    fn focus(&mut self, id: StreamId, timer: Timer) -> bool {
        let retry_at =
            self.with_env(|env| env.checked(env.host().focus(id.context)).is_none().then(|| env.now() + RETRY_FOCUS));
        if let Some(at) = retry_at {
            self.timers.set(id, timer, at);
        }
        retry_at.is_none()
    }

    /// Arranges to come back for the streams that this callback woke.
    pub(super) fn end_callback(&mut self) {
        if edit(&self.plugin.woken, |woken| !woken.is_empty()) {
            self.nudge();
        }
    }

    fn nudge(&mut self) {
        if self.nudge != Nudge::ByMessage {
            let sent = self.with_env(|env| env.checked(env.host().send_message(env.worker()?, &[0])));
            self.nudge = if sent.is_some() { Nudge::ByMessage } else { Nudge::ByTick };
        }
    }
}
