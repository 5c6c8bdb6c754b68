use seawall_core::pressure::Pressure;
use seawall_core::{ConfigError, Direction, Exchange, Filter, Hooks, Setup, Verdict};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn tenant(name: &str) -> Request {
    get().header("x-tenant", name)
}

fn gauges(proxy: &Proxy) -> [i64; 3] {
    ["state", "breakers.state.open", "breakers.state.half_open"].map(|name| metric(proxy, name))
}

#[test]
fn gauges_cover_every_key_and_direction_and_name_no_client() {
    let rule = json!({"key": "header.x-tenant", "consecutive_failures": 1, "probes": 2});
    let proxy = start(rule.clone());
    for request in [tenant("secret"), tenant("b"), tenant("b").direction(Direction::Inbound)] {
        assert_eq!(proxy.call(request, Response::new(500)).reason(), None);
    }
    assert_eq!(gauges(&proxy), [2, 3, 0]);
    proxy.reload(document(rule)).unwrap();
    wait(&proxy, 5_000);
    assert_eq!(gauges(&proxy), [2, 3, 0]);
    assert!(!refuses(&proxy, tenant("b")));
    assert_eq!(gauges(&proxy), [2, 2, 1]);
    assert!(!refuses(&proxy, tenant("b")));
    assert_eq!(gauges(&proxy), [2, 2, 0]);
    assert!(!format!("{:?}{:?}", proxy.metrics(), proxy.log()).contains("secret"));
}

#[test]
fn a_key_that_never_returns_leaves_the_gauges() {
    let proxy = tripped(json!({"key": "header.x-tenant"}));
    wait(&proxy, 666_000);
    (0..4).for_each(|_| assert!(!refuses(&proxy, tenant("other"))));
    assert_eq!(gauges(&proxy), [0; 3]);
    play(&proxy, ".x");
    assert_eq!(gauges(&proxy), [2, 1, 0]);
}

#[test]
fn a_removed_rule_leaves_no_open_gauge() {
    let proxy = tripped(json!({}));
    proxy.reload(json!({"circuit_breaker": {"rules": [{"name": "other"}]}})).unwrap();
    assert_eq!(gauges(&proxy), [0; 3]);
}

#[test]
fn a_reload_to_another_kind_of_window_starts_the_count_afresh() {
    let proxy = start(json!({"failure_count": 3}));
    play(&proxy, "xx");
    for rule in [json!({"failure_count": 3, "window_calls": 9}), json!({"failure_count": 3})] {
        proxy.reload(document(rule)).unwrap();
        play(&proxy, "xx");
    }
    play(&proxy, "x");
    assert_eq!(state(&proxy), "open");
}

/// Stands in for degrade, and shows the flag in a header.
struct Watcher(Pressure);

impl Filter for Watcher {
    const SECTION: &'static str = "degrade";
    const HOOKS: Hooks = Hooks::NONE;
    type Config = String;
    type Stream = ();

    fn new(name: String, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        setup.watch_pressure(&name).map(Self)
    }

    fn on_request(&mut self, (): &mut (), exchange: &mut Exchange<'_>) -> Verdict {
        exchange.set_header("x-pressure", self.0.is_raised(exchange).to_string());
        Verdict::Continue
    }
}

#[test]
fn pressure_is_up_while_a_breaker_is_open_forced_or_throttling() {
    const WATCHED: &[Kind] = &[Kind::of::<Watcher>(), Kind::of::<CircuitBreaker>()];
    let watching = |mut rule: Value| {
        rule["match"] = json!({"path": "/"});
        json!({"degrade": "circuit_breaker.r", "circuit_breaker": document(rule)["circuit_breaker"]})
    };
    let proxy = Proxy::start(WATCHED, watching(json!({"consecutive_failures": 1})), 4);
    let is_up_after = |millis| {
        wait(&proxy, millis);
        proxy.send(Request::get("/other")).sent("x-pressure").unwrap() == "true"
    };
    assert!(!is_up_after(1));
    play(&proxy, "x");
    assert!(is_up_after(5_000));
    play(&proxy, "..");
    assert!(is_up_after(2_000));
    play(&proxy, ".");
    assert!(!is_up_after(0));

    proxy.reload(watching(json!({"force": "open"}))).unwrap();
    assert!(is_up_after(3_600_000));
    proxy.reload(watching(json!({"throttle": {}}))).unwrap();
    assert!(!is_up_after(1));
    (0..30).for_each(|_| drop(proxy.call(get(), Response::new(500))));
    assert!(is_up_after(1));
    assert!(!is_up_after(20_000));
}

#[test]
fn a_healthy_call_seldom_reads_or_writes_its_breaker() {
    for (rule, most_reads, most_writes) in [
        (json!({}), 40, 40),
        (json!({"throttle": {}}), 40, 40),
        (json!({"window_calls": 100}), 2_000, 0),
        (json!({"consecutive_failures": 5}), 2_000, 0),
    ] {
        let proxy = start(rule.clone());
        play(&proxy, &".".repeat(8_200));
        // Until now, workers remember the small batches of its first calls.
        proxy.advance(seawall_core::Duration::from_millis(100));
        proxy.take_hostcalls();
        play(&proxy, &".".repeat(1_000));
        let calls = proxy.take_hostcalls();
        let count = |name| calls.get(name).copied().unwrap_or(0);
        assert!(count("got_shared_bytes") <= most_reads, "{rule}: {calls:?}");
        assert!(count("swap_shared") <= most_writes, "{rule}: {calls:?}");
        // Direction, cluster, lane and response flags; then the headers, once each way.
        assert_eq!([count("property"), count("headers"), count("header")], [4_000, 2_000, 0], "{calls:?}");
    }
}
