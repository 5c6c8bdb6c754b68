use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::rc::Rc;

use seawall_core::config::Node;
use seawall_core::runtime::Runtime;
use seawall_core::{ConfigError, Duration, Instant, Kind, UnixTime};

use crate::host::SimHost;
use crate::world::{Deferred, Hostcall, Instance, World};
use crate::{Call, Faults, Request, Response};

/// Something for [`Proxy::race`] to do.
pub type Action = Box<dyn FnOnce(&Proxy)>;

/// How many workers can be stopped mid-callback at once in a race.
const DEEPEST_RACE: usize = 16;

/// A handle to one simulated proxy; clones share it.
#[derive(Clone)]
pub struct Proxy(pub(crate) Rc<RefCell<World>>);

impl Proxy {
    /// `config` is JSON. Panics if it is rejected.
    #[track_caller]
    pub fn start(kinds: &'static [Kind], config: impl Display, workers: usize) -> Self {
        Self::try_start(kinds, config, workers, 0).unwrap_or_else(|error| panic!("rejected: {error}"))
    }

    pub fn try_start(
        kinds: &'static [Kind],
        config: impl Display,
        workers: usize,
        seed: u64,
    ) -> Result<Self, ConfigError> {
        Self::from_document(kinds, &Node::parse(config.to_string().as_bytes())?, workers, seed)
    }

    pub fn from_document(
        kinds: &'static [Kind],
        document: &Node,
        workers: usize,
        seed: u64,
    ) -> Result<Self, ConfigError> {
        let proxy = Self(Rc::new(RefCell::new(World::new(kinds, seed))));
        proxy.load(document, 0..workers).map(|()| proxy)
    }

    /// The log line that rejects `config`. Panics if it is accepted.
    #[track_caller]
    pub fn rejection(kinds: &'static [Kind], config: impl Display) -> String {
        Self::try_start(kinds, config, 1, 0).err().expect("the configuration was accepted").to_string()
    }

    /// Gives new requests to a new configuration. The old one stays until its streams end.
    pub fn reload(&self, config: impl Display) -> Result<(), ConfigError> {
        self.load(&Node::parse(config.to_string().as_bytes())?, 0..self.workers())
    }

    /// Kills a worker's VM, which releases nothing, and starts a new one with `config`.
    pub fn kill(&self, worker: usize, config: impl Display) -> Result<(), ConfigError> {
        for instance in self.0.borrow_mut().instances.iter_mut().filter(|instance| instance.worker == worker) {
            (instance.is_dead, instance.tick) = (true, None);
        }
        // In a race, nothing may be sent to the worker until it has its new VM.
        self.0.borrow_mut().busy.push(worker);
        let loaded = Node::parse(config.to_string().as_bytes()).and_then(|node| self.load(&node, worker..worker + 1));
        self.0.borrow_mut().busy.pop();
        self.settle();
        loaded
    }

    fn load(&self, document: &Node, workers: std::ops::Range<usize>) -> Result<(), ConfigError> {
        for worker in workers {
            let (kinds, instance) = {
                let mut world = self.0.borrow_mut();

                world.instances.push(Instance {
                    worker,
                    runtime: None,
                    is_dead: false,
                    open_streams: 0,
                    tick: None,
                    focus: None,
                });
                (world.kinds, world.instances.len() - 1)
            };
            let world = Rc::downgrade(&self.0);
            let runtime =
                Runtime::new(kinds, document, Box::new(move || Box::new(SimHost::new(world.clone(), instance))))?;
            let mut world = self.0.borrow_mut();
            world.instances[instance].runtime = Some(Rc::new(RefCell::new(runtime)));
            match world.current.get_mut(worker) {
                Some(current) => *current = instance,
                None => world.current.push(instance),
            }
        }
        let instances = self.0.borrow().instances.len();
        (0..instances).for_each(|instance| self.unload_if_drained(instance));
        Ok(())
    }

