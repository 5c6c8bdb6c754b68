#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn per_user_and_overall(each: u32, overall: u32) -> Value {
    json!([
        { "name": "overall", "limit": overall, "per": "1d" },
        { "name": "user", "key": "header.x-user", "limit": each, "per": "1d", "algorithm": "fixed_window" },
    ])
}

#[test]
fn a_refusal_by_one_rule_charges_no_other() {
    let proxy = start(per_user_and_overall(2, 5));
    assert_eq!(["ada", "bob", "cy"].map(|id| passes(&proxy, 50, &user(id))), [2, 2, 1]);
    proxy.reload(document(per_user_and_overall(2, 50))).unwrap();
    assert_eq!(passes(&proxy, 50, &user("cy")), 1);
}

#[test]
fn racing_workers_neither_overshoot_nor_waste_any_rule() {
    for seed in 0..40 {
        let proxy = Proxy::try_start(FILTERS, document(per_user_and_overall(4, 25)), 8, seed).unwrap();
        let calls = proxy.send_together((0..120).map(|n| user(n / 12)));
        assert_eq!(upstream(&calls), 25, "seed {seed}");

        proxy.reload(document(per_user_and_overall(4, 1000))).unwrap();
        for (id, calls) in calls.chunks(12).enumerate() {
            assert_eq!(upstream(calls) + passes(&proxy, 9, &user(id)), 4, "seed {seed}");
        }
    }
}

#[test]
fn one_users_racing_requests_take_no_room_from_another() {
    for seed in 0..200 {
        let proxy = Proxy::try_start(FILTERS, document(per_user_and_overall(1, 2)), 8, seed).unwrap();
        let calls = proxy.send_together((0..8).map(|n| user(n / 7)));
        assert_eq!(upstream(&calls), 2, "seed {seed}");
    }
}

#[test]
fn the_longest_wait_answers() {
    let proxy =
        start(json!([{ "name": "second", "limit": 1, "per": "1s" }, { "name": "day", "limit": 1, "per": "1d" }]));
    call(&proxy, anyone());
    assert_eq!(call(&proxy, anyone()).text("retry-after"), Some("86400"));
    assert_eq!(["second", "day"].map(|rule| outcome(&proxy, rule, "rate_limited")), [0, 1]);
}

#[test]
fn a_later_denial_charges_nothing() {
    let proxy = start(
        json!([{ "name": "all", "limit": 1, "per": "1d" }, { "name": "ban", "deny": { "header.x-user": "eve" } }]),
    );
    assert_eq!(["eve", "ada"].map(|id| call(&proxy, user(id)).status()), [403, 200]);
}

#[test]
fn a_waiting_request_meets_the_other_rules_as_it_leaves() {
    let proxy = start(json!([
        { "name": "day", "limit": 3, "per": "1d" },
        { "name": "pace", "algorithm": "leaky_bucket", "limit": 1, "per": "1s", "max_wait": "10s" },
    ]));
    let calls: Vec<_> = (0..4).map(|_| proxy.send(anyone())).collect();
    assert_eq!(departures(&proxy, &calls), [Some(0), Some(1000), Some(2000), None]);
    assert_eq!(calls[3].response().unwrap().reason(), Some("rate_limited"));
}

#[test]
fn a_shadow_rule_counts_and_changes_nothing() {
    let proxy = start(json!([
        { "name": "trial", "mode": "shadow", "limit": 1, "per": "1s", "max_wait": "1s", "ratelimit_headers": "always" },
        { "name": "ban", "mode": "shadow", "deny": { "path": "/" } },
        { "name": "off", "mode": "disabled", "limit": 1, "per": "1d" },
    ]));
    for _ in 0..5 {
        let response = call(&proxy, anyone());
        assert_eq!((response.status(), response.text("ratelimit")), (200, None));
    }
    let counted = |name| proxy.metric(&format!("rate_limit.trial.shadow_requests.outcome.{name}"));
    assert_eq!(["allowed", "delayed", "rate_limited"].map(counted), [1, 1, 3]);
    assert_eq!(proxy.metric("rate_limit.ban.shadow_requests.outcome.denied"), 5);
}
