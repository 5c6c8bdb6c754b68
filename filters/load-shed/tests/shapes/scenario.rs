//! Plays open-loop traffic through the real filter, on simulated proxies, to a model service.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::f64::consts::TAU;

use fastrand::Rng;
use seawall_core::{Duration, Instant, Kind};
use seawall_load_shed::LoadShed;
use seawall_sim::{Call, Proxy, Request, Response};

use crate::service::{Discipline, Service};

const FILTERS: &[Kind] = &[Kind::of::<LoadShed>()];
/// The same for every shape.
const CONFIG: &str = r#"{"load_shed": {"rules": [
    {"name": "api", "max_queue_age": "100ms", "priorities": {"critical": {"path": "/pay"}}}
]}}"#;
const MILLISECOND: u64 = 1_000_000;

/// How the time of a call varies about its mean.
#[derive(Clone, Copy)]
pub enum Spread {
    PlusOrMinusHalf,
    /// With σ = 1.
    Lognormal,
    /// Nine in ten are quick, and the tenth takes forty times as long.
    TwoKinds,
}

#[derive(Clone, Copy)]
pub struct Phase {
    pub seconds: f64,
    /// As a multiple of the service's capacity before any slowdown.
    pub load: f64,
    pub slowdown: f64,
}

#[derive(Clone)]
pub struct Scenario {
    pub slots: usize,
    pub mean_ms: f64,
    pub spread: Spread,
    pub discipline: Discipline,
    pub proxies: usize,
    pub workers: usize,
    pub patience_ms: u64,
    pub critical_share: f64,
    /// Callers that leave at once.
    pub cancelling_share: f64,
    /// Requests that the service works on as usual, but that stay open for a minute.
    pub long_poll_share: f64,
    pub phases: Vec<Phase>,
}

/// What became of the requests sent in one phase.
#[derive(Clone, Default)]
pub struct Tally {
    capacity: f64,
    sent: u32,
    refused: u32,
    critical_sent: u32,
    critical_served: u32,
    latencies: Vec<u64>,
}

impl Tally {
    /// Answers in time, as a share of what the service could do.
    pub fn goodput(&self) -> f64 {
        self.latencies.len() as f64 / self.capacity
    }

    pub fn served(&self) -> f64 {
        self.latencies.len() as f64 / f64::from(self.sent)
    }

    pub fn refused(&self) -> f64 {
        self.refused.into()
    }

    pub fn critical_served(&self) -> f64 {
        f64::from(self.critical_served) / f64::from(self.critical_sent)
    }

    pub fn p99_ms(&self) -> f64 {
        let mut latencies = self.latencies.clone();
        *latencies.select_nth_unstable(self.latencies.len() * 99 / 100).1 as f64 / 1e6
    }
}

struct Caller {
    call: Call,
    sent: u64,
    phase: usize,
    is_critical: bool,
    is_long_poll: bool,
    work: f64,
}

struct Run<'a> {
    scenario: &'a Scenario,
    random: Rng,
    now: u64,
    start: Instant,
    proxies: Vec<Proxy>,
    service: Service,
    /// By a number made of the proxy's and the call's.
    callers: HashMap<usize, Caller>,
    departures: BinaryHeap<Reverse<(u64, usize)>>,
    tallies: Vec<Tally>,
}

impl Scenario {
    pub fn run(&self, seed: u64) -> Vec<Tally> {
        let mut random = Rng::with_seed(seed);
        // Experiments follow the wall clock, so each seed starts somewhere else on it.
        let offset = Duration::from_millis(random.u64(..100_000));
        let start = |_| Proxy::try_start(FILTERS, CONFIG, self.workers, seed).expect("a valid configuration");
        let proxies: Vec<_> = (0..self.proxies).map(start).collect();
        proxies.iter().for_each(|proxy| proxy.advance(offset));
        let mut run = Run {
            scenario: self,
            random,
            now: 0,
            start: proxies[0].now(),
            proxies,
            service: Service::new(self.discipline, self.slots),
            callers: HashMap::new(),
            departures: BinaryHeap::new(),
            tallies: Vec::new(),
        };
        self.phases.iter().for_each(|phase| run.play(phase));
        run.run_until(run.now + 61_000 * MILLISECOND);
        for proxy in &run.proxies {
            assert_eq!(proxy.metric("load_shed.api.in_flight") + proxy.metric("load_shed.api.queue_length"), 0);
            assert_eq!(proxy.next_tick(), None, "an idle filter must not tick");
        }
        run.tallies
    }

