//! One worker's instance of a plugin: the engine that takes new requests, any that live switches
//! have replaced, and the host's one tick, which they share.

mod switching;

use alloc::boxed::Box;
use alloc::vec::Vec;

use self::switching::Switching;
use crate::callout::{CallEvent, CallId};
use crate::config::Node;
use crate::engine::{Engine, Flow};
use crate::host::Host;
use crate::switches::check_plans;
use crate::{ConfigError, Instant, Kind, StreamId};

/// Each engine gets a host of its own, and with it its own mailbox.
pub type NewHost = Box<dyn Fn() -> Box<dyn Host>>;

/// See the [module](self).
pub struct Runtime {
    current: Engine,
    /// Oldest first. Each stays until its streams and calls have ended.
    replaced: Vec<Engine>,
    switching: Option<Box<Switching>>,
    has_started: bool,
    /// When the host's tick is set to come.
    next_tick: Option<Instant>,
}

impl Runtime {
    /// Loads those of `kinds` that `document` has a section for. It writes no shared data, because
    /// a host also does this in a VM that it then throws away without notice.
    pub fn new(kinds: &'static [Kind], document: &Node, new_host: NewHost) -> Result<Self, ConfigError> {
        let loaded = Engine::load(kinds, document, new_host())?;
        let check = |edited: &Node| Engine::load(kinds, edited, new_host()).map(drop);
        check_plans(document, &loaded.settings().plans, check).map_err(|error| error.with_value_from(document))?;
        let has_etcd = loaded.settings().fleet.etcd.is_some();
        let switching = has_etcd.then(|| Switching::new(kinds, document, new_host).map(Box::new)).transpose()?;
        let mut runtime =
            Self { current: loaded.accept(), replaced: Vec::new(), switching, has_started: false, next_tick: None };
        // Only a VM that will serve lives to see a tick, so that is when it starts.
        runtime.tick_by(Instant::ZERO);
        Ok(runtime)
    }

    /// Starts a stream. `context` is the host's name for it.
    pub fn on_request(&mut self, context: u32, has_body: bool) -> (StreamId, Flow) {
        self.start();
        let started = self.current.on_request(context, has_body);
        self.after_callback();
        started
    }

    /// Runs one of a stream's later callbacks on the engine that it began with.
    pub fn on_stream<T>(&mut self, id: StreamId, callback: impl FnOnce(&mut Engine, StreamId) -> T) -> T {
        let engine = self.replaced.iter_mut().find(|engine| engine.has_stream(id)).unwrap_or(&mut self.current);
        let result = callback(engine, id);
        self.after_callback();
        result
    }

    pub fn on_tick(&mut self) {
        self.start();
        self.next_tick = None;
        self.for_each_engine(Engine::on_tick);
        // An idle filter uses no CPU.
        if self.next_tick.is_none() && self.next_wake().is_none() {
            self.current.with_env(|env| env.checked(env.host().set_tick_period(0)));
        }
    }

    /// The host calls this once for each message to any of the mailboxes.
    pub fn on_message(&mut self) {
        self.for_each_engine(Engine::on_message);
    }

    pub fn on_call(&mut self, call: CallId, event: CallEvent) {
        let mut event = Some(event);
        self.for_each_engine(|engine| engine.on_call(call, &mut event));
    }

    fn for_each_engine(&mut self, callback: impl FnMut(&mut Engine)) {
        let control = self.switching.as_mut().map(|switching| &mut switching.control);
        self.replaced.iter_mut().chain([&mut self.current]).chain(control).for_each(callback);
        self.follow_switches();
        self.retire_oldest();
        self.after_callback();
    }

    fn start(&mut self) {
        if !self.has_started {
            self.has_started = true;
            self.current.start();
            if let Some(switching) = &mut self.switching {
                switching.control.start();
            }
            self.follow_switches();
        }
    }

    fn after_callback(&mut self) {
        self.replaced.retain(Engine::is_in_use);
        if let Some(at) = self.next_wake() {
            self.tick_by(at);
        }
    }

    fn next_wake(&self) -> Option<Instant> {
        let control = self.switching.as_ref().map(|switching| &switching.control);
        self.replaced.iter().chain([&self.current]).chain(control).filter_map(Engine::next_wake).min()
    }

    fn tick_by(&mut self, at: Instant) {
        // Setting the period restarts it, so doing that on every request would put it off for ever.
        if self.next_tick.is_none_or(|next| at < next) {
            let set = self.current.with_env(|env| {
                let wait = (at - env.read_clock()).as_millis_ceil().max(1).try_into().unwrap_or(u32::MAX);
                env.checked(env.host().set_tick_period(wait))
            });
            self.next_tick = set.map(|()| at).or(self.next_tick);
        }
    }
}
