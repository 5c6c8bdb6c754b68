//! Envoy accepts every file in `envoy-configs/`, and the README's snippet.

use seawall_harness::{Config, Example, Reply, Upstream, repository};

#[tokio::test]
async fn every_example_starts() {
    let entries = repository().join("envoy-configs").read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let examples: Vec<_> = names.filter(|name| name.ends_with(".yaml")).collect();
    assert!(examples.contains(&"demo.yaml".into()), "{examples:?}");

    // Each start keeps one core busy.
    let (some, others) = examples.split_at(examples.len() / 2);
    tokio::join!(start_each(some), start_each(others));
}

async fn start_each(examples: &[String]) {
    for example in examples {
        println!("{example}");
        let envoy = Example::new(example).workers(1).start().await;
        assert!(envoy.stat("listener_manager.total_listeners_active").await > 0, "{example}");
    }
}

#[tokio::test]
async fn the_readmes_snippet_serves_a_stored_copy() {
    let readme = std::fs::read_to_string(repository().join("README.md")).unwrap();
    let (snippet, _) = readme.split_once("```yaml\n-").unwrap().1.split_once("```").unwrap();
    let upstream = Upstream::start(Reply::ok().body("rope")).await;
    let envoy = Config::plain().filter_before(&format!(" {snippet}")).upstream(&upstream).start().await;
    envoy.get("/catalog").await;
    upstream.set(Reply::status(503));
    let response = envoy.get("/catalog").await;
    assert_eq!((response.reason(), response.text()), (Some("stale"), "rope".into()));
}
