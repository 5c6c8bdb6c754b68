//! One worker's writes to etcd. Each is a compare-and-swap, so it can be sent again until it is
//! answered, and does no harm if it lands late.

mod leases;
mod outbox;
mod swap;

use alloc::string::String;
use alloc::vec::Vec;

use seawall_core::callout::{CallEvent, CallId};
use seawall_core::fleet::etcd::TXN;
use seawall_core::status::grpc;
use seawall_core::{Counter, Duration, Env, Instant, StreamId};

use self::leases::{Lease, Leases};
pub use self::outbox::Outbox;
pub use self::swap::{Swap, Swapped};
use crate::trouble::Trouble;

/// Past this many unanswered writes, new keys are refused.
const MOST_JOBS: usize = 4_096;
/// Past this many bytes in them, responses are not kept.
const MOST_BYTES: usize = 16 << 20;

/// Enough to get past a dead member, in well under a second.
const MOST_TRIES_FOR_A_CALLER: u32 = 8;
/// How long a write that nobody waits for is tried: far longer than an election.
const PERSIST_FOR: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

const CHECK_OUTBOX_EVERY: Duration = Duration::from_secs(1);

enum Progress {
    Due(Instant),
    NeedsLease,
    Sent { call: CallId, lease: i64 },
    Ended(Result<Swapped, Trouble>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    For(StreamId),
    /// The stream has given up, so the write is to be undone once its call has ended.
    Withdrawn,
    Background,
}

struct Job {
    swap: Swap,
    purpose: Purpose,
    progress: Progress,
    tries: u32,
    was_sent: bool,
    began_at: Instant,
}

impl Job {
    fn new(swap: Swap, purpose: Purpose, at: Instant) -> Self {
        Self { swap, purpose, progress: Progress::Due(at), tries: 0, was_sent: false, began_at: at }
    }

    fn fail(&mut self, now: Instant, status: u8) {
        let pause = FIRST_PAUSE.times(1 << self.tries.min(10)).min(LONGEST_PAUSE);
        self.tries = self.tries.saturating_add(1);
        let goes_on = match self.purpose {
            Purpose::For(_) => status != grpc::RESOURCE_EXHAUSTED && self.tries < MOST_TRIES_FOR_A_CALLER,
            Purpose::Withdrawn => false,
            Purpose::Background => now - self.began_at < PERSIST_FOR,
        };
        let trouble = if status == grpc::RESOURCE_EXHAUSTED { Trouble::Full } else { Trouble::Unreachable };
        self.progress = if goes_on { Progress::Due(now + pause) } else { Progress::Ended(Err(trouble)) };
    }

    /// The write that takes this one back, if it may have landed.
    fn undoing(&self) -> Option<Swap> {
        let has_lost = matches!(self.progress, Progress::Ended(Ok(Swapped::No(_))));
        (self.was_sent && !has_lost && self.swap.value != self.swap.expected).then(|| self.swap.reversed())
    }
}

/// How to reach etcd.
pub struct Link {
    pub cluster: String,
    pub timeout: Duration,
    pub lost_writes: Counter,
}

/// See the [module](self).
#[derive(Default)]
pub struct Client {
    jobs: Vec<Job>,
    leases: Leases,
    check_outbox_at: Instant,
}

impl Client {
    pub fn has_room_for_a_key(&self) -> bool {
        self.jobs.len() < MOST_JOBS
    }

    pub fn has_room_for_a_response(&self) -> bool {
        self.jobs.iter().map(|job| job.swap.value.len()).sum::<usize>() < MOST_BYTES
    }

    /// Sends at `at`, and wakes `stream` when there is a result to [`take`](Self::take).
    pub fn ask(&mut self, env: &Env<'_>, link: &Link, swap: Swap, stream: StreamId, at: Instant) {
        self.jobs.push(Job::new(swap, Purpose::For(stream), at));
        self.advance(env, link);
    }

    /// Sends a write that nobody waits for.
    pub fn tell(&mut self, env: &Env<'_>, link: &Link, swap: Swap) {
        self.jobs.push(Job::new(swap, Purpose::Background, env.now()));
        self.advance(env, link);
    }

    /// The answer, once there is one. After a failure, [`withdraw`](Self::withdraw).
    pub fn take(&mut self, stream: StreamId) -> Option<Result<Swapped, Trouble>> {
        let job = self.jobs.iter().find(|job| job.purpose == Purpose::For(stream))?;
        let Progress::Ended(result) = &job.progress else { return None };
        let result = result.clone();
        if result.is_ok() {
            self.jobs.retain(|job| job.purpose != Purpose::For(stream));
        }
        Some(result)
    }

