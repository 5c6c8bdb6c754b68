use seawall_sim::Call;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn half_open(rule: Value) -> Proxy {
    let proxy = tripped(rule);
    wait(&proxy, 5_000);
    proxy
}

/// Those of a crowd that get through.
fn rush(proxy: &Proxy) -> Vec<Call> {
    proxy.send_together(vec![get(); 50]).into_iter().filter(Call::is_upstream).collect()
}

#[test]
fn the_number_of_probes_is_exact_in_a_race() {
    for seed in 0..20 {
        let proxy =
            Proxy::try_start(KINDS, document(json!({"consecutive_failures": 1, "probes": 2})), 4, seed).unwrap();
        play(&proxy, "x");
        wait(&proxy, 5_000);
        let probes = rush(&proxy);
        assert_eq!(probes.len(), 2);
        probes[0].respond(Response::new(200));
        assert_eq!(rush(&proxy).len(), 0);
        probes[1].respond(Response::new(200));
        assert_eq!(rush(&proxy).len(), 50);
        assert_eq!(proxy.log().len(), 3, "{:?}", proxy.log());
    }
}

#[test]
fn one_failed_probe_opens_it_again() {
    let proxy = half_open(json!({}));
    play(&proxy, "..x");
    wait(&proxy, 4_999);
    assert!(refuses(&proxy, get()));
    wait(&proxy, 1);
    assert_eq!(rush(&proxy).len(), 3);
}

#[test]
fn a_probe_that_proves_nothing_gives_its_place_back() {
    let proxy = half_open(json!({"probes": 1}));
    proxy.send(get()).cancel();
    for status in [200, 403, 503] {
        let by_later_filter = Response { details: "ext_authz_denied".into(), ..Response::new(status) };
        assert_eq!(proxy.call(get(), by_later_filter).reason(), None);
    }
    let shed = proxy.call(get(), Response::new(503).header("x-seawall-reason", "overloaded"));
    assert_eq!((shed.reason(), state(&proxy)), (Some("overloaded"), "half_open"));
    assert_eq!(rush(&proxy).len(), 1);
}

#[test]
fn a_hanging_probe_loses_its_place_and_its_say() {
    let proxy = half_open(json!({"probes": 1}));
    let hung = proxy.send(get());
    wait(&proxy, 4_999);
    assert!(refuses(&proxy, get()));
    wait(&proxy, 1);
    let next = proxy.send(get());
    hung.respond(Response::timeout());
    assert!(refuses(&proxy, get()));
    next.respond(Response::new(200));
    assert_eq!(state(&proxy), "closed");
}

#[test]
fn probes_slower_than_the_open_time_still_close_it() {
    let proxy = half_open(json!({"probes": 1}));
    let slow = proxy.send(get());
    wait(&proxy, 6_000);
    assert!(proxy.send(get()).is_upstream());
    slow.respond(Response::new(200));
    assert_eq!(state(&proxy), "closed");
}

#[test]
fn a_dead_worker_cannot_strand_it() {
    let proxy = half_open(json!({"probes": 1}));
    assert!(proxy.send_to(0, get()).is_upstream());
    proxy.kill(0, document(json!({"consecutive_failures": 1, "probes": 1}))).unwrap();
    wait(&proxy, 5_000);
    play(&proxy, ".");
    assert_eq!(state(&proxy), "closed");
}

#[test]
fn a_reload_to_fewer_probes_cannot_strand_it() {
    let proxy = half_open(json!({"probes": 5}));
    play(&proxy, "...");
    proxy.reload(document(json!({"consecutive_failures": 1, "probes": 2}))).unwrap();
    play(&proxy, ".");
    assert_eq!(state(&proxy), "closed");
}

#[test]
fn streams_do_not_hold_a_place_for_their_lifetime() {
    let grpc = Response::new(200).header("content-type", "application/grpc");
    for (head, millis) in [(Response::new(101), 0), (Response::new(200), 1_000), (grpc, 1_000)] {
        let proxy = half_open(json!({"probes": 1}));
        proxy.send(get()).respond_headers(head);
        wait(&proxy, millis);
        assert_eq!(state(&proxy), "closed");
    }
}

#[test]
fn calls_from_before_the_trip_neither_close_it_nor_open_it_again() {
    let proxy = start(json!({"consecutive_failures": 1, "probes": 1}));
    let early = rush(&proxy);
    play(&proxy, "x");
    early[0].respond(Response::new(200));
    assert_eq!(state(&proxy), "open");
    wait(&proxy, 5_000);
    let probe = proxy.send(get());
    early[1].respond(Response::new(200));
    assert_eq!(state(&proxy), "half_open");
    probe.respond(Response::new(200));
    early[2].respond(Response::timeout());
    assert_eq!(state(&proxy), "closed");
}

#[test]
fn the_open_time_doubles_with_jitter_up_to_its_limit_and_starts_over() {
    let proxy = tripped(json!({"open_for": "100s", "max_open_for": "800s", "probes": 1}));
    let sit_out = || {
        let seconds = proxy.call(get(), Response::new(200)).text("retry-after").unwrap().parse().unwrap();
        proxy.advance(Duration::from_secs(seconds));
        seconds
    };
    assert_eq!(sit_out(), 100);
    let times = [200, 400, 800, 800, 800, 800].map(|longest| {
        play(&proxy, "x");
        let seconds = sit_out();
        assert!((longest * 3 / 4..=longest).contains(&seconds), "{seconds} for {longest}");
        seconds
    });
    assert!(times[3..].iter().any(|time| *time != times[2]), "no jitter in {times:?}");
    play(&proxy, ".x");
    assert_eq!(sit_out(), 100);
}

#[test]
fn traffic_returns_gradually() {
    let proxy = half_open(json!({"probes": 1, "ramp_up": "10s"}));
    play(&proxy, ".");
    for expected in [30..=70, 240..=310, 500..=500] {
        let passed = (0..500).filter(|_| !refuses(&proxy, get())).count();
        assert!(expected.contains(&passed), "{passed} is outside {expected:?}");
        wait(&proxy, 5_000);
    }
}

#[test]
fn a_probe_has_no_say_once_the_breaker_has_opened_again() {
    let proxy = half_open(json!({"probes": 2}));
    let probes = rush(&proxy);
    probes[0].respond(Response::new(500));
    wait(&proxy, 5_000);
    play(&proxy, ".");
    probes[1].respond(Response::new(200));
    assert_eq!(state(&proxy), "half_open");
}