    fn work(&self, random: &mut Rng) -> f64 {
        let multiple = match self.spread {
            Spread::PlusOrMinusHalf => 0.5 + random.f64(),
            Spread::Lognormal => ((2.0 * exponential(random)).sqrt() * (TAU * random.f64()).cos() - 0.5).exp(),
            Spread::TwoKinds => (if random.f64() < 0.1 { 40.0 } else { 1.0 }) / 4.9,
        };
        multiple * self.mean_ms * 1e6
    }
}

fn exponential(random: &mut Rng) -> f64 {
    -(1.0 - random.f64()).ln()
}

impl Run<'_> {
    fn play(&mut self, phase: &Phase) {
        let per_second = self.scenario.slots as f64 * 1e3 / self.scenario.mean_ms;
        self.tallies.push(Tally { capacity: per_second / phase.slowdown * phase.seconds, ..Tally::default() });
        self.service.slowdown = phase.slowdown;
        let end = self.now + (phase.seconds * 1e9) as u64;
        loop {
            let arrival = self.now + (exponential(&mut self.random) * 1e9 / (per_second * phase.load)) as u64;
            self.run_until(arrival.min(end));
            if arrival >= end {
                return;
            }
            self.send();
        }
    }

    fn send(&mut self) {
        let Self { scenario, random, .. } = self;
        let is_critical = random.f64() < scenario.critical_share;
        let is_long_poll = random.f64() < scenario.long_poll_share;
        let patience = match random.f64() < scenario.cancelling_share {
            true => 1,
            false if is_long_poll => 60_000,
            false => scenario.patience_ms,
        };
        let (proxy, worker, work) =
            (random.usize(..scenario.proxies), random.usize(..scenario.workers), scenario.work(random));
        let call = self.proxies[proxy].send_to(worker, Request::get(if is_critical { "/pay" } else { "/" }));
        let (id, phase) = (self.id(proxy, call.id()), self.tallies.len() - 1);
        if call.is_upstream() {
            self.service.accept(id, work);
        }
        self.tallies[phase].sent += 1;
        self.tallies[phase].critical_sent += u32::from(is_critical);
        self.departures.push(Reverse((self.now + patience * MILLISECOND, id)));
        self.callers.insert(id, Caller { call, sent: self.now, phase, is_critical, is_long_poll, work });
        self.collect_released();
    }

    fn run_until(&mut self, end: u64) {
        loop {
            let finish = self.service.next_finish();
            let departure = self.departures.peek().map(|Reverse((at, _))| *at);
            let tick = self.proxies.iter().filter_map(Proxy::next_tick).min().map(|at| (at - self.start).as_nanos());
            let next = [finish, departure, tick].into_iter().flatten().fold(end, u64::min);
            self.proxies.iter().for_each(|proxy| proxy.advance(Duration::from_nanos(next - self.now)));
            self.service.advance_to(next);
            self.now = next;
            self.collect_released();
            if finish == Some(next) {
                self.answer();
            } else if departure == Some(next) {
                self.depart();
            } else if next == end {
                return;
            }
            self.collect_released();
        }
    }

    fn answer(&mut self) {
        let id = self.service.finish();
        if let Some(caller) = self.callers.get(&id).filter(|caller| !caller.is_long_poll) {
            caller.call.respond(Response::new(200));
            self.tallies[caller.phase].latencies.push(self.now - caller.sent);
            self.tallies[caller.phase].critical_served += u32::from(caller.is_critical);
            self.callers.remove(&id);
        }
    }

    fn depart(&mut self) {
        let Reverse((_, id)) = self.departures.pop().expect("a caller is due to leave");
        if let Some(caller) = self.callers.remove(&id) {
            self.tallies[caller.phase].refused += u32::from(caller.call.is_done());
            caller.call.cancel();
        }
    }

    fn collect_released(&mut self) {
        for (index, proxy) in self.proxies.iter().enumerate() {
            for call in proxy.take_resumed() {
                let id = self.id(index, call);
                let caller = &self.callers[&id];
                assert!(self.now - caller.sent <= 100 * MILLISECOND, "a request was sent on when too old");
                self.service.accept(id, caller.work);
            }
        }
    }

    fn id(&self, proxy: usize, call: u32) -> usize {
        call as usize * self.proxies.len() + proxy
    }
}
