//! Mistakes in the section.

#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn a_bad_rule_is_rejected_with_its_place_and_mend() {
    let step = |at: &str| json!({ "at": at, "percent": 5, "over": "2h" });
    let lanes = |lanes: Value| json!({ "lane": null, "lanes": lanes });
    for (fields, expected) in [
        (json!({ "lane": null }), "lane: missing; name the rule's lane"),
        (json!({ "lane": "a b" }), "lane = \"a b\": not a usable lane"),
        (json!({ "lanes": [{ "lane": "a" }] }), "lane = \"canary\": the rule also has `lanes`"),
        (lanes(json!([])), "lanes: list from 1 to 16 lanes"),
        (lanes(json!([{ "lane": "a", "weight": 0 }])), "lanes: every weight is 0"),
        (lanes(json!([{ "lane": "a" }, { "lane": "a" }])), "lanes[1].lane = \"a\": listed twice"),
        (json!({ "lane": null, "lanes": [{ "lane": "a" }], "opt_in": {} }), "opt_in: does not say which lane"),
        (json!({ "percent": 0.005 }), "percent = 0.005: too fine"),
        (json!({ "percent": 101 }), "percent = 101: not a percentage"),
        (json!({ "percent": 5, "key": null }), "key: missing; say what tells users apart"),
        (json!({ "schedule": [step("2030-03-01T09:00:00Z")], "key": null }), "key: missing"),
        (json!({ "schedule": [{ "at": "2030-03-01T09:00:00Z", "percent": 5 }], "key": null }), "key: missing"),
        (
            json!({ "schedule": [{ "at": "2030-03-01T09:00:00Z", "percent": 0, "over": "1h" }], "key": null }),
            "key: missing",
        ),
        (
            json!({ "schedule": vec![json!({ "at": "2030-03-01T09:00:00Z", "percent": 5 }); 2] }),
            "schedule[1].at = \"2030-03-01T09:00:00Z\": the step before this one has not ended",
        ),
        (json!({ "key": "lane" }), "key = \"lane\": uses `lane`"),
        (json!({ "match": { "lane": "canary" } }), "match: uses `lane`"),
        (json!({ "schedule": [step("2030-03-01T09:00")] }), "schedule[0].at = \"2030-03-01T09:00\": not a time"),
        (json!({ "schedule": [step("1969-03-01T09:00:00Z")] }), "schedule[0].at = \"1969-03-01T09:00:00Z\": out of"),
        (
            json!({ "schedule": [step("2030-03-01T09:00:00Z"), step("2030-03-01T10:00:00Z")] }),
            "schedule[1].at = \"2030-03-01T10:00:00Z\": the step before this one has not ended",
        ),
        (json!({ "anonymous": { "cookie": "a;b" } }), "anonymous.cookie = \"a;b\": not a cookie name"),
        (json!({ "anonymous": { "cookie": "a", "domain": "a; b" } }), "anonymous.domain = \"a; b\": not a domain"),
        (json!({ "anonymous": { "cookie": "a", "max_age": "5ms" } }), "anonymous.max_age = \"5ms\": a browser"),
        (json!({ "guard": { "latency_ratio": 0.5 } }), "guard.latency_ratio = 0.5: would fault"),
        (json!({ "guard": { "withdraw_for": "0s" } }), "guard.withdraw_for = \"0s\": no time at all"),
        (json!({ "lane": "stable", "guard": {} }), "guard: the rule has only the default lane"),
    ] {
        let error = Proxy::rejection(FILTERS, json!({ "canary": { "rules": [rule(fields)] } }));
        assert!(error.starts_with(&format!("canary.rules[0].{expected}")), "{error}");
    }
}

#[test]
fn the_lane_cannot_overwrite_a_header_with_a_meaning() {
    let error = Proxy::rejection(FILTERS, json!({ "canary": { "header": "Host" } }));
    assert!(error.starts_with("canary.header = \"Host\": has a meaning of its own"), "{error}");
}
