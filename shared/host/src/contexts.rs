//! Hands the SDK's callbacks to the runtime.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use log::Level;
use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::{Action, ContextType, NewRootContext};
use seawall_core::config::Node;
use seawall_core::engine::{Engine, Flow};
use seawall_core::host::Host;
use seawall_core::runtime::Runtime;
use seawall_core::{ConfigError, Kind, StreamId};

use crate::dialect::Dialect;
use crate::wasm_host::{WasmHost, write_log};
use crate::{abi, request_body};

const PLUGIN_CONFIGURATION: u32 = 7;

/// Lets the benchmark stand between the filters and the host.
type WrapHost = fn(WasmHost) -> Box<dyn Host>;

/// Used by [`module!`](crate::module).
pub fn start(new_root: NewRootContext) {
    // Nothing should panic. If something does, the log should say where.
    std::panic::set_hook(Box::new(|panic| write_log(Level::Error, &format!("seawall: {panic}"))));
    proxy_wasm::set_root_context(new_root);
}

/// Used by [`module!`](crate::module).
pub fn root(context: u32, kinds: &'static [Kind], wrap: WrapHost) -> Box<dyn RootContext> {
    Box::new(Root { context, kinds, wrap, dialect: Dialect::Envoy, runtime: SharedRuntime(None) })
}

thread_local! {
    /// By root context, for the callbacks that do not come through the SDK.
    static RUNTIMES: RefCell<Vec<(u32, Weak<RefCell<Runtime>>)>> = const { RefCell::new(Vec::new()) };
}

pub fn runtime_of(root: u32) -> SharedRuntime {
    let find = |known: &RefCell<Vec<(u32, Weak<_>)>>| {
        known.try_borrow().ok()?.iter().rfind(|(id, _)| *id == root)?.1.upgrade()
    };
    SharedRuntime(RUNTIMES.with(find))
}

/// A stream keeps the runtime that it began with, whatever is loaded later.
#[derive(Clone)]
pub struct SharedRuntime(Option<Rc<RefCell<Runtime>>>);

impl SharedRuntime {
    fn new(root: u32, runtime: Runtime) -> Self {
        let runtime = Rc::new(RefCell::new(runtime));
        RUNTIMES.with(|known| {
            if let Ok(mut known) = known.try_borrow_mut() {
                known.retain(|(_, other)| other.strong_count() > 0);
                known.push((root, Rc::downgrade(&runtime)));
            }
        });
        Self(Some(runtime))
    }

    /// `None` without a configuration, or if the host calls back in during a hostcall.
    pub fn with<T>(&self, call: impl FnOnce(&mut Runtime) -> T) -> Option<T> {
        Some(call(&mut *self.0.as_ref()?.try_borrow_mut().ok()?))
    }
}

struct Root {
    context: u32,
    kinds: &'static [Kind],
    wrap: WrapHost,
    dialect: Dialect,
    runtime: SharedRuntime,
}

impl Root {
    fn load(&self, length: usize) -> Result<Runtime, ConfigError> {
        let bytes = abi::buffer(PLUGIN_CONFIGURATION, length);
        let bytes = bytes.map_err(|_| ConfigError::new("the host failed to hand it over; load it again"))?;
        let Self { wrap, dialect, .. } = *self;
        Runtime::new(self.kinds, &Node::parse(&bytes)?, Box::new(move || wrap(WasmHost::new(dialect))))
    }
}

impl Context for Root {}

impl RootContext for Root {
    fn on_configure(&mut self, length: usize) -> bool {
        self.dialect = Dialect::recognise();
        let loaded = self.load(length).map(|runtime| self.runtime = SharedRuntime::new(self.context, runtime));
        loaded
            .inspect_err(|error| write_log(Level::Error, &format!("seawall: configuration rejected: {error}")))
            .is_ok()
    }

    fn on_tick(&mut self) {
        self.runtime.with(Runtime::on_tick);
    }

    fn on_queue_ready(&mut self, _queue: u32) {
        self.runtime.with(Runtime::on_message);
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }

    fn create_http_context(&self, context: u32) -> Option<Box<dyn HttpContext>> {
        Some(Box::new(Stream { runtime: self.runtime.clone(), dialect: self.dialect, context, id: None }))
    }
}

struct Stream {
    runtime: SharedRuntime,
    dialect: Dialect,
    context: u32,
    /// `None` until the request's headers come. If an earlier filter answers, they never do.
    id: Option<StreamId>,
}

impl Stream {
    fn with<T>(&self, call: impl FnOnce(&mut Engine, StreamId) -> T) -> Option<T> {
        let id = self.id?;
        self.runtime.with(|runtime| runtime.on_stream(id, call))
    }
}

fn action(flow: Option<Flow>) -> Action {
    if flow.is_none_or(|flow| flow == Flow::Continue) { Action::Continue } else { Action::Pause }
}

impl Context for Stream {}

impl HttpContext for Stream {
    fn on_http_request_headers(&mut self, _count: usize, has_ended: bool) -> Action {
        let has_body = self.dialect.request_has_body(has_ended);
        let (id, flow) = self.runtime.with(|runtime| runtime.on_request(self.context, has_body)).unzip();
        self.id = id;
        action(flow)
    }

    fn on_http_request_body(&mut self, length: usize, has_ended: bool) -> Action {
        request_body::note(self.with(|engine, id| engine.on_request_body(id, length, has_ended)));
        Action::Continue
    }

    fn on_http_request_trailers(&mut self, _count: usize) -> Action {
        action(self.with(|engine, id| engine.on_request_data(id, true)))
    }

    fn on_http_response_headers(&mut self, _count: usize, has_ended: bool) -> Action {
        action(self.with(|engine, id| engine.on_response(id, has_ended)))
    }

    fn on_http_response_body(&mut self, length: usize, has_ended: bool) -> Action {
        self.with(|engine, id| engine.on_response_body(id, length, has_ended));
        Action::Continue
    }

    fn on_http_response_trailers(&mut self, _count: usize) -> Action {
        self.with(Engine::on_response_trailers);
        Action::Continue
    }

    fn on_log(&mut self) {
        self.with(Engine::on_sent);
    }
}

/// The host calls `on_done` and `on_delete` back to back and must call the second, so ending the
/// stream here saves a callback on every request.
impl Drop for Stream {
    fn drop(&mut self) {
        self.with(Engine::on_done);
    }
}
