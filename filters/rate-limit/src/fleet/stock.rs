//! One proxy's part of one key's allowance, and when to ask the server for more. Pure logic.
//!
//! Allowance cannot be given back, so a batch is only what the key is about to use. Limitador lets
//! racing calls all pass, so a batch from it near the limit stays unsure until a later call succeeds,
//! which proves that the counter was still under the limit with the batch in it.

use seawall_core::{Duration, Instant, Worth};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::limit::Terms;
use super::protocol::Answer;

/// A key must be seen more often than this within the horizon before anything is bought ahead.
const FEW: f32 = 4.0;

#[derive(Clone, Copy)]
pub struct Now {
    pub steady: Instant,
    pub wall: Instant,
}

#[derive(Clone, Copy, PartialEq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Stock {
    /// On the wall clock.
    pub window_end: Instant,
    /// One call at a time for a key. This passes by itself if the caller's VM dies or is unloaded.
    asking_until: Instant,
    seen_at: Instant,
    /// Up to `seen_at`, fading over the horizon.
    recent_cost: f32,
    recent_requests: f32,
    sure: u32,
    unsure: u32,
    /// The most that the server could still give.
    ceiling: u32,
    /// What waiting requests need.
    wanted: u32,
    /// Spent without the server's leave, and how much of that it has yet to be told.
    borrowed: u32,
    debt: u32,
    /// Whether the server says how much remains.
    is_told: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Supply {
    Ready,
    /// The server may have more.
    Short,
    Spent,
}

/// A call to make.
#[derive(Clone, Copy)]
pub struct Ask {
    pub window_end: Instant,
    pub until: Instant,
    amount: u32,
    repays: u32,
    /// For one request alone, as Envoy's own filter would ask.
    is_single: bool,
}

impl Ask {
    pub fn hits(&self) -> u32 {
        self.amount.saturating_add(self.repays)
    }
}

impl Stock {
    /// Only the key's rate outlasts a window. A clock that steps back a little stays in the later one.
    pub fn current(stored: Option<Self>, terms: &Terms, now: Now) -> Self {
        let Self { seen_at, recent_cost, recent_requests, is_told, .. } = match stored {
            Some(stock) if stock.window_end > now.wall && stock.time_left(now) <= terms.per.times(2) => return stock,
            stored => stored.unwrap_or_else(Self::new_zeroed),
        };
        let elapsed = Duration::from_nanos(now.wall.as_nanos().checked_rem(terms.per.as_nanos()).unwrap_or(0));
        let window_end = now.wall - elapsed + terms.per;
        Self { window_end, seen_at, recent_cost, recent_requests, is_told, ceiling: terms.limit, ..Self::new_zeroed() }
    }

    pub fn time_left(&self, now: Now) -> Duration {
        self.window_end - now.wall
    }

    /// The server keeps the count, so a key that is evicted gains nothing and loses only its stock.
    pub fn worth(&self, terms: &Terms, now: Now) -> Worth {
        match now.wall - self.window_end {
            _ if self.asking_until > now.steady => Worth::Rank(u64::MAX),
            Duration::ZERO => Worth::Rank(terms.limit.saturating_sub(self.ceiling).into()),
            over if over < terms.horizon().times(4) && self.recent_requests > FEW => Worth::Rank(0),
            _ => Worth::Expired,
        }
    }

    /// The most that the key could still spend here.
    pub fn remaining(&self) -> u32 {
        let obtainable = if self.ceiling > 0 { self.ceiling.saturating_add(self.unsure) } else { 0 };
        self.sure.saturating_add(obtainable)
    }

    pub fn supply(&self, cost: u32) -> Supply {
        match cost {
            _ if cost <= self.sure => Supply::Ready,
            _ if cost <= self.remaining() => Supply::Short,
            _ => Supply::Spent,
        }
    }

    pub fn take(&mut self, cost: u32, terms: &Terms, now: Now) {
        self.sure = self.sure.saturating_sub(cost);
        let fading = self.fading(terms, now);
        self.recent_cost = self.recent_cost * fading + cost as f32;
        (self.recent_requests, self.seen_at) = (self.recent_requests * fading + 1.0, now.steady);
    }

    pub fn give_back(&mut self, cost: u32) {
        self.sure = self.sure.saturating_add(cost);
    }

    pub fn enlist(&mut self, cost: u32) {
        self.wanted = self.wanted.saturating_add(cost);
    }

    /// Makes `cost` ready without the server, up to `share` of what it last had left.
    pub fn borrow(&mut self, cost: u32, share: f64) -> bool {
        let borrowed = self.borrowed.saturating_add(cost);
        // The margin hides floating-point error.
        let most = libm::ceil(f64::from(self.ceiling.saturating_add(self.borrowed)) * share - 1e-6);
        let may = f64::from(borrowed) <= most;
        if may {
            (self.borrowed, self.debt) = (borrowed, self.debt.saturating_add(cost));
            (self.ceiling, self.sure) = (self.ceiling.saturating_sub(cost), self.sure.saturating_add(cost));
        }
        may
    }

