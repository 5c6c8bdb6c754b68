//! Runs a module's filters on one worker: passes each host callback through them in order, and
//! keeps the requests that they hold.

mod load;
mod stage;
mod timers;
mod waking;

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::OnceCell;

pub(crate) use stage::{Running, Stage};

use self::timers::{Timer, Timers};
use self::waking::Nudge;
use crate::env::{Plugin, edit};
use crate::exchange::Facts;
use crate::{Direction, Env, Exchange, Instant, Reason, Reply, StreamId, Verdict};

/// What the host should do with the part of the stream that it just showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// For a body: keep it, and stop reading from the caller once the buffer is full.
    Pause,
    /// Keep reading the body, show all of it next time, and refuse it once the buffer is full.
    Gather,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Closed,
    Deciding,
    Held {
        by: usize,
    },
    Upstream,
    /// This module has replied; a host takes only one reply.
    Replied,
    Responding,
}

#[derive(Default)]
struct Stream {
    id: StreamId,
    phase: Phase,
    direction: OnceCell<Direction>,
    facts: Facts,
    /// After a reply in place: what to send instead of the next chunk.
    new_body: Option<Rc<[u8]>>,
    /// How much of the request's body has come while it was held.
    held_bytes: usize,
    /// Whether the host will show those bytes again, ahead of the next chunk.
    is_gathering: bool,
}

/// See the [module](self).
pub struct Engine {
    plugin: Plugin,
    stages: Vec<Box<dyn Stage>>,
    /// As long as the most streams that were ever open at once, which the host bounds.
    streams: Vec<Stream>,
    free_slots: Vec<usize>,
    timers: Timers,
    nudge: Nudge,
}

impl Engine {
    pub(crate) fn has_stream(&self, id: StreamId) -> bool {
        self.phase(id) != Phase::Closed
    }

    pub(crate) fn is_in_use(&self) -> bool {
        self.streams.len() > self.free_slots.len() || edit(&self.plugin.callers, |callers| !callers.is_empty())
    }

