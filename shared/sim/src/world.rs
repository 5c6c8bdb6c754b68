//! The state of the simulated proxy, which its hosts and its driver both change.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;

use seawall_core::callout::CallId;
use seawall_core::host::Property;
use seawall_core::runtime::Runtime;
use seawall_core::{Duration, Instant, Kind, StreamId, UnixTime};

use crate::{Action, Callout, Request, Response, Traced};

/// Chances from 0 to 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// That a call to read something, or to write shared data, fails.
    pub failure: f64,
    /// That a compare-and-swap loses, as if another worker had written the same bytes.
    pub conflict: f64,
}

/// See [`Proxy::record`](crate::Proxy::record).
#[derive(Clone, Debug)]
pub struct Hostcall {
    pub name: &'static str,
    /// Empty unless it uses shared data.
    pub key: Vec<u8>,
}

/// One worker's copy of one configuration.
pub struct Instance {
    pub worker: usize,
    /// `None` once it is unloaded or dead.
    pub runtime: Option<Rc<RefCell<Runtime>>>,
    pub is_dead: bool,
    pub open_streams: usize,
    /// When the tick is next due, and its period.
    pub tick: Option<(Instant, Duration)>,

    /// The stream that its hostcalls refer to.
    pub focus: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    AtFilters,
    Upstream,
    Responding,
    Done,
}

pub struct Stream {
    pub instance: usize,
    pub id: StreamId,
    pub place: Place,
    pub request: Request,
    pub left_at: Option<Instant>,
    pub response: Option<Response>,
    pub shows_response_headers: bool,
    pub chunk: Vec<u8>,
    /// What has come of the request's body, and where the part that the filters are shown begins.
    pub uploaded: (Vec<u8>, usize),
    pub is_gathering: bool,
    pub reply: Option<Response>,
}

/// What a host does only after the callback that asked for it has returned.
pub enum Deferred {
    Reply(u32),
    Message(usize),
}

pub struct World {
    pub kinds: &'static [Kind],
    pub random: fastrand::Rng,
    pub faults: Faults,
    pub now: Instant,
    pub unix_time: UnixTime,

    pub shared: HashMap<Vec<u8>, (Vec<u8>, u32)>,
    pub last_cas: u32,
    pub metric_ids: BTreeMap<String, u32>,
    /// The value, or for a histogram the number of samples.
    pub metrics: Vec<(i64, bool)>,
    pub log: Vec<String>,
    pub trace: Option<Vec<Traced>>,
    pub hostcalls: BTreeMap<&'static str, u64>,
    pub recorded: Option<Vec<Hostcall>>,

    pub instances: Vec<Instance>,
    /// For each worker, the instance that gets its new requests.
    pub current: Vec<usize>,
    pub next_worker: usize,
    /// Each with the instance that it wakes.
    pub mailboxes: Vec<(usize, VecDeque<Vec<u8>>)>,
    /// The instance that waits for each open gRPC call or stream.
    pub open_calls: HashMap<CallId, usize>,
    pub last_call: u32,
    pub callouts: Vec<Callout>,
    pub unreachable_clusters: Vec<String>,
    pub streams: HashMap<u32, Stream>,
    pub last_context: u32,
    pub deferred: VecDeque<Deferred>,
    pub resumed: Vec<u32>,
    /// The workers that are in the middle of a callback.
    pub busy: Vec<usize>,
    pub racing: Vec<(usize, Action)>,
}

impl World {
    pub fn new(kinds: &'static [Kind], seed: u64) -> Self {
        Self {
            kinds,
            random: fastrand::Rng::with_seed(seed),
            faults: Faults::default(),
            now: Instant::BOOT,
            unix_time: UnixTime::ZERO + Duration::from_secs(1_700_000_000),
            shared: HashMap::new(),
            last_cas: 0,
            metric_ids: BTreeMap::new(),
            metrics: Vec::new(),
            log: Vec::new(),
            trace: None,
            hostcalls: BTreeMap::new(),
            recorded: None,
            instances: Vec::new(),
            current: Vec::new(),
            next_worker: 0,
            mailboxes: Vec::new(),
            open_calls: HashMap::new(),
            last_call: 0,
            callouts: Vec::new(),
            unreachable_clusters: Vec::new(),
            streams: HashMap::new(),
            last_context: 0,
            deferred: VecDeque::new(),
            resumed: Vec::new(),
            busy: Vec::new(),
            racing: Vec::new(),
        }
    }

    pub fn happens(&mut self, chance: f64) -> bool {
        chance > 0.0 && self.random.f64() < chance
    }

    /// Adds the key to the hostcall that is being recorded.
    pub fn record_key(&mut self, key: &[u8]) {
        if let Some(call) = self.recorded.as_mut().and_then(|calls| calls.last_mut()) {
            call.key = key.into();
        }
    }

    pub fn stream(&mut self, context: u32) -> &mut Stream {
        self.streams.get_mut(&context).expect("a call keeps its stream")
    }

    /// Moves a request on to the upstream.
    pub fn forward(&mut self, context: u32) {
        let now = self.now;
        let stream = self.stream(context);
        assert!(
            stream.place == Place::AtFilters && stream.reply.is_none(),
            "a request was sent on twice, or after a reply"
        );
        (stream.place, stream.left_at) = (Place::Upstream, Some(now));
        stream.request.properties.insert(Property::UpstreamAddress, "192.0.2.200:80".into());
    }

    pub fn move_clocks_to(&mut self, now: Instant) {
        (self.unix_time, self.now) = (self.unix_time + (now - self.now), now.max(self.now));
    }
}