    /// The stream's request will not run, so whatever it may have written is taken back.
    pub fn withdraw(&mut self, env: &Env<'_>, link: &Link, stream: StreamId) {
        for job in self.jobs.iter_mut().filter(|job| job.purpose == Purpose::For(stream)) {
            job.purpose = Purpose::Withdrawn;
        }
        self.advance(env, link);
    }

    pub fn on_call(&mut self, env: &Env<'_>, link: &Link, call: CallId, event: CallEvent) {
        let answer = match event {
            CallEvent::Message(message) => Ok(message),
            CallEvent::Closed(status) => Err(status),
        };
        let granted = self.leases.on_call(call, &answer);
        for job in &mut self.jobs {
            let result = match (&job.progress, granted) {
                (Progress::NeedsLease, Some((span, result))) if span == job.swap.span => {
                    result.map(|()| Progress::Due(Instant::ZERO))
                }
                (Progress::Sent { call: own, lease }, _) if *own == call => {
                    if answer == Err(grpc::NOT_FOUND) {
                        self.leases.forget(*lease);
                    }
                    let read = |message: &Vec<u8>| job.swap.read(message).ok_or(grpc::UNAVAILABLE);
                    answer.as_ref().map_err(|status| *status).and_then(read).map(|swapped| Progress::Ended(Ok(swapped)))
                }
                _ => continue,
            };
            match result {
                Ok(progress) => job.progress = progress,
                Err(status) => job.fail(env.now(), status),
            }
            wake_if_ended(env, job);
        }
        self.advance(env, link);
    }

    pub fn on_timer(&mut self, env: &Env<'_>, link: &Link, outbox: &Outbox) {
        if self.check_outbox_at <= env.now() {
            self.check_outbox_at = env.now() + CHECK_OUTBOX_EVERY;
            self.jobs
                .extend(outbox.collect(env).into_iter().map(|swap| Job::new(swap, Purpose::Background, env.now())));
        }
        self.advance(env, link);
    }

    /// Sends what is due, drops what has ended, and sets the timer.
    fn advance(&mut self, env: &Env<'_>, link: &Link) {
        let (now, mut next) = (env.now(), self.check_outbox_at);
        self.jobs.retain_mut(|job| {
            if job.purpose == Purpose::Withdrawn && !matches!(job.progress, Progress::Sent { .. }) {
                let Some(undoing) = job.undoing() else { return false };
                *job = Job::new(undoing, Purpose::Background, now);
            }
            if matches!(job.progress, Progress::Due(at) if at <= now) {
                send(env, link, &mut self.leases, job);
            }
            match &job.progress {
                Progress::Due(at) => next = next.min(*at),
                Progress::Ended(result) if job.purpose == Purpose::Background => {
                    env.add(link.lost_writes, result.is_err().into());
                    return false;
                }
                _ => {}
            }
            true
        });
        env.set_timer(next);
    }

    /// The writes that another worker should finish, now that this one stops.
    pub fn unfinished(&self) -> impl Iterator<Item = Swap> {
        self.jobs.iter().filter_map(|job| match job.purpose {
            Purpose::Background => Some(job.swap.clone()),
            Purpose::For(_) | Purpose::Withdrawn => job.undoing(),
        })
    }
}

fn send(env: &Env<'_>, link: &Link, leases: &mut Leases, job: &mut Job) {
    let lease = if job.swap.value.is_empty() { Lease::Ready(0) } else { leases.get(env, link, job.swap.span) };
    let progress = match lease {
        Lease::Ready(lease) => {
            let call = env.call(&link.cluster, TXN, &job.swap.request(lease), link.timeout);
            job.was_sent |= call.is_some();
            call.map(|call| Progress::Sent { call, lease })
        }
        Lease::Coming => Some(Progress::NeedsLease),
        Lease::Unreachable => None,
    };
    match progress {
        Some(progress) => job.progress = progress,
        None => job.fail(env.now(), grpc::UNAVAILABLE),
    }
    wake_if_ended(env, job);
}

fn wake_if_ended(env: &Env<'_>, job: &Job) {
    if let (Purpose::For(stream), Progress::Ended(_)) = (job.purpose, &job.progress) {
        env.wake(stream);
    }
}
