//! `monitoring/stats-tags.yaml`.

use std::collections::BTreeSet;

use seawall_harness::Envoy;

use crate::read;

#[test]
fn the_demo_has_the_same_tags() {
    let file = read("monitoring/stats-tags.yaml");
    let tags = &file[file.find("stats_config:").unwrap()..];
    assert!(read("envoy-configs/demo.yaml").contains(&format!("\n{tags}\n")));
}

/// A metric's name, and its labels as Prometheus writes them.
type Series = (String, BTreeSet<String>);

/// Every counter and gauge of Seawall's must reach Prometheus with each part of its name as a label.
pub async fn assert_all_are_labelled(envoy: &Envoy) {
    let expected: Vec<_> = envoy.stats("wasmcustom.seawall.").await.into_keys().map(|name| meant_by(&name)).collect();
    let page = envoy.admin().get("/stats/prometheus").await.text();
    let published: BTreeSet<_> = page.lines().filter_map(published_on).collect();
    let missing: Vec<_> = expected.iter().filter(|series| !published.contains(series)).collect();
    assert!(expected.len() > 50 && missing.is_empty(), "stats-tags.yaml does not give {missing:#?}");
}

fn meant_by(name: &str) -> Series {
    match name.split('.').collect::<Vec<_>>()[1..] {
        [metric] => (format!("seawall_{metric}"), BTreeSet::new()),
        [filter, rule, metric, ref rest @ ..] => {
            let parts = [&["filter", filter, "rule", rule], rest].concat();
            (format!("seawall_{metric}"), parts.chunks(2).map(|pair| format!("{}={:?}", pair[0], pair[1])).collect())
        }
        _ => panic!("{name} is not in the form of Seawall's metrics"),
    }
}

fn published_on(line: &str) -> Option<Series> {
    let (name, rest) = line.split_once('{')?;
    Some((name.into(), rest.split_once('}')?.0.split_terminator(',').map(String::from).collect()))
}
