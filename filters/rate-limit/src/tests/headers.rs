#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

fn fields(response: &Response) -> [Option<&str>; 3] {
    ["retry-after", "ratelimit", "ratelimit-policy"].map(|name| response.text(name))
}

fn older_fields(response: &Response) -> [Option<&str>; 3] {
    ["x-ratelimit-limit", "x-ratelimit-remaining", "x-ratelimit-reset"].map(|name| response.text(name))
}

#[test]
fn only_refusals_have_fields_by_default_and_their_advice_is_good() {
    let proxy = start(json!({ "limit": 2, "per": "1m" }));
    assert_eq!(fields(&call(&proxy, anyone())), [None; 3]);
    call(&proxy, anyone());
    let refused = call(&proxy, anyone());
    assert_eq!(fields(&refused), [Some("30"), Some(r#""api";r=0;t=30"#), Some(r#""api";q=2;w=60"#)]);
    assert_eq!(older_fields(&refused), [None; 3]);
    proxy.advance(Duration::from_secs(30));
    assert_eq!(passes(&proxy, 2, &anyone()), 1);
}

#[test]
fn every_response_lists_every_rule_if_asked() {
    let rule = |name, limit, per| json!({ "name": name, "limit": limit, "per": per, "ratelimit_headers": "always", "x_ratelimit_headers": "always" });
    let proxy = start(json!([rule("brief", 10, "100ms"), rule("hour", 4, "1h")]));
    let response = call(&proxy, anyone());
    let lists = [r#""brief";r=9;t=1, "hour";r=3;t=900"#, r#""brief";q=100;w=1, "hour";q=4;w=3600"#];
    assert_eq!(fields(&response), [None, Some(lists[0]), Some(lists[1])]);
    assert_eq!(older_fields(&response), [Some("4"), Some("3"), Some("900")]);

    passes(&proxy, 3, &anyone());
    let refused = call(&proxy, anyone());
    assert_eq!(refused.headers.iter().filter(|(name, _)| *name == b"ratelimit").count(), 1);
    assert_eq!(refused.text("ratelimit"), Some(r#""brief";r=6;t=1, "hour";r=0;t=900"#));
}

#[test]
fn a_cap_on_concurrency_has_no_window() {
    let proxy = start(json!({ "algorithm": "concurrency", "limit": 1 }));
    let _busy = proxy.send(anyone());
    let expected = [Some("1"), Some(r#""api";r=0"#), Some(r#""api";q=1;qu="concurrent-requests""#)];
    assert_eq!(fields(&call(&proxy, anyone())), expected);
}

#[test]
fn the_fields_can_be_hidden_and_the_reply_replaced() {
    let reply = json!({ "status": 503, "body": "slow down" });
    let proxy = start(json!({ "limit": 1, "per": "5s", "ratelimit_headers": "never", "reply": reply }));
    call(&proxy, anyone());
    let refused = call(&proxy, anyone());
    assert_eq!((refused.status(), &refused.body[..]), (503, &b"slow down"[..]));
    assert_eq!(fields(&refused), [Some("5"), None, None]);
}

#[test]
fn each_algorithm_says_what_remains_and_when_it_is_whole() {
    // The simulated clock starts 20 s into a minute.
    for (mut rule, expected) in [
        (json!({ "algorithm": "fixed_window", "per": "1m" }), "r=4;t=40"),
        (json!({ "algorithm": "sliding_window", "per": "1m" }), "r=4;t=100"),
        (json!({ "algorithm": "concurrency" }), "r=4"),
        // Cold, the first two take 27.5 s and 22.5 s in place of 10 s each.
        (json!({ "per": "1m", "burst": 6, "warm_up": "80s" }), "r=1;t=50"),
    ] {
        (rule["limit"], rule["ratelimit_headers"]) = (6.into(), "always".into());
        let proxy = start(rule);
        let _first = proxy.send(anyone());
        assert_eq!(call(&proxy, anyone()).text("ratelimit"), Some(&*format!(r#""api";{expected}"#)));
    }
}

#[test]
fn a_sliding_window_gives_back_the_last_one_gradually() {
    let proxy = start(json!({ "algorithm": "sliding_window", "limit": 6, "per": "1m", "ratelimit_headers": "always" }));
    assert_eq!(passes(&proxy, 6, &anyone()), 6);
    // To the middle of the next minute.
    proxy.advance(Duration::from_secs(70));
    assert_eq!(call(&proxy, anyone()).text("ratelimit"), Some(r#""api";r=2;t=90"#));
}
