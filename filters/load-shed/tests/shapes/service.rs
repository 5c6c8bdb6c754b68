//! Models of an upstream. Each queues without bound and never notices a caller leave.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// How the service shares its slots. Times are nanoseconds.
#[derive(Clone, Copy, PartialEq)]
pub enum Discipline {
    /// A thread pool: the rest wait their turn.
    Pool,
    /// A CPU: everything runs at once, and slower.
    SharedProcessor,
}

pub struct Service {
    discipline: Discipline,
    slots: usize,
    now: u64,
    /// How much work a job that had always been running would have had.
    progress: f64,
    /// Jobs by the `progress` at which they finish.
    running: BinaryHeap<Reverse<(u64, usize)>>,
    waiting: VecDeque<(usize, f64)>,
    /// Applies to jobs as they start.
    pub slowdown: f64,
}

impl Service {
    pub fn new(discipline: Discipline, slots: usize) -> Self {
        Self {
            discipline,
            slots,
            now: 0,
            progress: 0.0,
            running: BinaryHeap::new(),
            waiting: VecDeque::new(),
            slowdown: 1.0,
        }
    }

    pub fn advance_to(&mut self, now: u64) {
        self.progress += (now - self.now) as f64 * self.speed();
        self.now = now;
    }

    pub fn accept(&mut self, job: usize, work: f64) {
        self.waiting.push_back((job, work));
        self.start_jobs();
    }

    pub fn next_finish(&self) -> Option<u64> {
        let Reverse((due, _)) = self.running.peek()?;
        Some(self.now + ((*due as f64 - self.progress) / self.speed()) as u64)
    }

    /// Call it at [`Self::next_finish`].
    pub fn finish(&mut self) -> usize {
        let Reverse((_, job)) = self.running.pop().expect("a job is running");
        self.start_jobs();
        job
    }

    fn speed(&self) -> f64 {
        (self.slots as f64 / self.running.len() as f64).min(1.0)
    }

    fn start_jobs(&mut self) {
        while (self.discipline == Discipline::SharedProcessor || self.running.len() < self.slots)
            && let Some((job, work)) = self.waiting.pop_front()
        {
            self.running.push(Reverse(((self.progress + work * self.slowdown) as u64, job)));
        }
    }
}
