//! Drives two workers through requests, on a fake clock.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use wasmtime::{Instance, Store, Val};

use crate::imports::{Worker, instantiate};
use crate::world::{Stream, World};
use crate::{Host, Message, modules};

const WORKERS: usize = 2;
const ROOT: u32 = 1;
const CONTINUE: i32 = 0;

/// One request.
#[derive(Clone, Copy, Debug)]
pub struct Call(u32);

pub struct Proxy {
    host: Host,
    world: Rc<RefCell<World>>,
    workers: Vec<(Store<Worker>, Instance)>,
}

impl Proxy {
    /// Loads `dist/MODULE.wasm` with a JSON configuration. The error is what the log says.
    pub fn start(host: Host, module: &str, configuration: &str) -> Result<Self, String> {
        let module = modules::compiled(module);
        if host == Host::Nginx && module.get_export("proxy_on_vm_start").is_none() {
            return Err("the filter has no on_vm_start".into());
        }
        let world = Rc::new(RefCell::new(World::new(host, configuration)));
        let mut proxy = Self { host, world, workers: Vec::new() };
        for index in 0..WORKERS {
            let mut store = Store::new(module.engine(), Worker { world: Rc::clone(&proxy.world), index, context: 0 });
            let instance = instantiate(&mut store, &module);
            instance.get_func(&mut store, "_initialize").unwrap().call(&mut store, &[], &mut []).unwrap();
            proxy.workers.push((store, instance));
            proxy.enter(index, "context_create", &[ROOT, 0]);
            assert_ne!(proxy.enter(index, "vm_start", &[ROOT, 0]), Some(0));
            if proxy.enter(index, "configure", &[ROOT, configuration.len() as u32]) != Some(1) {
                return Err(proxy.world.borrow().log.join("\n"));
            }
        }
        proxy.advance(5);
        Ok(proxy)
    }

    /// Sends a request without a body to the next worker in turn.
    pub fn send(&mut self, request: Message) -> Call {
        let count = self.world.borrow().streams.len();
        let (call, worker) = (Call(ROOT + 1 + count as u32), count % WORKERS);
        self.world.borrow_mut().streams.insert(call.0, Stream { worker, request, ..Stream::default() });
        self.enter(worker, "context_create", &[call.0, ROOT]);
        let action = self.enter(worker, "request_headers", &[call.0, 0, self.host.says_ended(true).into()]);
        let is_held = action != Some(CONTINUE) && self.stream(call).reply.is_none();
        assert!(!is_held || self.host == Host::EnvoyLike, "{} can never resume this request", self.host.name());
        self.stream(call).has_left = action == Some(CONTINUE);
        self.settle();
        call
    }

    /// One whole exchange: what the caller gets if the upstream answers `response` at once.
    pub fn call(&mut self, request: Message, response: Message) -> Message {
        let call = self.send(request);
        if self.upstream_got(call).is_some() {
            self.respond(call, response);
        }
        self.response(call).expect("the request is held")
    }

    pub fn upstream_got(&self, call: Call) -> Option<Message> {
        let stream = self.stream(call);
        stream.has_left.then(|| stream.request.clone())
    }

    pub fn response(&self, call: Call) -> Option<Message> {
        self.stream(call).response.clone()
    }

    pub fn respond(&mut self, call: Call, response: Message) {
        self.stream(call).ending = ("via_upstream", 0);
        self.finish(call, response, true);
        self.settle();
    }

    /// The upstream refuses the connection, and the proxy answers for it.
    pub fn fail_to_connect(&mut self, call: Call) {
        self.stream(call).ending = ("upstream_reset_before_response_started", 0x20);
        let status = if self.host == Host::EnvoyLike { 503 } else { 502 };
        self.finish(call, Message::response(status, "cannot connect"), self.host.shows_own_responses());
        self.settle();
    }

