#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn costing(cost: &str) -> Request {
    anyone().header("x-cost", cost)
}

#[test]
fn a_cost_is_fixed_or_stated_and_never_nothing() {
    let cases = [("5", 4), ("4.2", 4), ("1e1", 2), ("0", 10), ("-3", 10), ("NaN", 10), ("", 10), ("many", 10)];
    for (stated, passed) in cases {
        let proxy = start(json!({ "limit": 20, "per": "1d", "cost": 2, "cost_from": "header.x-cost" }));
        assert_eq!(passes(&proxy, 30, &costing(stated)), passed, "{stated}");
    }
}

#[test]
fn a_dear_request_that_is_refused_leaves_the_rest_to_cheap_ones() {
    let proxy = start(json!({ "limit": 10, "per": "1d", "cost_from": "header.x-cost" }));
    assert_eq!(["7", "1"].map(|cost| passes(&proxy, 9, &costing(cost))), [1, 3]);
}

#[test]
fn a_request_that_could_never_pass_is_not_told_to_retry() {
    let proxy = start(json!({ "limit": 10, "per": "1s", "cost_from": "header.x-cost" }));
    for cost in ["11", "99999999999999999999", "inf"] {
        let refused = call(&proxy, costing(cost));
        assert_eq!((refused.status(), refused.text("retry-after")), (429, None));
    }
    assert_eq!(passes(&proxy, 1, &costing("10")), 1);
}