    pub(crate) fn unload_if_drained(&self, index: usize) {
        let mut world = self.0.borrow_mut();
        let is_current = world.current.contains(&index);
        let instance = &mut world.instances[index];
        if !is_current && instance.open_streams == 0 {
            let runtime = instance.runtime.take();
            instance.tick = None;
            // Unloading makes hostcalls.
            drop(world);
            drop(runtime);
        }
    }

    pub fn workers(&self) -> usize {
        self.0.borrow().current.len()
    }

    /// Sends a request to the next worker in turn.
    pub fn send(&self, request: Request) -> Call {
        let worker = {
            let mut world = self.0.borrow_mut();
            world.next_worker += 1;
            (world.next_worker - 1) % world.current.len()
        };
        self.send_to(worker, request)
    }

    pub fn send_to(&self, worker: usize, request: Request) -> Call {
        Call::begin(self, worker, request)
    }

    /// One whole exchange: what the caller gets if the upstream answers `response` at once.
    #[track_caller]
    pub fn call(&self, request: Request, response: Response) -> Response {
        let call = self.send(request);
        if call.is_upstream() {
            call.respond(response);
        }
        call.response().expect("the request is held")
    }

    /// Does all of `actions` as if at once: each may be stopped at any use of shared data while
    /// others run. An action must touch only the worker that it is paired with.
    pub fn race(&self, actions: impl IntoIterator<Item = (usize, Action)>) {
        self.0.borrow_mut().racing.extend(actions);
        while let Some(action) = self.take_racer() {
            action(self);
        }
    }

    /// Sends the requests as if at once, spread over the workers.
    pub fn send_together(&self, requests: impl IntoIterator<Item = Request>) -> Vec<Call> {
        let calls = Rc::new(RefCell::new(BTreeMap::new()));
        let workers = self.workers();
        let actions = requests.into_iter().enumerate().map(|(index, request)| {
            let calls = Rc::clone(&calls);
            let send = move |proxy: &Proxy| {
                let call = proxy.send_to(index % workers, request);
                calls.borrow_mut().insert(index, call);
            };
            (index % workers, Box::new(send) as Action)
        });
        self.race(actions.collect::<Vec<_>>());
        calls.take().into_values().collect()
    }

    pub(crate) fn let_another_worker_in(&self) {
        let should = {
            let mut world = self.0.borrow_mut();
            !world.racing.is_empty() && world.busy.len() < DEEPEST_RACE && world.happens(0.4)
        };
        if let Some(action) = should.then(|| self.take_racer()).flatten() {
            action(self);
        }
    }

    fn take_racer(&self) -> Option<Action> {
        let world = &mut *self.0.borrow_mut();
        let start = world.random.usize(..world.racing.len().max(1));
        let mut places = (start..world.racing.len()).chain(0..start);
        let place = places.find(|&place| !world.busy.contains(&world.racing[place].0))?;
        Some(world.racing.swap_remove(place).1)
    }

    /// Moves both clocks on, running each tick at its time.
    pub fn advance(&self, by: Duration) {
        let end = self.now() + by;
        while let Some((at, instance)) = self.earliest_tick().filter(|(at, _)| *at <= end) {
            {
                let mut world = self.0.borrow_mut();
                world.move_clocks_to(at);
                let tick = &mut world.instances[instance].tick;
                *tick = tick.map(|(_, period)| (at + period, period));
            }
            self.enter(instance, None, Runtime::on_tick);
            self.settle();
        }
        self.0.borrow_mut().move_clocks_to(end);
    }

    /// When any worker will next run by itself. `None` means that the proxy is idle.
    pub fn next_tick(&self) -> Option<Instant> {
        self.earliest_tick().map(|(at, _)| at)
    }

    fn earliest_tick(&self) -> Option<(Instant, usize)> {
        let world = self.0.borrow();
        world.instances.iter().enumerate().filter_map(|(index, instance)| Some((instance.tick?.0, index))).min()
    }

