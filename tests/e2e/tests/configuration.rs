//! How Envoy takes a good document and a bad one, at start and in a push.

use seawall_harness::{Config, Plugin, Reply, Request, Upstream};

fn limits(login: &str, search: &str) -> String {
    format!(
        "rate_limit:
          rules:
            - {{ name: login, match: {{ path: /login }}, {login} }}
            - {{ name: search, match: {{ path: /search }}, {search} }}"
    )
}

#[tokio::test]
async fn a_broken_push_is_explained_and_leaves_the_old_rules_running() {
    let (five, two) = ("limit: 5, per: 1h", "limit: 2, per: 1h");
    let upstream = Upstream::start(Reply::ok()).await;
    let as_struct = Plugin::modules(&limits(five, five));
    for plugin in [as_struct.clone(), as_struct.json()] {
        let envoy = Config::plain().plugin(plugin).live().upstream(&upstream).start().await;
        let passed = async |path| envoy.load(20, 8, |_| Request::get(path)).await.status(200);
        assert_eq!(passed("/login").await, 5);

        for (search, explanation) in [
            ("limit: 5, per: soon", &["rate_limit.rules[1]", "per", "soon"][..]),
            ("limit: 5, per: 1h, brust: 9", &["rate_limit.rules[1]", "brust", "burst"]),
        ] {
            let log = envoy.try_push(&limits("limit: 999, per: 1s", search)).await.unwrap_err();
            let explains = |line: &str| explanation.iter().all(|part| line.contains(part));
            assert_eq!(log.lines().filter(|line| explains(line)).count(), 1, "{log}");
            assert_eq!(passed("/login").await, 0);
        }

        envoy.push(&limits(five, two)).await;
        assert_eq!((passed("/login").await, passed("/search").await), (0, 2));
    }
}

#[tokio::test]
async fn envoy_does_not_start_on_a_document_that_the_module_refuses() {
    let foreign = "circuit_breaker: { rules: [{ name: all }] }";
    for (document, named) in [(foreign, "circuit_breaker"), ("{}", "rate_limit")] {
        let plugin = Plugin::file("dist/rate-limit.wasm", document);
        let log = Config::plain().plugin(plugin).try_start().await.unwrap_err();
        assert!(log.contains(named) && !log.contains("RuntimeError"), "{log}");
    }
}
