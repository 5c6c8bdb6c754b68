//! One request on its way through the simulated proxy. The test plays the caller and the upstream.

use seawall_core::engine::{Engine, Flow};
use seawall_core::host::Property;
use seawall_core::{Headers, Hooks, Instant, StreamId};

use crate::world::{Place, Stream};
use crate::{Proxy, Request, Response};

const CALLER_CLOSED_CONNECTION: u64 = 0x4000;
const UPSTREAM_CLOSED_CONNECTION: u64 = 0x40;

/// Dropping it leaves an unfinished request where it is. Acting on a finished one does nothing.
pub struct Call {
    proxy: Proxy,
    context: u32,
}

impl Call {
    pub(crate) fn begin(proxy: &Proxy, worker: usize, mut request: Request) -> Self {
        let (has_body, is_unfinished) = (request.has_body, request.is_unfinished);
        let context = {
            let mut world = proxy.0.borrow_mut();
            request.properties.entry(Property::RequestTime).or_insert(world.unix_time.as_nanos().to_le_bytes().into());
            world.last_context += 1;
            let (context, instance) = (world.last_context, world.current[worker]);
            world.instances[instance].open_streams += 1;
            let stream = Stream {
                instance,
                id: StreamId::default(),
                place: Place::AtFilters,
                request,
                left_at: None,
                response: None,
                shows_response_headers: false,
                chunk: Vec::new(),
                uploaded: (Vec::new(), 0),
                is_gathering: false,
                reply: None,
            };
            world.streams.insert(context, stream);
            context
        };
        let steps = Steps { proxy, context };
        let (id, flow) = proxy
            .enter(steps.stream(|stream| stream.instance), Some(context), |runtime| {
                runtime.on_request(context, has_body)
            })
            .expect("a live worker");
        steps.stream(|stream| stream.id = id);
        if flow == Flow::Continue {
            proxy.0.borrow_mut().forward(context);
        } else {
            assert!(
                steps.exports(Hooks::HOLD) || steps.stream(|stream| stream.reply.is_some()),
                "held without Hooks::HOLD"
            );
        }
        proxy.settle();
        let call = Self { proxy: proxy.clone(), context };
        if has_body && !is_unfinished {
            call.end_request();
        }
        call
    }

    /// A chunk of the request's body arrives, and is shown as under `allow_on_headers_stop_iteration`.
    pub fn upload(&self, chunk: impl AsRef<[u8]>) {
        self.act(|steps| {
            let length = steps.stream(|stream| {
                let (bytes, start) = &mut stream.uploaded;
                *start = if stream.is_gathering { 0 } else { bytes.len() };
                bytes.extend(chunk.as_ref());
                bytes.len() - *start
            });
            let flow = steps.callback(Hooks::REQUEST_END, |engine, id| engine.on_request_body(id, length, false));
            steps.stream(|stream| stream.is_gathering = flow == Some(Flow::Gather));
        });
    }

    /// The last of the request's body arrives.
    pub fn end_request(&self) {
        self.act(|steps| _ = steps.callback(Hooks::REQUEST_END, |engine, id| engine.on_request_data(id, true)));
    }

    /// Unique among one proxy's calls.
    pub fn id(&self) -> u32 {
        self.context
    }

    pub fn is_held(&self) -> bool {
        self.steps().stream(|stream| stream.place == Place::AtFilters && stream.reply.is_none())
    }

    /// Whether the upstream has the request and its answer is still wanted.
    pub fn is_upstream(&self) -> bool {
        self.steps().stream(|stream| stream.place == Place::Upstream && stream.reply.is_none())
    }

    pub fn is_done(&self) -> bool {
        self.steps().stream(|stream| stream.place == Place::Done)
    }

    /// When the request went upstream, if it ever did.
    pub fn left_at(&self) -> Option<Instant> {
        self.steps().stream(|stream| stream.left_at)
    }

    /// The request as the filters left it.
    pub fn request(&self) -> Request {
        self.steps().stream(|stream| stream.request.clone())
    }

    /// The first value of a request header, as the filters left it.
    pub fn sent(&self, name: &str) -> Option<String> {
        self.steps()
            .stream(|stream| stream.request.headers.get(name).map(|value| String::from_utf8_lossy(value).into()))
    }

    /// What the caller has got so far.
    pub fn response(&self) -> Option<Response> {
        self.steps().stream(|stream| stream.response.clone())
    }

    /// The upstream's whole answer.
    #[track_caller]
    pub fn respond(&self, response: Response) {
        assert!(!self.is_held(), "the upstream has not seen this request");
        self.act(|steps| steps.whole(response));
    }

    /// Only the headers of an answer. Go on with `chunk`, then `end`, `cut_off` or `cancel`.
    pub fn respond_headers(&self, response: Response) {
        self.act(|steps| steps.headers(response, false));
    }

    pub fn chunk(&self, bytes: impl AsRef<[u8]>) {
        self.act(|steps| steps.chunk(bytes.as_ref().into(), false));
    }