    /// Runs one callback. `None` if the instance has gone.
    pub(crate) fn enter<T>(
        &self,
        index: usize,
        focus: Option<u32>,
        callback: impl FnOnce(&mut Runtime) -> T,
    ) -> Option<T> {
        let runtime = {
            let world = &mut *self.0.borrow_mut();
            let instance = &mut world.instances[index];
            let runtime = instance.runtime.clone().filter(|_| !instance.is_dead)?;
            instance.focus = focus;
            world.busy.push(instance.worker);
            runtime
        };
        let result = callback(&mut runtime.borrow_mut());
        self.0.borrow_mut().busy.pop();
        Some(result)
    }

    /// Delivers the replies and messages that callbacks left, once no worker is mid-callback.
    pub(crate) fn settle(&self) {
        loop {
            let next = {
                let mut world = self.0.borrow_mut();
                if world.busy.is_empty() { world.deferred.pop_front() } else { None }
            };
            match next {
                Some(Deferred::Reply(context)) => crate::call::deliver_reply(self, context),
                Some(Deferred::Message(instance)) => _ = self.enter(instance, None, Runtime::on_message),
                None => return,
            }
        }
    }

    pub fn now(&self) -> Instant {
        self.0.borrow().now
    }

    /// It starts at 1,700,000,000 s.
    pub fn unix_time(&self) -> UnixTime {
        self.0.borrow().unix_time
    }

    /// Steps the wall clock alone.
    pub fn set_unix_time(&self, time: UnixTime) {
        self.0.borrow_mut().unix_time = time;
    }

    pub fn set_faults(&self, faults: Faults) {
        self.0.borrow_mut().faults = faults;
    }

    /// `name` is without the leading `seawall.`. A histogram gives its number of samples.
    #[track_caller]
    pub fn metric(&self, name: &str) -> i64 {
        let world = self.0.borrow();
        let id = world.metric_ids.get(&format!("seawall.{name}"));
        let id = id.unwrap_or_else(|| panic!("no metric {name} among {:#?}", world.metric_ids.keys()));
        world.metrics[*id as usize].0
    }

    pub fn metrics(&self) -> BTreeMap<String, i64> {
        let world = self.0.borrow();
        world.metric_ids.iter().map(|(name, id)| (name.clone(), world.metrics[*id as usize].0)).collect()
    }

    pub fn log(&self) -> Vec<String> {
        self.0.borrow().log.clone()
    }

    /// How often each hostcall was made since this was last asked. `swap_lost` counts lost races,
    /// and `got_shared_bytes` the reads that found something.
    pub fn take_hostcalls(&self) -> BTreeMap<&'static str, u64> {
        std::mem::take(&mut self.0.borrow_mut().hostcalls)
    }

    /// Does `work`, and gives the hostcalls that it caused, in order.
    pub fn record<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<Hostcall>) {
        self.0.borrow_mut().recorded = Some(Vec::new());
        (work(), self.0.borrow_mut().recorded.take().unwrap_or_default())
    }

    /// The [`Call::id`] of each held request that went upstream since this was last asked, in order.
    pub fn take_resumed(&self) -> Vec<u32> {
        std::mem::take(&mut self.0.borrow_mut().resumed)
    }

    /// Changes the stored bytes of the key that has this place in order, if there is one.
    pub fn edit_shared_value(&self, place: usize, edit: impl FnOnce(&mut Vec<u8>)) {
        let mut world = self.0.borrow_mut();
        let in_order: BTreeMap<_, _> = world.shared.iter_mut().collect();
        if let Some((value, _)) = in_order.into_values().nth(place) {
            edit(value);
        }
    }

    /// The number of keys in shared data, and the bytes of their values.
    pub fn shared_data_size(&self) -> (usize, usize) {
        let world = self.0.borrow();
        (world.shared.len(), world.shared.values().map(|(value, _)| value.len()).sum())
    }
}
