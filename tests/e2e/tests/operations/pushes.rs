//! `envoy-configs/live.yaml`: new rules for a running Envoy.

use std::cell::Cell;

use seawall_harness::{Envoy, Example, Gate, Reply, Request, Upstream, eventually, repository};

use crate::{read, user};

const FILE: &str = "envoy-configs/live/seawall.yaml";
const BUNDLE: &str = "dist/seawall.wasm";
const PUSHES: usize = 100;

/// The file with a new canary share and a rule that lasts for one push. Nothing in it expires.
fn version(push: usize) -> String {
    let passing = format!("- {{ name: sale-{push}, match: {{ path: /sale }}, limit: 1000, per: 1s }}");
    let edits = [
        ("percent: 0", format!("percent: {push}")),
        ("- { name: exports", format!("{passing}\n{:16}- {{ name: exports", "")),
        ("open_for: 30s", "open_for: 1h".into()),
        ("max_queue_age: 500ms", "max_queue_age: 10m, slot_timeout: 1h".into()),
    ];
    edits.iter().fold(read(FILE), |text, (from, to)| {
        assert!(text.contains(from), "{from}");
        text.replace(from, to)
    })
}

fn reaching(shop: &Upstream, path: &str) -> usize {
    shop.requests().iter().filter(|request| request.path == path).count()
}

/// A spent allowance, an open breaker and a stored copy, each asked for on every worker.
async fn assert_state_is_kept(envoy: &Envoy) {
    let expected = [
        (user("/export", "ada"), 429, Some("rate_limited")),
        (Request::get("/pay"), 503, Some("circuit_open")),
        (Request::get("/catalog"), 200, Some("stale")),
        (Request::get("/sale"), 200, None),
        (Request::get("/report/quick"), 200, None),
    ];
    let tally = envoy.load(20, 4, |n| expected[n / 4].0.clone()).await;
    for (n, response) in tally.responses.iter().enumerate() {
        let (request, status, reason) = &expected[n / 4];
        assert_eq!((response.status, response.reason()), (*status, *reason), "{request:?}");
    }
}

/// Breaks two paths, and holds two more until the gate opens.
fn break_and_hold(shop: &Upstream) -> Gate {
    let gate = Gate::new();
    let (download, report) = (Reply::ok().chunk("begun ").wait(&gate).chunk("ended"), Reply::ok().after(&gate));
    shop.set_with(move |request| match &*request.path {
        "/pay" | "/catalog" => Reply::status(500),
        "/download" => download.clone(),
        "/report/held" => report.clone(),
        _ => Reply::ok(),
    });
    gate
}

async fn wait_for_reports(envoy: &Envoy, running: u64, waiting: u64) {
    envoy.wait_for_stat("seawall.load_shed.reports.in_flight", running).await;
    envoy.wait_for_stat("seawall.load_shed.reports.queue_length", waiting).await;
}

#[tokio::test]
async fn a_hundred_pushes_under_load_fail_no_request_and_reset_nothing() {
    let shop = Upstream::start(Reply::ok().body("rope")).await;
    let example = Example::new("live.yaml").replace("timeout: 15s", "timeout: 0s").discovered(FILE, &version(0));
    let envoy = example.upstream(8080, &shop).start().await;

    envoy.get("/catalog").await;
    envoy.wait_for_stat("seawall.degrade.catalog.stored", 1).await;
    break_and_hold(&shop);
    assert_eq!(envoy.load(5, 1, |_| user("/export", "ada")).await.status(200), 5);
    assert_eq!(envoy.load(5, 1, |_| Request::get("/pay")).await.status(500), 5);
    envoy.wait_for_stat("seawall.circuit_breaker.payments.state", 2).await;

    let mut connection = envoy.connect().await;
    let rounds = push_under_load(&envoy, &shop).await;
    assert_eq!(connection.send(user("/", "bob")).await.status, 200);
    assert_eq!(shop.last().header("x-lane"), Some("canary"), "the last push takes everyone");
    envoy.wait_for_stat("seawall.rate_limit.exports.requests.outcome.rate_limited", 4 * rounds).await;

    for policy in ["FAIL_CLOSED", "FAIL_OPEN"] {
        let mistaken = version(PUSHES).replace("limit: 5", "limt: 5").replace("FAIL_CLOSED", policy);
        assert!(!envoy.push_file("seawall", &mistaken).await, "{policy}");
        assert_state_is_kept(&envoy).await;
    }
    envoy.wait_for_log("did you mean `limit`?").await;

    a_queue_outlasts_a_change_of_module(&envoy, &shop).await;
    assert_state_is_kept(&envoy).await;
    assert_eq!([reaching(&shop, "/export"), reaching(&shop, "/pay")], [5, 5]);
    assert_eq!(envoy.get("/catalog").await.text(), "rope");
    assert_eq!(envoy.stat("seawall.circuit_breaker.payments.state").await, 2);
    assert_eq!([envoy.stat("seawall.host_errors").await, envoy.stat("seawall.contended").await], [0, 0]);
    wait_for_reports(&envoy, 0, 0).await;
}

/// Gives the number of rounds of load.
async fn push_under_load(envoy: &Envoy, shop: &Upstream) -> u64 {
    let (rounds, is_pushing) = (Cell::new(0), Cell::new(true));
    let load = async {
        while is_pushing.get() {
            assert_state_is_kept(envoy).await;
            rounds.set(rounds.get() + 1);
        }
    };
    let pushes = async {
        for first in (1..=PUSHES).step_by(10) {
            // These outlast ten pushes. The report keeps one of two slots, so the load queues for the other.
            let gate = break_and_hold(shop);
            let report = envoy.spawn(Request::get("/report/held"));
            let download = envoy.open(Request::get("/download")).await;
            for push in first..first + 10 {
                let before = rounds.get();
                assert!(envoy.push_file("seawall", &version(push)).await, "{}", envoy.log());
                eventually("the load goes on", async || rounds.get() > before).await;
            }
            gate.open();
            assert_eq!((report.response().await.status, &*download.finish().await.text()), (200, "begun ended"));
        }
        is_pushing.set(false);
    };
    tokio::join!(load, pushes);
    rounds.get()
}

async fn a_queue_outlasts_a_change_of_module(envoy: &Envoy, shop: &Upstream) {
    // With an empty custom section added, the bundle is new code to Envoy, for a new VM.
    let (bundle, next) = (std::fs::read(repository().join(BUNDLE)).unwrap(), envoy.scratch_file("next.wasm"));
    std::fs::write(&next, [&bundle[..], b"\x00\x02\x01x"].concat()).unwrap();

    let gate = break_and_hold(shop);
    wait_for_reports(envoy, 0, 0).await;
    let running = [(); 2].map(|()| envoy.spawn(Request::get("/report/held")));
    wait_for_reports(envoy, 2, 0).await;
    let before = envoy.spawn(Request::get("/report/waiting"));
    wait_for_reports(envoy, 2, 1).await;
    assert!(envoy.push_file("seawall", &version(PUSHES).replace(BUNDLE, &next)).await, "{}", envoy.log());
    let after = envoy.spawn(Request::get("/report/waiting"));
    wait_for_reports(envoy, 2, 2).await;
    assert_eq!(reaching(shop, "/report/waiting"), 0);
    gate.open();
    for pending in running.into_iter().chain([before, after]) {
        assert_eq!(pending.response().await.status, 200);
    }
}