    pub fn advance(&mut self, millis: u64) {
        let end = self.world.borrow().millis + millis;
        loop {
            let mut world = self.world.borrow_mut();
            let next = world.ticks.iter().map(|(worker, (at, period))| (*at, *period, *worker)).min();
            let Some((at, period, worker)) = next.filter(|(at, ..)| *at <= end) else { break world.millis = end };
            world.millis = at;
            world.ticks.insert(worker, (at + period, period));
            drop(world);
            self.enter(worker, "tick", &[ROOT]);
            self.settle();
        }
    }

    /// Drops the keys of shared data whose place in order `is_evicted` picks, as nginx does when its zone is full.
    pub fn evict(&mut self, is_evicted: impl Fn(usize) -> bool) {
        let mut places = 0..;
        self.world.borrow_mut().shared.retain(|_, _| !places.next().is_some_and(&is_evicted));
    }

    /// `None` on a host without metrics.
    pub fn metric(&self, name: &str) -> Option<i64> {
        self.world.borrow().metrics.iter().find(|(other, ..)| other == name).map(|(.., value)| *value)
    }

    /// The service and method of each.
    pub fn grpc_calls(&self) -> Vec<String> {
        self.world.borrow().grpc_calls.clone()
    }

    fn finish(&mut self, call: Call, response: Message, is_shown: bool) {
        let (worker, length) = (self.stream(call).worker, response.body.len() as u32);
        self.stream(call).response = Some(response);
        if is_shown {
            let action = self.enter(worker, "response_headers", &[call.0, 0, self.host.says_ended(length == 0).into()]);
            let replacement = self.stream(call).reply.take();
            let is_untouched = replacement.is_none() && action.is_none_or(|action| action == CONTINUE);
            assert!(is_untouched || self.host == Host::EnvoyLike, "{} cannot replace a response", self.host.name());
            if replacement.is_some() {
                self.stream(call).response = replacement;
            } else if length > 0 || !self.host.says_ended(true) {
                self.enter(worker, "response_body", &[call.0, length, 1]);
            }
        }
        for callback in ["done", "log", "delete"] {
            self.enter(worker, callback, &[call.0]);
        }
        self.stream(call).is_done = true;
    }

    /// Delivers the replies and messages that callbacks left.
    fn settle(&mut self) {
        loop {
            let mut world = self.world.borrow_mut();
            let mut open = world.streams.iter_mut().filter(|(_, stream)| !stream.is_done);
            if let Some((context, reply)) = open.find_map(|(context, stream)| Some((*context, stream.reply.take()?))) {
                drop(world);
                self.finish(Call(context), reply, self.host.shows_own_responses());
            } else if let Some(queue) = world.ready_queues.pop_front() {
                let worker = world.queues[queue].0;
                drop(world);
                self.enter(worker, "queue_ready", &[ROOT, queue as u32 + 1]);
            } else {
                return;
            }
        }
    }

    /// Runs `proxy_on_CALLBACK`, whose first argument is its context. `None` if it returns nothing.
    fn enter(&mut self, worker: usize, callback: &str, arguments: &[u32]) -> Option<i32> {
        let (store, instance) = &mut self.workers[worker];
        let Some(function) = instance.get_func(&mut *store, &format!("proxy_on_{callback}")) else {
            let objection = self.host.objection_to_missing(callback);
            return objection.map(|what| panic!("{} {what} without on_{callback}", self.host.name()));
        };
        store.data_mut().context = arguments[0];
        let arguments: Vec<Val> = arguments.iter().map(|&number| Val::I32(number as i32)).collect();
        let mut results = vec![Val::I32(0); function.ty(&*store).results().len()];
        if let Err(error) = function.call(store, &arguments, &mut results) {
            panic!("on_{callback}: {error:?}\n{:#?}", self.world.borrow().log);
        }
        results.first().map(Val::unwrap_i32)
    }

    fn stream(&self, call: Call) -> RefMut<'_, Stream> {
        RefMut::map(self.world.borrow_mut(), |world| world.streams.get_mut(&call.0).expect("a call keeps its stream"))
    }
}
