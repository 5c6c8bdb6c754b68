//! A yardstick for the benchmark: the distance from a real module to this one is Seawall's own code.
//!
//! It runs the real filters on its first requests and records their hostcalls. From then on it only
//! repeats those of a typical request, so it cannot fall out of step with the filters.

#![cfg(target_arch = "wasm32")]

mod recorder;

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use proxy_wasm::traits::{Context, HttpContext, RootContext};
use proxy_wasm::types::{Action, ContextType};
use seawall_host::{Dialect, WasmHost};

use crate::recorder::{Hostcall, Recorder, record};

/// Fewer than any workload's warm-up.
const REQUESTS_TO_RECORD: usize = 1_500;

#[derive(Clone, Copy)]
enum Callback {
    Request,
    Response,
    ResponseBody,
    Done,
}

/// For each [`Callback`], its calls and what it returned.
type Script = [(Vec<Hostcall>, Option<Action>); 4];

struct Scripts {
    recorded: RefCell<Vec<Script>>,
    typical: OnceCell<Script>,
    host: WasmHost,
}

impl Scripts {
    fn add(&self, script: Script) {
        let mut recorded = self.recorded.borrow_mut();
        recorded.push(script);
        if recorded.len() == REQUESTS_TO_RECORD {
            // The earliest requests fill the tables.
            let latest = &mut recorded[REQUESTS_TO_RECORD - 100..];
            latest.sort_by_key(|script| script.iter().map(|(calls, _)| calls.len()).sum::<usize>());
            self.typical.get_or_init(|| std::mem::take(&mut latest[50]));
        }
    }
}

struct Root {
    real: Box<dyn RootContext>,
    scripts: Rc<Scripts>,
}

impl Context for Root {}

impl RootContext for Root {
    fn on_configure(&mut self, length: usize) -> bool {
        self.real.on_configure(length)
    }

    fn on_tick(&mut self) {
        self.real.on_tick();
    }

    fn on_queue_ready(&mut self, queue: u32) {
        self.real.on_queue_ready(queue);
    }

    fn get_type(&self) -> Option<ContextType> {
        Some(ContextType::HttpContext)
    }

    fn create_http_context(&self, context: u32) -> Option<Box<dyn HttpContext>> {
        let real = self.scripts.typical.get().is_none().then(|| self.real.create_http_context(context)).flatten();
        let recording = real.map(|real| Box::new((Some(real), Script::default())));
        Some(Box::new(Stream { scripts: Rc::clone(&self.scripts), recording }))
    }
}

type RealStream = Option<Box<dyn HttpContext>>;

struct Stream {
    scripts: Rc<Scripts>,
    recording: Option<Box<(RealStream, Script)>>,
}

impl Stream {
    fn run(&mut self, callback: Callback, call_real: impl FnOnce(&mut RealStream) -> Option<Action>) -> Action {
        let (_, action) = match (self.recording.as_deref_mut(), self.scripts.typical.get()) {
            (Some((real, script)), _) => {
                script[callback as usize] = record(|| call_real(real));
                &script[callback as usize]
            }
            (None, typical) => {
                let step = &typical.expect("recording ends with a script")[callback as usize];
                step.0.iter().for_each(|call| call(&self.scripts.host));
                step
            }
        };
        action.unwrap_or(Action::Continue)
    }
}

impl Context for Stream {}

impl HttpContext for Stream {
    fn on_http_request_headers(&mut self, count: usize, has_ended: bool) -> Action {
        self.run(Callback::Request, |real| Some(real.as_mut()?.on_http_request_headers(count, has_ended)))
    }

    fn on_http_response_headers(&mut self, count: usize, has_ended: bool) -> Action {
        self.run(Callback::Response, |real| Some(real.as_mut()?.on_http_response_headers(count, has_ended)))
    }

    fn on_http_response_body(&mut self, length: usize, has_ended: bool) -> Action {
        self.run(Callback::ResponseBody, |real| Some(real.as_mut()?.on_http_response_body(length, has_ended)))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.run(Callback::Done, |real| real.take().and(None));
        if let Some(recording) = self.recording.take() {
            self.scripts.add(recording.1);
        }
    }
}

proxy_wasm::main! {{
    seawall_host::start(|context| {
        let real = seawall_host::root(context, seawall_all::FILTERS, |host| Box::new(Recorder(host)));
        let scripts = Scripts { recorded: RefCell::default(), typical: OnceCell::new(), host: WasmHost::new(Dialect::Envoy) };
        Box::new(Root { real, scripts: Rc::new(scripts) })
    });
}}
