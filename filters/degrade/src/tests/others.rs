//! Beside other filters in one module: their lanes, refusals and pressure.

use seawall_core::pressure::Pressure;
use seawall_core::{ConfigError, Exchange, Filter, Hooks, Reason, Refusal, Rule, Rules, Setup, Verdict};
use serde::Deserialize;
use serde_json::json;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

const REASONS: [Reason; 6] = [
    Reason::CircuitOpen,
    Reason::Overloaded,
    Reason::QueueTimeout,
    Reason::RateLimited,
    Reason::RetryBudget,
    Reason::Denied,
];

/// Stands for the other filters, and does as the request's `x-lane` and `x-refuse` say. A refusal
/// raises its pressure for a second.
struct Obedient(Rules<(Vec<(Reason, Refusal)>, Pressure)>);

#[derive(Deserialize)]
struct Section {
    rules: Vec<Rule<NoFields>>,
}

#[derive(Deserialize)]
struct NoFields {}

impl Filter for Obedient {
    const SECTION: &'static str = "circuit_breaker";
    const HOOKS: Hooks = Hooks::NONE;
    type Config = Section;
    type Stream = ();

    fn new(section: Section, setup: &mut Setup<'_>) -> Result<Self, ConfigError> {
        let rules = setup.rules(section.rules, |_, setup| {
            let refusals = REASONS.map(|reason| (reason, setup.refusal(reason, "", None).unwrap()));
            Ok((refusals.into(), setup.pressure()))
        });
        rules.map(Self)
    }

    fn on_request(&mut self, (): &mut (), exchange: &mut Exchange<'_>) -> Verdict {
        if let Some(lane) = exchange.header("x-lane").map(Into::into) {
            exchange.set_lane(lane);
        }
        let (refusals, pressure) = &self.0.iter().next().unwrap().body;
        let asked = exchange.header("x-refuse").and_then(Reason::from_name);
        let Some((_, refusal)) = refusals.iter().find(|(reason, _)| Some(*reason) == asked) else {
            return Verdict::Continue;
        };
        pressure.raise(exchange, exchange.now() + Duration::from_secs(1));
        refusal.issue(exchange).into()
    }
}

const OTHER_FIRST: &[Kind] = &[Kind::of::<Obedient>(), Kind::of::<Degrade>()];
const OTHER_LAST: &[Kind] = &[Kind::of::<Degrade>(), Kind::of::<Obedient>()];

fn beside(kinds: &'static [Kind], rule: Value) -> Proxy {
    let mut document = document(rule);
    document["circuit_breaker"] = json!({"rules": [{"name": "checkout"}]});
    Proxy::start(kinds, document, 4)
}

fn in_lane(method: &str, lane: &str) -> Request {
    Request::new(method, "/").header("x-lane", lane)
}

#[test]
fn a_copy_answers_only_the_chosen_refusals() {
    for kinds in [OTHER_FIRST, OTHER_LAST] {
        for (rule, answered) in [(json!({}), &REASONS[..3]), (json!({"triggers": ["rate_limited"]}), &REASONS[3..4])] {
            let proxy = beside(kinds, rule);
            warm(&proxy, get(), page("good"));
            for reason in REASONS {
                let response = proxy.send(get().header("x-refuse", reason.name())).response().unwrap();
                if answered.contains(&reason) {
                    assert_eq!((response.status(), text(&response), response.text("retry-after")), (200, "good", None));
                } else {
                    assert_eq!(response.reason(), Some(reason.name()));
                }
            }
        }
    }
}

#[test]
fn a_rule_rests_while_another_is_under_pressure() {
    let rule = json!({"match": {"path": "/"}, "under_pressure": ["circuit_breaker.checkout"], "fallback": {}});
    let proxy = beside(OTHER_LAST, rule);
    warm(&proxy, get(), page("good"));
    proxy.send(Request::get("/checkout").header("x-refuse", "circuit_open"));
    assert!((0..4).all(|_| proxy.send(get()).left_at().is_none()));
    assert_eq!(metric(&proxy, "answered.cause.pressure"), 4);
    wait(&proxy, 1_000);
    warm(&proxy, get(), page("back"));
}

#[test]
fn each_lane_has_its_own_copy_and_a_write_in_any_voids_them_all() {
    let proxy = beside(OTHER_FIRST, json!({}));
    let copies = || ["stable", "canary"].map(|lane| copy_for(&proxy, in_lane("GET", lane)));
    warm(&proxy, in_lane("GET", "canary"), page("v2"));
    assert_eq!(copies(), [None, Some("v2".into())]);
    warm(&proxy, in_lane("GET", "stable"), page("v1"));
    assert_eq!(copies(), [Some("v1".into()), Some("v2".into())]);
    warm(&proxy, in_lane("DELETE", "canary"), Response::new(204));
    assert_eq!(copies(), [None, None]);
}

#[test]
fn no_lane_waits_for_anothers_call() {
    let proxy = beside(OTHER_FIRST, json!({"fresh_for": "1s"}));
    let calls = ["stable", "canary", "canary"].map(|lane| proxy.send(in_lane("GET", lane)));
    assert_eq!(calls.each_ref().map(seawall_sim::Call::is_upstream), [true, true, false]);
}