    pub fn end(&self, trailers: Option<Headers>) {
        self.act(|steps| steps.end(Vec::new(), trailers));
    }

    /// The upstream breaks off mid-response.
    pub fn cut_off(&self) {
        self.act(|steps| {
            let details = "upstream_reset_after_response_started{connection_termination}";
            steps.stream(|stream| stream.request.properties.insert(Property::ResponseDetails, details.into()));
            steps.finish(UPSTREAM_CLOSED_CONNECTION);
        });
    }

    /// The caller leaves.
    pub fn cancel(&self) {
        self.act(|steps| steps.finish(CALLER_CLOSED_CONNECTION));
    }

    fn act(&self, act: impl FnOnce(Steps<'_>)) {
        if self.steps().is_open() {
            act(self.steps());
            self.proxy.settle();
        }
    }

    fn steps(&self) -> Steps<'_> {
        Steps { proxy: &self.proxy, context: self.context }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        // Long simulations would otherwise keep every request.
        if !std::thread::panicking() && self.is_done() {
            self.proxy.0.borrow_mut().streams.remove(&self.context);
        }
    }
}

/// A reply passes through the response callbacks, unless it replaces a response that already did.
pub(crate) fn deliver_reply(proxy: &Proxy, context: u32) {
    let steps = Steps { proxy, context };
    let (reply, place) = steps.stream(|stream| (stream.reply.take().expect("a reply is waiting"), stream.place));
    if place == Place::Responding {
        steps.stream(|stream| stream.response = Some(reply));
        steps.finish(0);
    } else {
        steps.whole(reply);
    }
}

#[derive(Clone, Copy)]
struct Steps<'a> {
    proxy: &'a Proxy,
    context: u32,
}

impl Steps<'_> {
    fn stream<T>(self, work: impl FnOnce(&mut Stream) -> T) -> T {
        work(self.proxy.0.borrow_mut().stream(self.context))
    }

    fn is_open(self) -> bool {
        self.stream(|stream| stream.place != Place::Done && stream.reply.is_none())
    }

    fn exports(self, hook: Hooks) -> bool {
        Hooks::of(self.proxy.0.borrow().kinds).has(hook)
    }

    fn callback<T>(self, hook: Hooks, callback: impl FnOnce(&mut Engine, StreamId) -> T) -> Option<T> {
        let (instance, id) = self.stream(|stream| (stream.instance, stream.id));
        self.exports(hook)
            .then(|| self.proxy.enter(instance, Some(self.context), |runtime| runtime.on_stream(id, callback)))?
    }

    fn whole(self, mut response: Response) {
        let (body, trailers) = (std::mem::take(&mut response.body), response.trailers.take());
        let has_ended = body.is_empty() && trailers.is_none();
        self.headers(response, has_ended);
        match self.is_open() {
            true if has_ended => self.finish(0),
            true => self.end(body, trailers),
            false => {}
        }
    }

    fn headers(self, response: Response, has_ended: bool) {
        self.stream(|stream| {
            stream.request.properties.insert(Property::ResponseDetails, response.details.clone().into());
            stream.request.properties.insert(Property::ResponseFlags, response.flags.to_le_bytes().into());
            (stream.place, stream.response, stream.shows_response_headers) = (Place::Responding, Some(response), true);
        });
        self.callback(Hooks::RESPONSE, |engine, id| engine.on_response(id, has_ended));
        self.stream(|stream| stream.shows_response_headers = false);
    }

    fn chunk(self, bytes: Vec<u8>, has_ended: bool) {
        let length = bytes.len();
        self.stream(|stream| stream.chunk = bytes);
        self.callback(Hooks::RESPONSE_BODY, |engine, id| engine.on_response_body(id, length, has_ended));
        self.stream(|stream| stream.response.as_mut().expect("headers come first").body.append(&mut stream.chunk));
    }

    fn end(self, last_chunk: Vec<u8>, trailers: Option<Headers>) {
        if trailers.is_none() || !last_chunk.is_empty() {
            self.chunk(last_chunk, trailers.is_none());
        }
        if trailers.is_some() {
            self.stream(|stream| stream.response.as_mut().expect("headers come first").trailers = trailers);
            self.callback(Hooks::RESPONSE_TRAILERS, Engine::on_response_trailers);
        }
        self.finish(0);
    }

    fn finish(self, flags: u64) {
        let instance = self.stream(|stream| {
            let flags = flags | stream.response.as_ref().map_or(0, |response| response.flags);
            stream.request.properties.insert(Property::ResponseFlags, flags.to_le_bytes().into());
            stream.place = Place::Done;
            stream.instance
        });
        self.stream(|stream| stream.shows_response_headers = true);
        self.callback(Hooks::SENT, Engine::on_sent);
        self.stream(|stream| stream.shows_response_headers = false);
        self.callback(Hooks::NONE, Engine::on_done);
        self.proxy.0.borrow_mut().instances[instance].open_streams -= 1;
        self.proxy.unload_if_drained(instance);
    }
}
