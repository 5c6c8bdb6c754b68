//! The upstreams: one whose health keeps changing, and a steady one for streams.

use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use seawall_harness::{Received, Reply, Upstream};

pub const EVENTS: usize = 5;

pub struct Service {
    pub fickle: Upstream,
    pub steady: Upstream,
}

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Good,
    Slow,
    Flaky,
    Failing,
    Hanging,
    Stopped,
}

impl Service {
    pub async fn start() -> Self {
        let fickle = Upstream::with(|request| success(request, &mut Rng::with_seed(0))).await.without_history();
        Self { fickle, steady: Upstream::with(stream).await.without_history() }
    }

    pub async fn change_health(&self, random: &mut Rng) {
        let troubles = [Health::Slow, Health::Flaky, Health::Failing, Health::Hanging, Health::Stopped];
        let health = if random.bool() { Health::Good } else { troubles[random.usize(..troubles.len())] };
        let dice = Mutex::new(random.fork());
        self.fickle.set_with(move |request| answer(request, health, &mut dice.lock().expect("not poisoned")));
        // A restart also breaks off whatever is in flight.
        if health == Health::Stopped { self.fickle.stop().await } else { self.fickle.restart().await }
    }
}

/// The only right body for a page, whether it comes from the upstream or from a stored copy.
pub fn page(path: &str, user: &[u8]) -> Vec<u8> {
    let owner = if path.starts_with("/catalog") { b"everyone" } else { user };
    let repeats = [1, 10, 100, 1_000][path.bytes().map(usize::from).sum::<usize>() % 4];
    [path.as_bytes(), b" for ", owner, b"\n"].concat().repeat(repeats)
}

fn answer(request: &Received, health: Health, random: &mut Rng) -> Reply {
    match health {
        Health::Hanging => Reply::hang(),
        Health::Slow => success(request, random).delay(Duration::from_millis(random.u64(100..700))),
        Health::Failing => failure(request, random),
        Health::Flaky if random.u8(..3) == 0 => failure(request, random),
        _ => success(request, random),
    }
}

fn success(request: &Received, random: &mut Rng) -> Reply {
    if request.path.starts_with("/rpc") {
        return Reply::echo().header("content-type", "application/grpc").trailer("grpc-status", "0");
    }
    if request.path.starts_with("/upload") {
        return Reply::echo();
    }
    let user = request.headers.get("x-user-id").map_or(&[][..], |user| user.as_bytes());
    let (mut body, mut reply) = (page(&request.path, user), Reply::ok().delay(Duration::from_millis(random.u64(..30))));
    if random.u8(..8) == 0 {
        let names = ["cache-control", "vary", "etag", "expires", "age", "set-cookie", "endpoint-load-metrics"];
        reply = reply.header(names[random.usize(..names.len())], crate::callers::odd_bytes(random));
    }
    if random.bool() {
        let rest = body.split_off(body.len() / 2);
        return reply.chunk(body).pause(Duration::from_millis(5)).chunk(rest);
    }
    reply.body(body)
}

fn failure(request: &Received, random: &mut Rng) -> Reply {
    match random.u8(..4) {
        0 => Reply::reset(),
        _ if request.path.starts_with("/rpc") && random.bool() => Reply::grpc(14, "down"),
        _ if request.path.starts_with("/rpc") => Reply::grpc_trailers_only(14),
        1 => Reply::ok().chunk("the start of").cut_off(),
        2 => Reply::status(503),
        _ => Reply::status(500).body("broken"),
    }
}

fn stream(request: &Received) -> Reply {
    if request.header("upgrade").is_some() {
        return Reply::websocket();
    }
    let add_event = |reply: Reply, _| reply.chunk("data: news\n\n").pause(Duration::from_millis(400));
    (0..EVENTS).fold(Reply::event_stream().delay(Duration::from_millis(10)), add_event)
}
