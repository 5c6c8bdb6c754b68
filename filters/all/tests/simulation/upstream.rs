//! The service and Envoy's router: how a request that reaches them is answered.

use std::collections::VecDeque;

use fastrand::Rng;
use seawall_core::{Duration, Instant};
use seawall_sim::{Call, Response};

use crate::config::{Area, ms};
use crate::visit::Visit;

/// Names the call that a response was made for.
pub const MADE_FOR: &str = "x-made-for";

/// For a request that no deadline was set on.
const ROUTE_TIMEOUT_MS: u64 = 1_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Good,
    Slow,
    Flaky,
    Down,
    Hanging,
}

impl Health {
    pub fn draw(random: &mut Rng) -> Self {
        [Self::Good, Self::Good, Self::Good, Self::Slow, Self::Flaky, Self::Down, Self::Hanging][random.usize(..7)]
    }
}

#[derive(Clone)]
pub enum Move {
    Whole(Response),
    Headers(Response),
    Chunk(Vec<u8>),
    End,
    CutOff,
}

impl Move {
    pub fn completes_the_answer(&self) -> bool {
        matches!(self, Self::Whole(_) | Self::End)
    }

    pub fn make(self, call: &Call) {
        match self {
            Self::Whole(response) => call.respond(response),
            Self::Headers(response) => call.respond_headers(response),
            Self::Chunk(bytes) => call.chunk(bytes),
            Self::End => call.end(None),
            Self::CutOff => call.cut_off(),
        }
    }
}

/// Chooses the answer to a request that went upstream at `arrived`, and when its parts come.
pub fn plan(
    visit: &Visit,
    arrived: Instant,
    health: Health,
    random: &mut Rng,
) -> (Response, VecDeque<(Instant, Move)>) {
    // A request whose VM died in mid-callback may have no lane.
    let is_flawless = visit.wish.area == Area::Ship && visit.call.sent("x-lane").as_deref() == Some("stable");
    let health = if is_flawless { Health::Good } else { health };
    let timeout = visit.call.sent("x-envoy-upstream-rq-timeout-ms").and_then(|text| text.parse().ok());
    let timeout = ms(timeout.unwrap_or(ROUTE_TIMEOUT_MS).min(ROUTE_TIMEOUT_MS));
    let latency = match health {
        Health::Hanging => Duration::MAX,
        Health::Slow => ms(random.u64(50..450)),
        _ => ms(random.u64(1..50)),
    };
    let answer = match health {
        _ if latency >= timeout => Response::timeout(),
        Health::Down => failure(visit, random),
        Health::Flaky if random.bool() => failure(visit, random),
        _ if visit.wish.is_grpc => Response::grpc(0),
        _ => success(visit, random),
    };
    let at = arrived + latency.min(timeout);
    if answer.status() != 200 || answer.trailers.is_some() || answer.body.is_empty() || random.u8(..3) > 0 {
        return (answer.clone(), [(at, Move::Whole(answer))].into());
    }
    let (first, rest) = answer.body.split_at(answer.body.len() / 2);
    let mut moves = VecDeque::from([(at, Move::Headers(answer.clone().body([]))), (at, Move::Chunk(first.into()))]);
    let later = at + ms(random.u64(..80));
    if health == Health::Flaky && random.bool() {
        moves.push_back((later, Move::CutOff));
    } else {
        moves.extend([(later, Move::Chunk(rest.into())), (later, Move::End)]);
    }
    (answer, moves)
}

fn failure(visit: &Visit, random: &mut Rng) -> Response {
    match random.u8(..3) {
        0 => Response::connection_refused(),
        _ if visit.wish.is_grpc => Response::grpc(14),
        1 => Response::new(503),
        _ => Response::new(500).body("broken"),
    }
}

fn success(visit: &Visit, random: &mut Rng) -> Response {
    let id = visit.call.id();
    let mut response = Response::new(200).header(MADE_FOR, id.to_string()).header("vary", "accept-encoding");
    let optional = [
        (visit.wish.accepts_gzip, "content-encoding", "gzip"),
        (random.u8(..10) == 0, "set-cookie", "session=secret"),
        (random.u8(..8) == 0, "cache-control", ["private", "no-store"][random.usize(..2)]),
    ];
    response
        .headers
        .extend(optional.into_iter().filter(|(is_sent, ..)| *is_sent).map(|(_, name, value)| (name, value)));
    let repeats = if visit.wish.method == "HEAD" { 0 } else { [1, 20, 300, 1_500][random.usize(..4)] };
    response.body(format!("{id},").repeat(repeats))
}
