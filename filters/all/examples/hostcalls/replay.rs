//! Plays each worker's hostcalls on a core of its own, against one store with one lock.
//!
//! A swap loses if another worker wrote the key after this one read it, and the worker then repeats
//! its calls from that read. The times are round figures for Envoy with V8, and the lock's is a guess.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use fastrand::Rng;
use seawall_sim::Hostcall;

/// Envoy's own work on a request. Half comes before the request's calls and half before the
/// response's, each ± 50%.
pub const PROXY_NANOS: u64 = 30_000;
const LOCK_NANOS: u64 = 100;

/// The time from a call's effect to the next call's.
fn nanos(name: &str) -> u64 {
    match name {
        "now" | "unix_time" | "metric" => 60,
        "swap_shared" => 200,
        // With the filter's work on the value.
        "get_shared" => 600,
        "property" | "set_note" => 750,
        "headers" => 1_000,
        _ => 600,
    }
}

#[derive(Debug, Default)]
pub struct Totals {
    pub hostcalls: u64,
    pub reads: u64,
    /// Swaps that won.
    pub writes: u64,
    pub retries: u64,
    pub most_retries: u64,
    /// The sum over workers of the time at which each finished.
    pub busy_nanos: u64,
}

#[derive(Default)]
struct Worker<'a> {
    burst: usize,
    call: usize,
    /// For each key, the version that it read, and by which call of the burst.
    seen: HashMap<&'a [u8], (u64, usize)>,
    retries: u64,
}

/// `traces` has, for each worker, the bursts of calls between which Envoy does its own work.
pub fn race(traces: &[Vec<Vec<Hostcall>>]) -> Totals {
    let mut random = Rng::with_seed(1);
    let mut proxy_work = || random.u64(PROXY_NANOS / 4..PROXY_NANOS * 3 / 4);
    let mut workers: Vec<_> = traces.iter().map(|_| Worker::default()).collect();
    let mut due: BinaryHeap<_> = (0..traces.len()).map(|index| Reverse((proxy_work(), index))).collect();
    let (mut versions, mut lock_free_at, mut totals) = (HashMap::<&[u8], u64>::new(), 0, Totals::default());

    while let Some(Reverse((mut now, index))) = due.pop() {
        let worker = &mut workers[index];
        let Some(Hostcall { name, key }) = traces[index][worker.burst].get(worker.call) else {
            (worker.burst, worker.call) = (worker.burst + 1, 0);
            match worker.burst < traces[index].len() {
                true => due.push(Reverse((now + proxy_work(), index))),
                false => totals.busy_nanos += now,
            }
            continue;
        };
        totals.hostcalls += 1;
        let mut next = worker.call + 1;
        if !key.is_empty() {
            // The lock is taken in order of arrival, so the effect can be applied at once.
            now = now.max(lock_free_at) + LOCK_NANOS;
            lock_free_at = now;
            let version = versions.entry(key).or_default();
            if *name == "get_shared" {
                totals.reads += 1;
                worker.seen.insert(key, (*version, worker.call));
            } else if let Some(&(_, read)) = worker.seen.get(&key[..]).filter(|(seen, _)| seen != version) {
                (next, worker.retries) = (read, worker.retries + 1);
                totals.retries += 1;
                totals.most_retries = totals.most_retries.max(worker.retries);
            } else {
                (*version, worker.retries) = (*version + 1, 0);
                totals.writes += 1;
            }
        }
        worker.call = next;
        due.push(Reverse((now + nanos(name), index)));
    }
    totals
}

#[cfg(test)]
mod tests {
    use super::*;

    fn race_updates(workers: u8, key_of: fn(u8) -> u8) -> Totals {
        let update = |worker| ["get_shared", "swap_shared"].map(|name| Hostcall { name, key: vec![key_of(worker)] });
        race(&(0..workers).map(|worker| vec![update(worker).to_vec(); 500]).collect::<Vec<_>>())
    }

    #[test]
    fn only_workers_that_share_a_key_retry_and_every_update_lands() {
        assert_eq!((race_updates(1, |_| 0).retries, race_updates(8, |worker| worker).retries), (0, 0));

        let hot = race_updates(8, |_| 0);
        assert!(hot.retries > 0);
        assert_eq!((hot.writes, hot.reads, hot.hostcalls), (4_000, 4_000 + hot.retries, 2 * hot.reads));
    }
}
