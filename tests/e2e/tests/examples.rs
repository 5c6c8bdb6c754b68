//! Envoy accepts every file in `envoy-configs/`.

use seawall_harness::{Example, repository};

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
