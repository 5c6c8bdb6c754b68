//! One seed's run. In each step all that is due happens as if at once, and then the clock moves on.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;
use seawall_all::FILTERS;
use seawall_sim::{Action, Faults, Proxy};

use crate::config::{Area, document, ms};
use crate::invariants::{self, Breakers};
use crate::recovery;
use crate::upstream::{self, Health};
use crate::visit::{Visit, Wish};
use crate::weather::Weather;

const STEPS: usize = 1_000;

pub struct Run {
    pub proxy: Proxy,
    pub weather: Weather,
    pub visits: Vec<Visit>,
    /// The places in `visits` of those that have not ended.
    open: Vec<usize>,
    random: Rng,
    version: u64,
    clock_steps: u32,
    health: [Health; Area::ALL.len()],
    breakers: Breakers,
}

impl Run {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let weather = Weather::draw(&mut random);
        let proxy = Proxy::try_start(FILTERS, document(0), weather.workers, seed);
        Self {
            proxy: proxy.unwrap_or_else(|error| panic!("rejected: {error}")),
            weather,
            visits: Vec::new(),
            open: Vec::new(),
            random,
            version: 0,
            clock_steps: 0,
            health: Default::default(),
            breakers: Breakers::default(),
        }
    }

    /// Panics if an invariant breaks. Gives how often each kind of thing happened.
    pub fn play(mut self) -> BTreeMap<String, u64> {
        for _ in 0..STEPS {
            self.proxy.set_faults(Faults::default());
            self.change_the_world();
            self.proxy.set_faults(self.weather.faults_of_step(&mut self.random));
            let arrivals = if self.chance(100) { 30 } else { self.random.usize(..=self.weather.crowd) };
            let dying = (self.weather.deaths && self.chance(100)).then(|| self.random.usize(..self.weather.workers));
            self.step(arrivals, dying);
        }
        self.proxy.set_faults(Faults::default());
        while !self.open.is_empty() {
            self.step(0, None);
        }
        invariants::check_history(&self);
        recovery::check(&self);
        self.tally()
    }

    pub fn open_visits(&self) -> impl Iterator<Item = &Visit> + Clone {
        self.open.iter().map(|&place| &self.visits[place])
    }

    fn chance(&mut self, one_in: u32) -> bool {
        self.random.u32(..one_in) == 0
    }

    fn change_the_world(&mut self) {
        if self.chance(12) {
            self.health[self.random.usize(..Area::ALL.len())] = Health::draw(&mut self.random);
        }
        if self.weather.reloads && self.chance(100) {
            self.version += 1;
            self.proxy.reload(document(self.version)).expect("a valid configuration");
        }
        if self.weather.clock_steps && self.chance(80) {
            let (wall, by) = (self.proxy.unix_time(), ms([30, 700, 5_000, 86_400_000][self.random.usize(..4)]));
            self.proxy.set_unix_time(if self.random.bool() { wall + by } else { wall - by });
            self.clock_steps += 1;
        }
    }

    fn step(&mut self, arrivals: usize, dying: Option<usize>) {
        self.watching_for_faults(|run| run.race(arrivals, dying));
        let mut breakers = std::mem::take(&mut self.breakers);
        breakers.check(self, dying.is_some());
        self.breakers = breakers;
        self.look_around();

        self.watching_for_faults(|run| {
            run.proxy.advance(ms(run.random.u64(1..16)));
            Vec::new()
        });
        self.look_around();
    }

    /// `work` gives the visits that it acted on. Any that was held may have been handled as well.
    fn watching_for_faults(&mut self, work: impl FnOnce(&mut Self) -> Vec<usize>) {
        let faults = |proxy: &Proxy| (proxy.metric("host_errors"), proxy.metric("contended"));
        let held: Vec<_> = self.open.iter().copied().filter(|&place| self.visits[place].call.is_held()).collect();
        let before = faults(&self.proxy);
        let acted_on = work(self);
        let after = faults(&self.proxy);
        for place in held.into_iter().chain(acted_on) {
            self.visits[place].is_excused |= after.0 > before.0;
            self.visits[place].met_jam |= after.1 > before.1;
        }
    }

    fn race(&mut self, arrivals: usize, dying: Option<usize>) -> Vec<usize> {
        let (mut acted_on, mut actions) = self.due_actions();
        let calls = Rc::new(RefCell::new(Vec::new()));
        // A crowd on one rule and key makes the closest races.
        let favourite = self.chance(4).then(|| Wish::draw(&mut self.random));
        for _ in 0..arrivals {
            let wish = favourite.clone().unwrap_or_else(|| Wish::draw(&mut self.random));
            let (worker, calls) = (self.random.usize(..self.weather.workers), calls.clone());
            let send = move |proxy: &Proxy| {
                let call = proxy.send_to(worker, wish.request());
                calls.borrow_mut().push((wish, worker, Rc::new(call)));
            };
            actions.push((worker, Box::new(send)));
        }
        if let Some(worker) = dying {
            // Paired with no real worker, it can strike in the middle of its victim's callback.
            let config = document(self.version);
            actions
                .push((usize::MAX, Box::new(move |proxy| proxy.kill(worker, config).expect("a valid configuration"))));
        }
        self.proxy.race(actions);

        for (wish, worker, call) in calls.take() {
            let sent = self.proxy.now();
            let gives_up_at = self.chance(8).then(|| sent + ms(self.random.u64(..150)));
            acted_on.push(self.visits.len());
            self.open.push(self.visits.len());
            self.visits.push(Visit {
                wish,
                call,
                worker,
                version: self.version,
                sent,
                sent_by_wall: (self.clock_steps, self.proxy.unix_time()),
                gives_up_at,
                answer: None,
                moves: Default::default(),
                answered: None,
                ended: None,
                was_cancelled: false,
                was_lost: false,
                is_excused: false,
                met_jam: false,
            });
        }
        for &place in &self.open {
            let visit = &mut self.visits[place];
            if Some(visit.worker) == dying {
                visit.was_lost = true;
                visit.call.cancel();
            }
        }
        acted_on
    }

    fn due_actions(&mut self) -> (Vec<usize>, Vec<(usize, Action)>) {
        let now = self.proxy.now();
        let due = self.open.iter().filter_map(|&place| {
            let visit = &mut self.visits[place];
            let call = visit.call.clone();
            let action: Action = if visit.gives_up_at.is_some_and(|at| at <= now) {
                visit.was_cancelled = true;
                Box::new(move |_| call.cancel())
            } else {
                let (_, next) = visit.moves.pop_front_if(|(at, _)| *at <= now)?;
                visit.answered = next.completes_the_answer().then_some(now);
                Box::new(move |_| next.make(&call))
            };
            Some((place, (visit.worker, action)))
        });
        due.unzip()
    }

    /// Hands the upstream the requests that have reached it, and checks what must hold at any moment.
    fn look_around(&mut self) {
        self.open.retain(|&place| {
            let visit = &mut self.visits[place];
            if let (Some(arrived), None) = (visit.call.left_at(), &visit.answer) {
                let (answer, moves) =
                    upstream::plan(visit, arrived, self.health[visit.wish.area as usize], &mut self.random);
                (visit.answer, visit.moves) = (Some(answer), moves);
            }
            visit.ended = visit.call.is_done().then(|| self.proxy.now());
            visit.ended.is_none()
        });
        invariants::check_moment(self);
    }

    fn tally(&self) -> BTreeMap<String, u64> {
        let lost_races = self.proxy.take_hostcalls().get("swap_lost").copied().unwrap_or(0);
        let mut tally = BTreeMap::from([("lost a race".to_owned(), lost_races)]);
        for visit in &self.visits {
            let outcome = match visit.reason() {
                _ if visit.was_lost => "lost with its VM".into(),
                _ if visit.was_cancelled => "cancelled".into(),
                Some(reason) => reason,
                None if visit.call.left_at() > Some(visit.sent) => "waited, then served".into(),
                None => "served".into(),
            };
            for event in
                [outcome, "sent".into()].into_iter().chain(visit.is_excused.then(|| "met a failing hostcall".into()))
            {
                *tally.entry(event).or_default() += 1;
            }
        }
        tally
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{:?}", self.weather);
        }
    }
}
