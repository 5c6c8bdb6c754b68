#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn mistakes_are_named_with_their_mend() {
    let cases = [
        (json!({ "per": "11s" }), "per", "divide a day"),
        (json!({ "per": "500ms" }), "per", "whole seconds"),
        (json!({ "per": "1s", "algorithm": "token_bucket" }), "algorithm", "use fixed_window"),
        (json!({ "per": "1s", "burst": 2 }), "burst", "a second rule"),
        (
            json!({ "per": "1s", "overrides": [{ "name": "a'*", "match": { "path": "/" }, "limit": 1 }] }),
            "overrides[0].name",
            "letters",
        ),
    ];
    for (mut rule, path, mend) in cases {
        rule["limit"] = 5.into();
        let line = Proxy::rejection(FILTERS, fleet_document(rule));
        assert!(line.contains(&format!("rate_limit.rules[0].{path}")) && line.contains(mend), "{line}");
    }
    let rejection = |rule| Proxy::rejection(FILTERS, document(rule));
    assert!(rejection(json!({ "limit": 5, "per": "1s", "scope": "fleet" })).contains("rate_limit_service"));
    assert!(rejection(json!({ "limit": 5, "per": "1s", "fallback_percent": 5 })).contains("`scope: fleet`"));
}

#[test]
fn the_call_is_the_same_in_every_release() {
    let proxy = Proxy::start(FILTERS, fleet_document(json!({ "key": "header.x-user", "limit": 5, "per": "1m" })), 1);
    let _held = proxy.send(user("ada"));
    let expected = b"\n\x04shop\x12\x3b\n\x0b\n\x04rule\x12\x03api\n\x2c\n\x06client\x12\x22c54452f51f56427b7c181defa03cad80.2\x18\x01";
    assert_eq!(
        proxy.take_callouts()[0].message.as_ref().unwrap().escape_ascii().to_string(),
        expected.escape_ascii().to_string()
    );
}

#[test]
fn overrides_lanes_and_directions_have_their_own_counters() {
    let overrides = json!([{ "name": "pro", "match": { "header.x-plan": "pro" }, "limit": 4 }]);
    let mut fleet = Fleet::start(Kind::Ratelimit, json!({ "limit": 2, "per": "1h", "overrides": overrides }));
    let requests = [
        anyone(),
        anyone().header("x-plan", "pro"),
        clients::in_lane(anyone(), "loadtest"),
        anyone().direction(seawall_core::Direction::Outbound),
    ];
    assert_eq!(requests.each_ref().map(|request| fleet.passes(0, 9, request)), [2, 4, 2, 2]);
    assert_eq!(requests.each_ref().map(|request| fleet.passes(1, 9, request)), [0; 4]);
}

#[test]
fn a_refusal_by_a_local_rule_costs_no_call_and_the_reverse_no_token() {
    let rules = json!([
        { "name": "fleet", "scope": "fleet", "key": "header.x-user", "limit": 2, "per": "1h" },
        { "name": "local", "limit": 3, "per": "1d" },
    ]);
    let mut fleet = Fleet::start(Kind::Ratelimit, rules);
    assert_eq!(["ada", "bob", "cy"].map(|id| fleet.passes(0, 9, &user(id))), [2, 1, 0]);
    assert_eq!(fleet.server.counted(), 3);
}

#[test]
fn a_paced_request_meets_two_fleet_rules_as_it_leaves() {
    let rules = json!([
        { "name": "hour", "scope": "fleet", "limit": 3, "per": "1h" },
        { "name": "minute", "scope": "fleet", "limit": 9, "per": "1m" },
        { "name": "pace", "algorithm": "leaky_bucket", "limit": 1, "per": "1s", "max_wait": "9s" },
    ]);
    let mut fleet = Fleet::start(Kind::Limitador, rules);
    (0..5).for_each(|_| fleet.send(0, anyone()));
    fleet.wait(5000);
    assert_eq!((fleet.passed.values().collect::<Vec<_>>(), fleet.refused.len()), (vec![&1; 3], 2));
    assert_eq!(fleet.metric("hour.fallback_requests") + fleet.metric("minute.fallback_requests"), 0);
}

#[test]
fn a_request_may_wait_for_the_next_window() {
    let mut fleet = Fleet::start(Kind::Ratelimit, json!({ "limit": 2, "per": "1s", "max_wait": "1500ms" }));
    (0..6).for_each(|n| fleet.send(n % 3, anyone()));
    fleet.wait(2000);
    assert_eq!((fleet.passed, fleet.refused.len()), (BTreeMap::from([(0, 2), (1, 2)]), 2));
}

#[test]
fn a_shadow_rule_never_waits_and_pays_afterward() {
    let mut fleet = Fleet::start(Kind::Ratelimit, json!({ "mode": "shadow", "limit": 10, "per": "1h" }));
    for n in 0..30 {
        assert!(fleet.proxies[n % 3].send(anyone()).is_upstream());
        fleet.wait(300);
    }
    assert!((10..=12).contains(&fleet.metric("api.shadow_requests.outcome.allowed")));
}

#[test]
fn the_lower_of_two_limits_applies_and_the_mismatch_is_reported() {
    for (on_server, passed) in [(Some(50), 10), (Some(4), 4), (None, 30)] {
        let mut fleet = Fleet::start(Kind::Ratelimit, json!({ "limit": 10, "per": "1h" }));
        fleet.server.limits.retain_mut(|limit| on_server.map(|other| limit.limit = other).is_some());
        assert_eq!((0..90).map(|n| fleet.passes(n % 3, 1, &anyone())).sum::<usize>(), passed);
        assert!(fleet.metric("api.limit_mismatches") > 0 && fleet.proxies[0].log()[0].contains("seawall render"));
    }
}
