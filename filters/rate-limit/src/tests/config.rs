#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn mistakes_are_named_with_their_mend() {
    let plan = |name, limit| json!({ "name": name, "match": { "path": "/" }, "limit": limit });
    let cases = [
        (json!({ "limit": null, "per": null }), "limit", "add it with `per`"),
        (json!({ "limit": 0 }), "limit", "use 1 or more"),
        (json!({ "per": null }), "per", "add the period"),
        (json!({ "per": "0s" }), "per", "use 1ms or more"),
        (json!({ "burst": 0 }), "burst", "use 1 or more"),
        (json!({ "algorithm": "tokenbucket" }), "algorithm", "token_bucket"),
        (json!({ "algorithm": "leaky_bucket" }), "max_wait", "such as 2s"),
        (json!({ "algorithm": "fixed_window", "burst": 2 }), "burst", "only a bucket"),
        (json!({ "algorithm": "sliding_window", "warm_up": "1s" }), "warm_up", "only a bucket"),
        (json!({ "algorithm": "concurrency" }), "per", "remove it"),
        (json!({ "algorithm": "concurrency", "per": null, "max_wait": "1s" }), "max_wait", "use load_shed"),
        (json!({ "cold_factor": 2 }), "cold_factor", "needs `warm_up`"),
        (json!({ "warm_up": "1s", "cold_factor": 1 }), "cold_factor", "use above 1"),
        (json!({ "max_wait": "1h" }), "max_wait", "use 5m or less"),
        (json!({ "cost": 0 }), "cost", "use 1 or more"),
        (json!({ "cost": 6 }), "limit", "nothing could pass"),
        (json!({ "max_keys": 0 }), "max_keys", "use 1 to"),
        (json!({ "obey_retry_after": "0s" }), "obey_retry_after", "such as 5m"),
        (json!({ "limit": null, "deny": { "path": "/" } }), "per", "no effect without `limit`"),
        (json!({ "overrides": [plan("a", 1), plan("a", 2)] }), "overrides[1].name", "rename one"),
        (json!({ "overrides": [plan("a", 0)] }), "overrides[0].limit", "use 1 or more"),
    ];
    for (changes, path, mend) in cases {
        let mut rule = json!({ "limit": 5, "per": "1s" });
        rule.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let line = Proxy::rejection(FILTERS, document(rule));
        assert!(line.contains(&format!("rate_limit.rules[0].{path}")) && line.contains(mend), "{line}");
    }
}

#[test]
fn a_reload_keeps_what_was_spent_and_applies_the_new_limit() {
    for algorithm in ["token_bucket", "fixed_window", "sliding_window"] {
        let rules = |limit: u32, other: u32| {
            document(json!([
                { "name": "other", "match": { "path": "/other" }, "limit": other, "per": "1s" },
                { "name": "api", "key": "header.x-user", "algorithm": algorithm, "limit": limit, "per": "1d" },
            ]))
        };
        let proxy = Proxy::start(FILTERS, rules(5, 1), 4);
        assert_eq!((passes(&proxy, 5, &user("ada")), passes(&proxy, 1, &user("bob"))), (5, 1));

        proxy.reload(rules(5, 9)).unwrap();
        assert_eq!(passes(&proxy, 1, &user("ada")), 0);

        proxy.reload(rules(2, 9)).unwrap();
        assert_eq!(["ada", "bob", "cy"].map(|id| passes(&proxy, 9, &user(id))), [0, 1, 2], "{algorithm}");

        assert!(proxy.reload(rules(0, 9)).is_err());
        assert_eq!(["cy", "di"].map(|id| passes(&proxy, 9, &user(id))), [0, 2]);

        proxy.reload(rules(6, 9)).unwrap();
        assert_eq!(passes(&proxy, 9, &user("cy")), 4);
    }
}
