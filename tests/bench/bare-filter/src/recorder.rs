//! A host that notes each call of the request path as a closure that makes it again.

use std::cell::{Cell, RefCell};

use seawall_core::callout::{CallId, Method};
use seawall_core::host::{HeaderMap, Host, HostResult, LocalReply, MetricKind, Note, Property, Version};
use seawall_core::{Headers, Instant, Level, UnixTime, WorkerId};
use seawall_host::WasmHost;

pub type Hostcall = Box<dyn Fn(&WasmHost)>;

thread_local! {
    static CALLS: RefCell<Vec<Hostcall>> = const { RefCell::new(Vec::new()) };
    /// A repeated write must name the version that the repeated read saw, or the host would refuse it.
    static LAST_READ: Cell<Option<Version>> = const { Cell::new(None) };
}

/// The calls that `work` makes, and its result.
pub fn record<T>(work: impl FnOnce() -> T) -> (Vec<Hostcall>, T) {
    CALLS.take();
    let result = work();
    (CALLS.take(), result)
}

pub struct Recorder(pub WasmHost);

impl Recorder {
    fn noting<T>(&self, call: impl Fn(&WasmHost) -> T + 'static) -> T {
        let result = call(&self.0);
        CALLS.with_borrow_mut(|calls| calls.push(Box::new(move |host| _ = call(host))));
        result
    }
}

/// For the calls that a steady request does not make.
macro_rules! pass_on {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> $result {
            self.0.$name($($argument),*)
        })*
    };
}

impl Host for Recorder {
    fn now(&self) -> HostResult<Instant> {
        self.noting(|host| host.now())
    }

    fn unix_time(&self) -> HostResult<UnixTime> {
        self.noting(|host| host.unix_time())
    }

    fn add_to_metric(&self, id: u32, amount: i64) -> HostResult<()> {
        self.noting(move |host| host.add_to_metric(id, amount))
    }

    fn record_metric(&self, id: u32, value: u64) -> HostResult<()> {
        self.noting(move |host| host.record_metric(id, value))
    }

    fn get_shared(&self, key: &[u8]) -> HostResult<Option<(Vec<u8>, Version)>> {
        let key = key.to_vec();
        self.noting(move |host| host.get_shared(&key).inspect(|read| LAST_READ.set(read.as_ref().map(|read| read.1))))
    }

    fn swap_shared(&self, key: &[u8], value: &[u8], _: Option<Version>) -> HostResult<bool> {
        let (key, value) = (key.to_vec(), value.to_vec());
        self.noting(move |host| host.swap_shared(&key, &value, LAST_READ.get()))
    }

    fn property(&self, property: Property) -> HostResult<Option<Vec<u8>>> {
        self.noting(move |host| host.property(property))
    }

    fn set_note(&self, note: Note, value: &[u8]) -> HostResult<()> {
        let value = value.to_vec();
        self.noting(move |host| host.set_note(note, &value))
    }

    fn header(&self, map: HeaderMap, name: &str) -> HostResult<Option<Vec<u8>>> {
        let name = name.to_owned();
        self.noting(move |host| host.header(map, &name))
    }

    fn headers(&self, map: HeaderMap) -> HostResult<Headers> {
        self.noting(move |host| host.headers(map))
    }

    fn set_header(&self, map: HeaderMap, name: &str, value: Option<&[u8]>) -> HostResult<()> {
        let (name, value) = (name.to_owned(), value.map(Vec::from));
        self.noting(move |host| host.set_header(map, &name, value.as_deref()))
    }

    fn add_header(&self, map: HeaderMap, name: &str, value: &[u8]) -> HostResult<()> {
        let (name, value) = (name.to_owned(), value.to_vec());
        self.noting(move |host| host.add_header(map, &name, &value))
    }

    fn send_reply(&self, reply: &LocalReply<'_>) -> HostResult<()> {
        let LocalReply { status, grpc_status, .. } = *reply;
        let (details, headers, body) = (reply.details.to_owned(), reply.headers.clone(), reply.body.to_vec());
        self.noting(move |host| {
            host.send_reply(&LocalReply { status, grpc_status, details: &details, headers: &headers, body: &body })
        })
    }

    pass_on! {
        fill_random(bytes: &mut [u8]) -> HostResult<()>;
        log(level: Level, line: &str) -> ();
        define_metric(kind: MetricKind, name: &str) -> HostResult<u32>;
        mailbox() -> HostResult<WorkerId>;
        send_message(to: WorkerId, message: &[u8]) -> HostResult<()>;
        next_message() -> HostResult<Option<Vec<u8>>>;
        set_tick_period(milliseconds: u32) -> HostResult<()>;
        grpc_call(cluster: &str, method: Method, message: &[u8], timeout_ms: u32) -> HostResult<CallId>;
        grpc_stream(cluster: &str, method: Method) -> HostResult<CallId>;
        grpc_send(stream: CallId, message: &[u8]) -> HostResult<()>;
        grpc_cancel(call: CallId) -> HostResult<()>;
        focus(context: u32) -> HostResult<()>;
        request_body(start: usize, length: usize) -> HostResult<Vec<u8>>;
        response_chunk(length: usize) -> HostResult<Vec<u8>>;
        replace_response_chunk(length: usize, with: &[u8]) -> HostResult<()>;
        resume_request() -> HostResult<()>;
    }
}
