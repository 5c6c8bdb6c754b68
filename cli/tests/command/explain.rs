use serde_json::{Value, json};

use crate::support::*;

const SHOP: &str = "
canary:
  rules:
    - { name: staff, lane: canary, match: { ip: [10.8.0.0/16] } }
    - { name: none, lane: canary, percent: 0, key: header.x-user-id }
rate_limit:
  rules:
    - { name: users, match: { path: { prefix: /api } }, key: { first_of: [claim.sub, header.x-user-id] }, limit: 9, per: 1s }
    - { name: writes, mode: shadow, match: { method: POST }, key: [cookie.cart, query.shop], limit: 9, per: 1s }
deadline:
  rules: [{ name: api, match: { path: { prefix: /api } }, timeout: 2s }]
circuit_breaker:
  rules: [{ name: legacy, match: { cluster: legacy }, force: open }]
load_shed:
  rules: [{ name: all, max_queue_age: 100ms, priorities: { critical: { path: /api/pay } } }]
";

#[track_caller]
fn explain(file: &str, arguments: &[&str]) -> Value {
    on_file("explain", "yaml", file, &[arguments, &["--json"]].concat()).json()[0].take()
}

/// Each as `SECTION.NAME` and the values of its keys.
fn rules(story: &Value) -> Vec<String> {
    let show = |rule: &Value| {
        let keys = rule["keys"].as_array().unwrap().iter().filter_map(|key| key["value"].as_str());
        let name = format!("{}.{}", rule["section"].as_str().unwrap(), rule["name"].as_str().unwrap());
        keys.fold(name, |shown, key| format!("{shown} {key}"))
    };
    story["rules"].as_array().unwrap().iter().map(show).collect()
}

#[test]
fn it_gives_the_rules_and_their_key_lane_priority_and_deadline() {
    let request = ["https://shop//api/./pay?shop=north", "-d", "a=1", "-b", "cart=c1", "--claim", "sub=ada"];
    let story = explain(SHOP, &[&request[..], &["--ip", "10.8.1.1", "-H", "X-Request-Timeout-Ms: 700"]].concat());
    let taken = ["canary.staff", "rate_limit.users ada", "rate_limit.writes c1:north", "deadline.api", "load_shed.all"];
    assert_eq!(rules(&story), taken);
    let facts = json!([story["lane"], story["priority"], story["deadline_ms"], story["rules"][2]["shadow"]]);
    assert_eq!((facts, &story["unmatched"]), (json!(["canary", "critical", 700, true]), &json!(["circuit_breaker"])));
}

#[test]
fn it_reads_well() {
    let ran = on_file("explain", "yaml", SHOP, &["/api/cart", "-H", "x-user-id: 7"]);
    let lines: Vec<String> =
        ran.out.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for wanted in [
        "canary.none not picked; key header.x-user-id = \"7\"",
        "rate_limit.users allowed; key claim.sub or header.x-user-id = \"7\"",
        "circuit_breaker no rule matches",
        "lane stable",
        "priority normal",
        "deadline 2s",
        "result goes upstream",
        "note the document reads `cluster`, which is absent here; give --cluster",
    ] {
        assert!(lines.iter().any(|line| line == wanted), "no {wanted:?} in:\n{}", ran.out);
    }
}

#[test]
fn a_refusal_ends_the_story() {
    let story = explain(SHOP, &["/", "--cluster", "legacy"]);
    assert_eq!(story["reply"], json!({ "status": 503, "grpc_status": null, "reason": "circuit_open" }));
    assert_eq!(story["priority"], Value::Null);
}

#[test]
fn the_address_is_the_one_that_the_listener_would_pick() {
    let file = envoy("canary: { rules: [{ name: staff, lane: canary, match: { ip: 10.8.0.0/16 } }] }");
    let lane = |file: &str| explain(file, &["-H", "x-forwarded-for: 10.8.0.1"])["lane"].take();
    let inner = file.replace("use_remote_address: true", "");
    let trusting = inner.replace("canary: {", "trust_forwarded_for: true, canary: {");
    assert_eq!([lane(&file), lane(&inner), lane(&trusting)], ["stable", "stable", "canary"]);
}

#[test]
fn a_lane_passes_from_one_module_to_the_next() {
    let canary = wasm("canary", "canary: { rules: [{ name: all, lane: blue }] }");
    let deadline = wasm("deadline", "deadline: { rules: [{ name: blue, match: { lane: blue }, timeout: 1s }] }");
    assert_eq!(rules(&explain(&bootstrap(&[&canary, &deadline]), &[])), ["canary.all", "deadline.blue"]);
}

#[test]
fn a_document_with_live_switches_is_explained_without_etcd() {
    let story = explain(&format!("fleet: {{ etcd: {{ cluster: etcd, prefix: /a }} }}\n{LIMIT}"), &[]);
    assert_eq!((rules(&story), &story["notes"]), (vec!["rate_limit.all".to_owned()], &json!([])));
}

#[test]
fn bad_input_is_refused() {
    let ran = on_file("explain", "yaml", LIMIT, &["-H", "x-user-id 7"]);
    assert!(ran.code == 2 && ran.err.contains("is not a header"), "{ran:#?}");
    let ran = on_file("explain", "yaml", LIMIT.replace("per", "pre"), &[]);
    assert!(ran.code == 1 && ran.out.is_empty() && ran.err.contains("unknown field"), "{ran:#?}");
}