    /// The call that is due, if any. `need` is the cost of a request that waits, or 0.
    pub fn ask(&mut self, need: u32, terms: &Terms, now: Now) -> Option<Ask> {
        // A quarter of what was left, since other proxies have been spending it too.
        let largest = (self.ceiling / 4).min(terms.largest_batch()).max(terms.step());
        let ahead = self.forecast(if self.is_told == 0 { terms.step() } else { largest }, terms, now);
        let amount = if self.unsure > terms.step() {
            // Confirm it at once, while that can still succeed.
            terms.step()
        } else if need > 0 || self.wanted > 0 || self.sure.saturating_mul(4) < ahead {
            let lacking = need.saturating_sub(self.sure).saturating_sub(self.unsure);
            self.wanted.saturating_sub(self.unsure).max(ahead).min(largest).max(lacking).max(1)
        } else {
            0
        };
        self.begin(amount, self.debt, need, terms, now)
    }

    /// A call to a server that was down. It risks little, since a call that times out may still count.
    pub fn probe(&mut self, need: u32, terms: &Terms, now: Now) -> Option<Ask> {
        // A key with nothing left to buy must still call, since it has taken the proxy's turn.
        self.begin(need.max(1), if self.ceiling == 0 { self.debt.min(1) } else { 0 }, need, terms, now)
    }

    fn begin(&mut self, amount: u32, repays: u32, need: u32, terms: &Terms, now: Now) -> Option<Ask> {
        let (window_end, until) = (self.window_end, now.steady + terms.longest_call);
        let ask = Ask { window_end, until, amount: amount.min(self.ceiling), repays, is_single: amount <= need.max(1) };
        (ask.hits() > 0 && self.asking_until <= now.steady).then(|| {
            (self.asking_until, self.debt) = (until, self.debt.saturating_sub(repays));
            ask
        })
    }

    /// Does nothing if the window has ended, or another call has taken this one's place.
    pub fn settle(&mut self, ask: Ask, answer: Option<Answer>, terms: &Terms) {
        if (self.window_end, self.asking_until) != (ask.window_end, ask.until) {
            return;
        }
        self.asking_until = Instant::ZERO;
        match answer {
            Some(answer) if answer.is_granted => self.receive(ask, answer, terms),
            Some(answer) => {
                // Limitador does not count what it refuses, but a refused debt was spent all the same.
                let is_spent = answer.counts_first || ask.repays > 0 || ask.amount <= terms.step() && !ask.is_single;
                (self.ceiling, self.wanted) =
                    (if is_spent { 0 } else { self.ceiling.min(ask.hits().saturating_sub(1)) }, 0);
            }
            None => self.wanted = 0,
        }
    }

    fn receive(&mut self, ask: Ask, answer: Answer, terms: &Terms) {
        let mut granted = ask.amount;
        self.ceiling = self.ceiling.saturating_sub(granted);
        self.is_told = answer.count.is_some().into();
        if let Some(count) = answer.count {
            // The lower of the server's limit and ours applies.
            let used = count.limit.saturating_sub(count.remaining);
            granted = granted.saturating_sub(used.saturating_sub(terms.limit));
            let remaining = count.remaining.min(terms.limit.saturating_sub(used));
            self.ceiling = self.ceiling.min(remaining.saturating_sub(self.debt));
        }
        let is_far_from_limit = answer.count.is_some_and(|count| count.remaining >= terms.safe_distance());
        let is_unbatched = ask.is_single && (self.unsure == 0 || terms.step() == 1);
        let unsure = if answer.counts_first || is_far_from_limit || is_unbatched { 0 } else { granted };
        let gained = self.unsure.saturating_add(granted).saturating_sub(unsure);
        (self.sure, self.unsure) = (self.sure.saturating_add(gained), unsure);
        self.wanted = self.wanted.saturating_sub(gained);
    }

    /// What the key will spend within the horizon, or before the window ends, up to `most`. Less than
    /// one request's worth would save no call.
    fn forecast(&self, most: u32, terms: &Terms, now: Now) -> u32 {
        let part = (self.time_left(now).as_secs_f64() / terms.horizon().as_secs_f64()).min(1.0) as f32;
        let usual_cost = self.recent_cost / self.recent_requests.max(1.0);
        let amount = most.min(((self.recent_requests * self.fading(terms, now) - FEW) * part * usual_cost) as u32);
        if amount >= libm::roundf(usual_cost) as u32 { amount } else { 0 }
    }

    fn fading(&self, terms: &Terms, now: Now) -> f32 {
        libm::expf((-(now.steady - self.seen_at).as_secs_f64() / terms.horizon().as_secs_f64()) as f32)
    }
}
