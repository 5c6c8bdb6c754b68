#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn mistakes_are_rejected_with_their_place_and_mend() {
    for (rule, expected) in [
        (json!({"probes": 0}), "probes = 0: out of range; use 1 to 1000"),
        (json!({"failure_percent": 0}), "failure_percent = 0: would open on healthy traffic"),
        (json!({"open_for": "0s"}), r#"open_for = "0s": out of range; use 1ms to 1d"#),
        (json!({"max_open_for": "1s"}), r#"max_open_for = "1s": out of range; use 5s to 1d"#),
        (json!({"window_calls": 513}), "window_calls = 513: out of range; use 1 to 512"),
        (json!({"window_calls": 10, "min_requests": 11}), "min_requests = 11: out of range; use 1 to 10"),
        (json!({"window_calls": 10, "window": "1s"}), "window_calls = 10: the rule also has `window`"),
        (json!({"slow_percent": 50}), "slow_after: missing"),
        (json!({"slow_after": "1s"}), "slow_percent: missing"),
        (json!({"consecutive_failures": 5, "min_requests": 9}), "min_requests = 9: no trigger of this rule uses it"),
        (json!({"throttle": {}, "probes": 1}), "probes = 1: a rule with `throttle` never opens"),
        (json!({"throttle": {"multiplier": 1}}), "throttle.multiplier = 1: out of range; use 1.1 to 100"),
        (json!({"fail_over": {}, "reply": {}}), "reply: the rule also has `fail_over`"),
        (json!({"failures": {"grpc_statuses": [0]}}), "failures.grpc_statuses: not all are gRPC errors"),
        (json!({"force": "on"}), r#"force = "on": unknown value"#),
        (json!({"key": "clustr"}), r#"key = "clustr": unknown attribute; did you mean `cluster`?"#),
    ] {
        let error = Proxy::rejection(KINDS, document(rule));
        assert!(error.starts_with(&format!("circuit_breaker.rules[0].{expected}")), "{error}");
    }
}
