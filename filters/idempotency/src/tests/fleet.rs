//! Three proxies on one etcd, where calls are late, lost, or land after they have failed.

use seawall_core::callout::CallEvent;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::server::calls_of;
use super::*;

const KEYS: usize = 100;

#[test]
fn no_key_runs_twice_and_no_request_hangs() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let document = document(json!({ "store": "etcd", "max_run_time": "1s" }));
        let proxies = [0, 1, 2].map(|index| Proxy::try_start(FILTERS, &document, 2, seed * 3 + index).unwrap());
        let (etcd, mut in_transit) = (Server::default(), Vec::new());
        // Each with its key, its proxy and its worker.
        let mut calls: Vec<(Call, usize, usize, usize)> = Vec::new();
        let mut orphans = Vec::new();
        for step in 0..1_500 {
            let (key, proxy, worker) = (random.usize(..KEYS), random.usize(..3), random.usize(..2));
            match random.u32(..100) {
                _ if step > 1_200 => {}
                0 => {
                    proxies[proxy].kill(worker, &document).unwrap();
                    orphans.extend(calls.extract_if(.., |call| (call.2, call.3) == (proxy, worker)));
                }
                1 => proxies[proxy].reload(&document).unwrap(),
                _ => calls.push((proxies[proxy].send_to(worker, pay(key)), key, proxy, worker)),
            }
            for (call, key, ..) in &calls {
                match random.u32(..100) {
                    0 if step <= 1_200 => call.cancel(),
                    1..5 if call.is_upstream() => call.respond(Response::timeout()),
                    5..30 if call.is_upstream() => call.respond(Response::new(201).body(key.to_string())),
                    _ => {}
                }
            }
            in_transit
                .extend(proxies.iter().flat_map(|proxy| calls_of(proxy).into_iter().map(move |call| (proxy, call))));
            in_transit.retain(|(proxy, call)| {
                let fate = random.u32(..20);
                let answer = (fate < 8).then(|| etcd.apply(call, proxy.now()));
                match fate {
                    0..7 => proxy.answer(call, answer.unwrap()),
                    7..10 => proxy.answer(call, CallEvent::Closed(14)),
                    _ => {}
                }
                fate > 8
            });
            proxies.iter().for_each(|proxy| proxy.advance(Duration::from_millis(20)));
        }
        assert!(calls.iter().all(|(call, ..)| call.is_done()), "seed {seed}");
        let (mut runs, mut replays) = ([0; KEYS], 0);
        for (call, key, ..) in calls.iter().chain(&orphans) {
            runs[*key] += u32::from(call.left_at().is_some());
            if let Some(replay) = call.response().filter(|response| response.reason() == Some("replayed")) {
                assert_eq!(replay.body, key.to_string().as_bytes());
                replays += 1;
            }
        }
        assert!(runs.iter().all(|&count| count <= 1), "seed {seed}: {runs:?}");
        assert!(runs.iter().sum::<u32>() > 80 && replays > 300, "seed {seed}: {replays} replays, {runs:?}");
    }
}
