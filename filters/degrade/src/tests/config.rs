//! Mistakes in a rule.

use serde_json::json;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn mistakes_are_rejected_with_their_place_and_mend() {
    let cases = [
        (json!({"audience": "all"}), "audience", "use `everyone`"),
        (json!({"max_stale": "0s"}), "max_stale", "add a fallback"),
        (json!({"statuses": [200]}), "statuses", "use 400 to 599"),
        (json!({"triggers": ["denied"]}), "triggers[0]", "timeout"),
        (json!({"max_wait": "1s"}), "max_wait", "add fresh_for"),
        (json!({"fresh_for": "1s", "stale_while_revalidate": "2h"}), "stale_while_revalidate", "raise max_stale"),
        (json!({"ignore_query": ["a=b"]}), "ignore_query[0]", "like fbclid"),
        (json!({"max_body": "2MiB"}), "max_body", "1MiB or less"),
        (json!({"max_storage": "60MiB"}), "max_storage", "raise max_memory"),
        (json!({"under_pressure": ["circuit_breaker.none"]}), "under_pressure[0]", "seawall.wasm"),
    ];
    for (rule, place, mend) in cases {
        let line = Proxy::rejection(KINDS, document(rule));
        assert!(line.contains(&format!("degrade.rules[0].{place}")) && line.contains(mend), "{line}");
    }
    let line = Proxy::rejection(KINDS, json!({"degrade": {"rules": [{"name": "r"}]}}));
    assert!(line.contains("audience") && line.contains("say who may share"), "{line}");
}
