#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn mistakes_are_named_with_their_mend() {
    let cases = [
        (json!({}), "timeout", "a `retry_budget` or both"),
        (json!({ "timeout": "0s" }), "timeout", "use 2ms to 24h"),
        (json!({ "timeout": "2d" }), "timeout", "use 2ms to 24h"),
        (json!({ "timeout": 2 }), "timeout", "a number and a unit"),
        (json!({ "timeout": "1s", "reserve": "1s" }), "reserve", "use 998ms or less"),
        (json!({ "retry_budget": {}, "reserve": "1s" }), "reserve", "add `timeout`"),
        (json!({ "adaptive": {} }), "adaptive", "add `timeout`"),
        (json!({ "timeout": "1s", "adaptive": { "floor": "2s" } }), "adaptive.floor", "use 1s or less"),
        (json!({ "timeout": "1s", "adaptive": { "multiplier": 1 } }), "adaptive.multiplier", "use 1.5 to 100"),
        (json!({ "retry_budget": { "percent": 120 } }), "retry_budget.percent", "from 0 to 100"),
        (json!({ "retry_budget": { "window": "1ms" } }), "retry_budget.window", "use 1s to 1h"),
        (json!({ "retry_budget": { "reply": { "status": 99 } } }), "retry_budget.reply.status", "use 200 to 599"),
    ];
    for (rule, path, mend) in cases {
        let line = Proxy::rejection(FILTERS, document(rule));
        assert!(line.contains(&format!("deadline.rules[0].{path}")) && line.contains(mend), "{line}");
    }
}
