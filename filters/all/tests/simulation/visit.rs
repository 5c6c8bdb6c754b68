//! A caller: what it asks for, and the record of what became of it.

use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;

use fastrand::Rng;
use seawall_core::{Instant, UnixTime};
use seawall_sim::{Call, Request, Response};

use crate::config::Area;
use crate::upstream::Move;

const USERS: u32 = 12;

#[derive(Clone, Debug)]
pub struct Wish {
    pub area: Area,
    pub method: &'static str,
    pub host: &'static str,
    pub target: String,
    pub user: u32,
    pub idempotency_key: Option<u8>,
    pub budget_ms: Option<u64>,
    pub is_retry: bool,
    pub is_grpc: bool,
    pub has_credentials: bool,
    pub accepts_gzip: bool,
    /// Whether it sends the headers that only Seawall may write, and bytes that are not text.
    pub is_odd: bool,
}

impl Wish {
    pub fn plain(area: Area, user: u32) -> Self {
        Self {
            area,
            method: "GET",
            host: "example.com",
            target: area.prefix(),
            user,
            idempotency_key: None,
            budget_ms: None,
            is_retry: false,
            is_grpc: false,
            has_credentials: false,
            accepts_gzip: false,
            is_odd: false,
        }
    }

    pub fn draw(random: &mut Rng) -> Self {
        let area = Area::ALL[random.usize(..Area::ALL.len())];
        let is_grpc = random.u8(..12) == 0;
        let method = match random.u8(..20) {
            _ if is_grpc || matches!(area, Area::Upload | Area::Pay | Area::Order) => "POST",
            0 => "POST",
            1 => "HEAD",
            _ => "GET",
        };
        let target = match area {
            Area::Search => format!("/search?q={}", if random.bool() { random.u32(..20) } else { random.u32(..) }),
            _ => format!("{}/{}", area.prefix(), random.u8(..2)),
        };
        Self {
            area,
            method,
            host: if random.u8(..8) == 0 { "example.org" } else { "example.com" },
            target,
            user: random.u32(..USERS),
            idempotency_key: (area == Area::Order).then(|| random.u8(..8)),
            budget_ms: (random.u8(..4) == 0).then(|| [0, 12, 40, 150, 300, 60_000][random.usize(..6)]),
            is_retry: random.u8(..6) == 0,
            is_grpc,
            has_credentials: random.u8(..8) == 0,
            accepts_gzip: random.bool(),
            is_odd: random.u8(..8) == 0,
        }
    }

    pub fn request(&self) -> Request {
        let mut request = Request::new(self.method, &self.target).header(":authority", self.host);
        request.has_body = self.method == "POST";
        let budget = self.budget_ms.map(|budget| match self.is_grpc {
            true => ("grpc-timeout", format!("{budget}m")),
            false => ("x-request-timeout-ms", budget.to_string()),
        });
        request.headers.extend(budget.into_iter().chain([("x-user-id", self.user.to_string())]));
        request.headers.extend(self.idempotency_key.map(|key| ("idempotency-key", format!("key-{key}"))));
        let optional: [(bool, &str, &[u8]); 8] = [
            (self.is_grpc, "content-type", b"application/grpc"),
            (self.is_retry, "x-envoy-attempt-count", b"2"),
            (self.has_credentials, "authorization", b"Bearer secret"),
            (self.accepts_gzip, "accept-encoding", b"gzip"),
            (self.is_odd, "x-lane", b"forged"),
            (self.is_odd, "x-seawall-priority", b"high"),
            (self.is_odd, "x-envoy-upstream-rq-timeout-ms", b"999999"),
            (self.is_odd, "baggage", b"\xC0\xA7=\xFF,x-lane=forged"),
        ];
        request
            .headers
            .extend(optional.into_iter().filter(|(is_sent, ..)| *is_sent).map(|(_, name, value)| (name, value)));
        request
    }
}

pub struct Visit {
    pub wish: Wish,
    pub call: Rc<Call>,
    pub worker: usize,
    pub version: u64,
    pub sent: Instant,
    /// How many times the wall clock had stepped, and what it read.
    pub sent_by_wall: (u32, UnixTime),
    pub gives_up_at: Option<Instant>,
    /// The upstream's answer, once it has the request.
    pub answer: Option<Response>,
    pub moves: VecDeque<(Instant, Move)>,
    /// When the upstream had sent all of its answer.
    pub answered: Option<Instant>,
    /// When it was first seen to be over.
    pub ended: Option<Instant>,
    pub was_cancelled: bool,
    /// Its VM died.
    pub was_lost: bool,
    /// A hostcall failed in a step in which it may have been handled, so it may have passed unchecked.
    pub is_excused: bool,
    /// Likewise, an update gave up. It may have been refused, or its outcome not recorded.
    pub met_jam: bool,
}

impl Visit {
    pub fn lane(&self) -> String {
        self.call.sent("x-lane").expect("every request has a lane")
    }

    pub fn reason(&self) -> Option<String> {
        self.call.response()?.reason().map(String::from)
    }

    /// Whether it reached the upstream, with the filters' leave.
    pub fn passed(&self) -> bool {
        self.call.left_at().is_some() && self.is_accountable()
    }

    pub fn is_accountable(&self) -> bool {
        !self.is_excused && !self.was_lost
    }
}

impl fmt::Debug for Visit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wish, call, worker, sent, answered, ended, was_cancelled, is_excused, met_jam, .. } = self;
        let (id, lane, left, reason) = (call.id(), call.sent("x-lane"), call.left_at(), self.reason());
        write!(out, "call {id} on worker {worker} in lane {lane:?}: {wish:?}; sent {sent:?}, left {left:?}, ")?;
        write!(out, "answered {answered:?}, ended {ended:?} with {reason:?}; ")?;
        write!(out, "cancelled {was_cancelled}, excused {is_excused}, jammed {met_jam}")
    }
}
