//! The command reads YAML scalars as Envoy does.

use seawall_harness::{Config, Reply, Request, Upstream, seawall};

/// As written in a file, and the header value that Envoy then matches.
const READINGS: [(&str, &str); 22] = [
    ("7", "7"),
    ("007", "7"),
    ("010", "8"),
    ("089", "089"),
    ("'010'", "010"),
    ("!!str 010", "8"),
    ("0x1F", "31"),
    ("0o17", "0o17"),
    ("0b11", "0b11"),
    ("+5", "5"),
    ("-0", "0"),
    ("1_000", "1_000"),
    ("1.10", "1.10"),
    ("1e3", "1e3"),
    (".inf", ".inf"),
    ("04000000000000", "274877906944"),
    ("9007199254740993", "9007199254740993"),
    ("99999999999999999999", "99999999999999999999"),
    ("12:30", "12:30"),
    ("2026-01-02", "2026-01-02"),
    ("oN", "oN"),
    ("'off'", "off"),
];

#[tokio::test]
async fn check_and_explain_agree_with_envoy() {
    let rule = |(index, (written, _))| {
        format!("  - {{ name: r{index}, timeout: 1h, match: {{ path: /{index}, header.x-id: {written} }} }}\n")
    };
    let document = format!("deadline:\n  rules:\n{}", READINGS.into_iter().enumerate().map(rule).collect::<String>());
    let upstream = Upstream::start(Reply::ok()).await;
    let envoy = Config::modules(&document).live().workers(1).upstream(&upstream).start().await;
    for (index, (written, reading)) in READINGS.into_iter().enumerate() {
        for sent in [written, reading] {
            let path = format!("/{index}");
            envoy.send(Request::get(&path).header("x-id", sent)).await;
            let in_envoy = upstream.last().header("x-request-timeout-ms").is_some();
            let story = seawall(&["explain", "-", &path, "--json", "-H", &format!("x-id: {sent}")], &document).await;
            let explained = story.json()[0]["deadline_ms"].is_number();
            assert_eq!((in_envoy, explained), (sent == reading, sent == reading), "{written} against {sent}");
        }
    }

    let names = ["off", "'off'", "y", "No", "nO", "~", "null", "'null'", "007", "1.5", "[a]"].map(|name| (name, "10"));
    let percents = ["2.5", "'2.5'", "0144", "0145", "1e1", "1_0", "0x10", "yes", ".5"].map(|percent| ("a", percent));
    let mut verdicts = Vec::new();
    for (seconds, (name, percent)) in (1..).zip(names.into_iter().chain(percents)) {
        // Envoy ignores a push that reads as the last one did, as `null` does after `~`.
        let rule = format!("name: {name}, timeout: {seconds}s, retry_budget: {{ percent: {percent} }}");
        let document = format!("deadline:\n  rules: [{{ {rule} }}]");
        let (pushed, checked) = (envoy.try_push(&document).await, seawall(&["check", "-", "--json"], &document).await);
        assert_eq!(pushed.is_ok(), checked.code == 0, "{document}\n{pushed:?}\n{checked:#?}");
        if let Err(log) = &pushed {
            let message = checked.json()["files"][0]["findings"][0]["message"].take();
            assert!(log.contains(message.as_str().unwrap()), "{message} is not in:\n{log}");
        }
        verdicts.push(pushed.is_ok());
    }
    assert!(verdicts.contains(&true) && verdicts.contains(&false));
}
