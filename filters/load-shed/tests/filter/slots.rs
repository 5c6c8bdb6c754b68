//! Slots are exact across workers, and always come back.

use proptest::prelude::*;
use seawall_core::Direction;
use seawall_sim::{Action, Faults};

#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn upstream_count(calls: &[Call]) -> usize {
    calls.iter().filter(|call| call.is_upstream()).count()
}

#[test]
fn racing_workers_neither_overshoot_nor_strand_a_request() {
    for seed in 0..20 {
        let proxy = Proxy::try_start(FILTERS, document(json!({"concurrency": 5})), WORKERS, seed).unwrap();
        let calls = std::rc::Rc::new(proxy.send_together((0..40).map(|_| Request::get("/"))));
        for round in 0..8 {
            assert_eq!(upstream_count(&calls), 5, "seed {seed}, round {round}");
            let answer = |place: usize| {
                let calls = calls.clone();
                (place % WORKERS, Box::new(move |_: &Proxy| calls[place].respond(ok())) as Action)
            };
            proxy.race((0..calls.len()).filter(|&place| calls[place].is_upstream()).map(answer).collect::<Vec<_>>());
        }
        assert!(calls.iter().all(|call| call.response().is_some_and(|response| response.status() == 200)));
    }
}

#[test]
fn a_stream_gives_its_slot_back_with_its_headers() {
    let proxy = start(json!({"concurrency": 1}));
    let [stream, second, third] = send_all(&proxy, ["/"; 3]);

    stream.respond_headers(ok());
    assert!(second.is_upstream());
    stream.end(None);
    assert!(third.is_held());
}

#[test]
fn a_dead_worker_s_slots_expire_and_its_queue_blocks_nobody() {
    let rule = json!({"concurrency": 1, "max_queue_age": "10s", "slot_timeout": "3s"});
    let proxy = start(rule.clone());
    let _lost = ["/", "/critical"].map(|path| proxy.send_to(0, Request::get(path)));
    proxy.kill(0, document(rule)).unwrap();

    proxy.advance(ms(2_900));
    let survivor = proxy.send_to(1, Request::get("/"));
    assert!(survivor.is_held());
    proxy.advance(ms(1_500));
    assert!(survivor.is_upstream());
}

#[test]
fn old_and_new_configurations_share_the_slots_and_the_queue() {
    let proxy = start(json!({"concurrency": 1}));
    let [busy, old] = send_all(&proxy, ["/"; 2]);
    proxy.reload(document(json!({"concurrency": 1, "max_queue": 50}))).unwrap();
    let [new, critical] = send_all(&proxy, ["/", "/critical"]);

    assert_eq!(order_of_service(&[busy, old, new, critical]), [0, 3, 1, 2]);
    proxy.reload(document(json!({"concurrency": 3}))).unwrap();
    assert_eq!(upstream_count(&send_all(&proxy, ["/"; 5])), 3);
}

#[test]
fn each_rule_and_direction_is_its_own_bulkhead() {
    let rule = |name: &str| json!({"name": name, "match": {"path": format!("/{name}")}, "concurrency": 1});
    let proxy = Proxy::start(FILTERS, json!({"load_shed": {"rules": [rule("a"), rule("b")]}}), 1);
    let send = |path, direction| proxy.send(Request::get(path).direction(direction));
    let [inbound, waiting, other_rule] = ["/a", "/a", "/b"].map(|path| send(path, Direction::Inbound));
    let outbound = send("/a", Direction::Outbound);

    assert!(other_rule.is_upstream() && outbound.is_upstream());
    outbound.respond(ok());
    assert!(waiting.is_held());
    inbound.respond(ok());
    assert!(waiting.is_upstream());
}

#[test]
fn traffic_passes_when_the_host_fails() {
    let proxy = start(json!({"concurrency": 1}));
    proxy.set_faults(Faults { failure: 1.0, conflict: 0.0 });

    assert_eq!(upstream_count(&send_all(&proxy, ["/"; 3])), 3);
}

#[test]
fn a_healthy_request_updates_shared_state_twice_and_sets_no_timer() {
    let proxy = start(json!({}));
    (0..WORKERS).for_each(|_| drop(proxy.call(Request::get("/"), ok())));
    proxy.advance(ms(1_000));
    proxy.take_hostcalls();
    proxy.call(Request::get("/"), ok());

    let calls = proxy.take_hostcalls();
    assert_eq!((calls["get_shared"], calls["swap_shared"]), (2, 2), "{calls:?}");
    assert_eq!(proxy.next_tick(), None);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn whatever_happens_the_bounds_hold_and_nothing_leaks(
        is_fair: bool,
        steps in prop::collection::vec((0..10u8, any::<prop::sample::Index>()), 1..150),
    ) {
        let mut rule = json!({"concurrency": 3, "max_queue": 5});
        if is_fair {
            rule["key"] = "query.tenant".into();
        }
        let proxy = start(rule.clone());
        let mut calls = Vec::new();
        for (step, choice) in steps {
            let paths = ["/low?tenant=a", "/?tenant=a", "/?tenant=b", "/high", "/critical?tenant=c"];
            let upstream: Vec<_> = calls.iter().filter(|call: &&Call| call.is_upstream()).collect();
            match step {
                0 | 1 if !upstream.is_empty() => choice.get(&upstream).respond(ok()),
                2 if !calls.is_empty() => choice.get(&calls).cancel(),
                3 => proxy.advance(ms(choice.index(60) as u64)),
                4 if choice.index(4) == 0 => proxy.reload(document(rule.clone())).unwrap(),
                _ => calls.push(proxy.send(Request::get(paths[choice.index(paths.len())]))),
            }
            let (running, held) = (upstream_count(&calls), calls.iter().filter(|call| call.is_held()).count());
            prop_assert!(running <= 3 && held <= 5, "{running} running and {held} held");
            prop_assert!(held == 0 || running >= if is_fair { 2 } else { 3 }, "a slot is idle while {held} wait");
        }
        order_of_service(&calls);
        proxy.advance(ms(1_000));
        prop_assert!(calls.iter().all(Call::is_done));
        prop_assert_eq!((metric(&proxy, "in_flight"), metric(&proxy, "queue_length"), proxy.next_tick()), (0, 0, None));
        prop_assert_eq!(upstream_count(&send_all(&proxy, ["/?tenant=x", "/?tenant=y", "/?tenant=z"])), 3);
    }
}