    pub(crate) fn on_request(&mut self, context: u32, has_body: bool) -> (StreamId, Flow) {
        self.begin_callback();
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.streams.push(Stream::default());
            self.streams.len().saturating_sub(1)
        });
        let id = StreamId { context, slot };
        if let Some(stream) = self.streams.get_mut(slot) {
            (stream.id, stream.phase, stream.facts.request_has_body) = (id, Phase::Deciding, has_body);
        }
        let flow = self.run_request(id, 0);
        self.end_callback();
        (id, flow)
    }

    pub fn on_request_body(&mut self, id: StreamId, length: usize, has_ended: bool) -> Flow {
        if matches!(self.phase(id), Phase::Held { .. }) {
            self.begin_callback();
            self.edit_stream(id, |stream| {
                let start = if stream.is_gathering { stream.held_bytes } else { 0 };
                stream.facts.request_chunk = (start, length.saturating_sub(start));
                stream.held_bytes = stream.held_bytes.saturating_add(length.saturating_sub(start));
                stream.is_gathering = stream.facts.gathers_body;
            });
            self.call_all(id, |stage, exchange| stage.on_request_body(exchange));
        }
        self.on_request_data(id, has_ended)
    }

    /// For a request's trailers, and after each chunk. A host that shows them while the headers are
    /// held would take `Continue` as leave to send the whole request on.
    pub fn on_request_data(&mut self, id: StreamId, has_ended: bool) -> Flow {
        if has_ended {
            self.begin_callback();
            let now = self.with_env(|env| env.now());
            self.edit_stream(id, |stream| stream.facts.request_ended_at = Some(now));
        }
        match self.phase(id) {
            Phase::Held { .. } if self.streams.get(id.slot).is_some_and(|stream| stream.facts.gathers_body) => {
                if has_ended {
                    self.with_env(|env| env.wake(id));
                    self.end_callback();
                }
                Flow::Gather
            }
            Phase::Held { .. } | Phase::Replied => Flow::Pause,
            _ => Flow::Continue,
        }
    }

    pub fn on_response(&mut self, id: StreamId, has_ended: bool) -> Flow {
        self.begin_callback();
        let may_replace = self.phase(id) != Phase::Replied;
        self.edit_stream(id, |stream| {
            (stream.facts.response_headers_are_open, stream.facts.response_has_ended) = (true, has_ended)
        });
        if may_replace {
            self.set_phase(id, Phase::Responding);
        }
        // Every filter sees the real response, even after one has chosen to replace it.
        let mut replacement = None;
        self.call_all(id, |stage, exchange| {
            let reply = stage.on_response(exchange);
            replacement = replacement.take().or(reply);
        });
        let was_replaced = match replacement.filter(|_| may_replace) {
            Some(reply) if reply.in_place => {
                let body = self.call(id, 0, |_, exchange| reply.take_over(exchange));
                self.edit_stream(id, |stream| stream.new_body = body);
                false
            }
            reply => reply.is_some_and(|reply| self.send(id, None, reply)),
        };
        self.edit_stream(id, |stream| stream.facts.response_headers_are_open = false);
        self.end_callback();
        if was_replaced { Flow::Pause } else { Flow::Continue }
    }

    pub fn on_response_body(&mut self, id: StreamId, length: usize, has_ended: bool) {
        let mut new_body = None;
        self.edit_stream(id, |stream| new_body = stream.new_body.as_mut().map(core::mem::take));
        if let Some(body) = new_body {
            self.call(id, 0, |_, exchange| exchange.replace_response_chunk(length, &body));
            return;
        }
        self.on_response_part(id, has_ended, |stage, exchange| stage.on_response_body(exchange, length));
    }

    pub fn on_response_trailers(&mut self, id: StreamId) {
        self.on_response_part(id, true, |stage, exchange| stage.on_response_trailers(exchange));
    }

    fn on_response_part(&mut self, id: StreamId, has_ended: bool, call: impl FnMut(&mut dyn Stage, &mut Exchange<'_>)) {
        self.begin_callback();
        self.edit_stream(id, |stream| stream.facts.response_has_ended = has_ended);
        self.call_all(id, call);
        self.end_callback();
    }

    pub fn on_sent(&mut self, id: StreamId) {
        self.begin_callback();
        self.call_all(id, |stage, exchange| stage.on_sent(exchange));
        self.end_callback();
    }

    pub fn on_done(&mut self, id: StreamId) {
        self.begin_callback();
        self.set_phase(id, Phase::Responding);
        self.call_all(id, |stage, exchange| stage.on_done(exchange));
        self.timers.cancel_all(id);
        if let Some(stream) = self.streams.get_mut(id.slot).filter(|stream| stream.is(id)) {
            stream.facts.note_header_use(&Env { plugin: &self.plugin, direction: &stream.direction, section: 0 });
            *stream = Stream::default();
            self.free_slots.push(id.slot);
        }
        self.end_callback();
    }

    /// Takes a request through the filters from `first` on.
    fn run_request(&mut self, id: StreamId, first: usize) -> Flow {
        for stage in first..self.stages.len() {
            let verdict = self.call(id, stage, |stage, exchange| stage.on_request(exchange));
            if verdict.is_some_and(|verdict| self.stops(id, stage, verdict)) {
                return Flow::Pause;
            }
        }
        self.set_phase(id, Phase::Upstream);
        Flow::Continue
    }

    /// Carries out a verdict, and says whether the request stops at this filter.
    fn stops(&mut self, id: StreamId, stage: usize, verdict: Verdict) -> bool {
        match verdict {
            Verdict::Continue => false,
            Verdict::Reply(reply) => self.send(id, Some(stage), reply),
            Verdict::Hold { until } => {
                let deadline = self.call(id, stage, |_, exchange| exchange.deadline()).flatten();
                if stage.saturating_add(1) < self.stages.len() {
                    self.call(id, stage, |_, exchange| exchange.began());
                }
                self.timers.set(id, Timer::Hold, deadline.map_or(until, |deadline| deadline.at.min(until)));
                self.call(id, stage, |_, exchange| exchange.note_held_until(Instant::MAX));
                self.set_phase(id, Phase::Held { by: stage });
                true
            }
        }
    }

    fn send_deadline_exceeded(&mut self, id: StreamId) -> bool {
        self.send(id, None, Reply::new(Reason::DeadlineExceeded, "held"))
    }

    /// Says whether the host took the reply. If it did not, the request must go on rather than hang.
    fn send(&mut self, id: StreamId, author: Option<usize>, mut reply: Reply) -> bool {
        if self.phase(id) != Phase::Responding {
            for stage in (0..self.stages.len()).rev().filter(|&stage| Some(stage) != author) {
                if reply.reason.is_refusal() {
                    self.call(id, stage, |stage, exchange| stage.on_refusal(exchange, &mut reply));
                }
            }
        }
        let was_sent = self.call(id, 0, |_, exchange| reply.send(exchange)) == Some(true);
        if was_sent {
            self.set_phase(id, Phase::Replied);
        }
        was_sent
    }

    fn call_all(&mut self, id: StreamId, mut call: impl FnMut(&mut dyn Stage, &mut Exchange<'_>)) {
        for stage in (0..self.stages.len()).rev() {
            self.call(id, stage, &mut call);
        }
    }

    /// `None` if the stream has gone.
    fn call<T>(
        &mut self,
        id: StreamId,
        index: usize,
        call: impl FnOnce(&mut dyn Stage, &mut Exchange<'_>) -> T,
    ) -> Option<T> {
        let stream = self.streams.get_mut(id.slot).filter(|stream| stream.is(id))?;
        let stage = self.stages.get_mut(index)?;
        let env = Env { plugin: &self.plugin, direction: &stream.direction, section: stage.section() };
        let result = call(&mut **stage, &mut Exchange { env, id, facts: &mut stream.facts });
        stream.facts.has_unread |= self.plugin.has_failed_to_read.take();
        if let Some(at) = stream.facts.alarm.take() {
            self.timers.set(id, Timer::Alarm { stage: index }, at);
        }
        Some(result)
    }

    fn phase(&self, id: StreamId) -> Phase {
        self.streams.get(id.slot).filter(|stream| stream.is(id)).map_or(Phase::Closed, |stream| stream.phase)
    }

    fn set_phase(&mut self, id: StreamId, phase: Phase) {
        self.edit_stream(id, |stream| {
            stream.phase = phase;
            stream.facts.request_has_left = !matches!(phase, Phase::Deciding | Phase::Held { .. });
        });
    }

    fn edit_stream(&mut self, id: StreamId, edit: impl FnOnce(&mut Stream)) {
        if let Some(stream) = self.streams.get_mut(id.slot).filter(|stream| stream.is(id)) {
            edit(stream);
        }
    }

    fn begin_callback(&self) {
        self.plugin.clock.set((self.plugin.clock.get().0, false));
    }

    /// For work that belongs to no stream.
    pub(crate) fn with_env<T>(&self, work: impl FnOnce(&Env<'_>) -> T) -> T {
        work(&Env { plugin: &self.plugin, direction: &Direction::Unspecified.into(), section: 0 })
    }
}

impl Stream {
    fn is(&self, id: StreamId) -> bool {
        self.id == id && self.phase != Phase::Closed
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.stop();
        self.with_env(|env| self.plugin.space.leave(env));
    }
}
