//! Hands the SDK's callbacks to the engine.

use std::cell::RefCell;
use std::rc::Rc;

use log::Level;
use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::{Action, ContextType, NewRootContext};
use seawall_core::config::Node;
use seawall_core::engine::{Engine, Flow};
use seawall_core::{ConfigError, Kind, StreamId};

use crate::abi;
use crate::wasm_host::{WasmHost, write_log};

const PLUGIN_CONFIGURATION: u32 = 7;

/// Used by [`module!`](crate::module).
pub fn start(new_root: NewRootContext) {
    // Nothing should panic. If something does, the log should say where.
    std::panic::set_hook(Box::new(|panic| write_log(Level::Error, &format!("seawall: {panic}"))));
    proxy_wasm::set_root_context(new_root);
}

/// Used by [`module!`](crate::module).
pub fn root(kinds: &'static [Kind]) -> Box<dyn RootContext> {
    Box::new(Root { kinds, engine: SharedEngine(None) })
}

/// A stream keeps the engine that it began with, whatever is loaded later.
#[derive(Clone)]
struct SharedEngine(Option<Rc<RefCell<Engine>>>);

impl SharedEngine {
    /// `None` without a configuration, or if the host calls back in during a hostcall.
    fn with<T>(&self, call: impl FnOnce(&mut Engine) -> T) -> Option<T> {
        Some(call(&mut *self.0.as_ref()?.try_borrow_mut().ok()?))
    }
}

struct Root {
    kinds: &'static [Kind],
    engine: SharedEngine,
}

impl Root {
    fn load(&self, length: usize) -> Result<Engine, ConfigError> {
        let bytes = if length == 0 { Ok(Vec::new()) } else { abi::buffer(PLUGIN_CONFIGURATION, length) };
        let bytes = bytes.map_err(|_| ConfigError::new("the host failed to hand it over; load it again"))?;
        Engine::new(self.kinds, &Node::parse(&bytes)?, Box::new(WasmHost::default()))
    }
}

impl Context for Root {}

impl RootContext for Root {
    fn on_configure(&mut self, length: usize) -> bool {
        let loaded = self.load(length).map(|engine| self.engine = SharedEngine(Some(Rc::new(RefCell::new(engine)))));
        loaded
            .inspect_err(|error| write_log(Level::Error, &format!("seawall: configuration rejected: {error}")))
            .is_ok()
    }

    fn on_tick(&mut self) {
        self.engine.with(Engine::on_tick);
    }

    fn on_queue_ready(&mut self, _queue: u32) {
        self.engine.with(Engine::on_message);
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }

    fn create_http_context(&self, context: u32) -> Option<Box<dyn HttpContext>> {
        Some(Box::new(Stream { engine: self.engine.clone(), context, id: None }))
    }
}

struct Stream {
    engine: SharedEngine,
    context: u32,
    /// `None` until the request's headers come. If an earlier filter answers, they never do.
    id: Option<StreamId>,
}

impl Stream {
    fn with<T>(&self, call: impl FnOnce(&mut Engine, StreamId) -> T) -> Option<T> {
        let id = self.id?;
        self.engine.with(|engine| call(engine, id))
    }
}

fn action(flow: Option<Flow>) -> Action {
    if flow == Some(Flow::Pause) { Action::Pause } else { Action::Continue }
}

impl Context for Stream {}

impl HttpContext for Stream {
    fn on_http_request_headers(&mut self, _count: usize, has_ended: bool) -> Action {
        let (id, flow) = self.engine.with(|engine| engine.on_request(self.context, !has_ended)).unzip();
        self.id = id;
        action(flow)
    }

    fn on_http_request_body(&mut self, _length: usize, has_ended: bool) -> Action {
        action(self.with(|engine, id| engine.on_request_data(id, has_ended)))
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
}

/// The host calls `on_done` and `on_delete` back to back and must call the second, so ending the
/// stream here saves a callback on every request.
impl Drop for Stream {
    fn drop(&mut self) {
        self.with(Engine::on_done);
    }
}
