//! Coming back to streams: timers, and wake-ups from this worker and others.
//!
//! A stream is never resumed from another stream's callback, because Envoy pauses whichever stream
//! is current when any reply is sent. The engine sends itself a message instead.

use core::cell::OnceCell;

use zerocopy::FromBytes;

use super::timers::Timer;
use super::{Engine, Flow, Phase};
use crate::env::Signal;
use crate::{Direction, Duration, Env, Instant, StreamId, Verdict, Wakeup};

/// Envoy nests the replies of one callback on its stack, which overflows at some 300.
const BATCH: usize = 64;

const RETRY_FOCUS: Duration = Duration::from_millis(10);

impl Engine {
    pub fn on_tick(&mut self) {
        self.begin_callback();
        self.with_env(|env| self.plugin.space.join_early(env));
        if !core::mem::replace(&mut self.has_started, true) {
            let direction = OnceCell::from(Direction::Unspecified);
            for stage in &mut self.stages {
                stage.on_start(&Env { plugin: &self.plugin, direction: &direction, section: stage.section() });
            }
        }
        self.timers.next_tick = None;
        self.serve_streams();
        // An idle filter uses no CPU.
        if self.timers.next_tick.is_none() && self.timers.earliest().is_none() {
            self.with_env(|env| env.checked(env.host().set_tick_period(0)));
        }
    }

    /// The host calls this once for each message.
    pub fn on_message(&mut self) {
        self.begin_callback();
        for _ in 0..BATCH {
            let Some(message) = self.with_env(|env| env.checked(env.host().next_message())).flatten() else { break };
            let Ok(signal) = Signal::read_from_bytes(&message) else { continue };
            let (section, direction) =
                (signal.section.get(), OnceCell::from(Direction::from_number(signal.direction.into())));
            if let Some(stage) = self.stages.iter_mut().find(|stage| stage.section() == section) {
                stage.on_signal(&Env { plugin: &self.plugin, direction: &direction, section }, signal.topic.get());
            }
        }
        self.serve_streams();
    }

    fn serve_streams(&mut self) {
        self.is_nudged = false;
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

    /// Arranges to come back for whatever this callback left waiting.
    pub(super) fn end_callback(&mut self) {
        let woken = self.plugin.woken.take();
        if !woken.is_empty() {
            self.plugin.woken.set(woken);
            self.nudge();
        }
        if let Some(earliest) = self.timers.earliest() {
            self.tick_by(earliest);
        }
    }

    /// Comes back at once: a message takes microseconds, and a tick milliseconds.
    fn nudge(&mut self) {
        if !self.is_nudged {
            self.is_nudged = self.with_env(|env| env.checked(env.host().send_message(env.worker()?, &[0]))).is_some();
        }
        if !self.is_nudged {
            self.tick_by(Instant::ZERO);
        }
    }

    pub(super) fn tick_by(&mut self, at: Instant) {
        // Setting the period restarts it, so doing that on every request would put it off for ever.
        if self.timers.next_tick.is_none_or(|next| at < next) {
            let set = self.with_env(|env| {
                let wait = (at - env.now()).as_millis_ceil().max(1).try_into().unwrap_or(u32::MAX);
                env.checked(env.host().set_tick_period(wait))
            });
            self.timers.next_tick = set.map(|()| at).or(self.timers.next_tick);
        }
    }
}
