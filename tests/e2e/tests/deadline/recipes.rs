//! The files in `envoy-configs/` for deadlines, and for what Envoy does alone.

use std::time::{Duration, Instant};

use seawall_harness::{Envoy, Example, Reply, Request, Upstream, eventually};

use crate::told;

/// No attempt may time out because the machine is busy.
fn patient_retries() -> Example {
    Example::new("retries.yaml").replace("timeout: 10s", "timeout: 600s").replace("timeout: 3s", "timeout: 300s")
}

async fn two_hosts(file: &str, well: &Upstream, ill: &Upstream) -> Envoy {
    Example::new(file).upstream(8080, well).upstream(8081, ill).workers(1).start().await
}

#[tokio::test]
async fn retries_repeat_only_what_is_safe() {
    let service = Upstream::with(|request| match request.header("x-envoy-attempt-count") {
        Some("4") => Reply::ok(),
        _ => Reply::status(503),
    })
    .await;
    let envoy = patient_retries().upstream(8080, &service).start().await;

    assert_eq!((envoy.get("/").await.status, service.count()), (200, 4));
    assert_eq!(envoy.stat("cluster.service.upstream_rq_retry_backoff_exponential").await, 3);
    assert_eq!((envoy.send(Request::post("/").body("pay")).await.status, service.count()), (503, 5));
}

#[tokio::test]
async fn the_services_budget_stops_a_retrying_caller() {
    let service = Upstream::start(Reply::status(503)).await;
    let example = Example::new("deadline.yaml").replace("timeout: 2s", "timeout: 200s");
    let sidecar = example.replace("window: 10s", "window: 1h").upstream(8080, &service).workers(1).start().await;
    let caller = patient_retries().upstream(8080, &sidecar).workers(1).start().await;

    let tally = caller.load(100, 4, |_| Request::get("/")).await;
    assert_eq!(tally.status(503), 100);
    assert!((120..=123).contains(&service.count()), "{}", service.count());
    assert!(told(&service.last()) <= 199_980);
    let refusals = sidecar.stat("seawall.deadline.api.requests.outcome.retry_budget").await;
    assert_eq!(refusals, tally.reason("retry_budget") as u64, "a refusal was retried");

    sidecar.get("/events").await;
    assert_eq!(service.last().header("x-request-timeout-ms"), None);
}

#[tokio::test]
async fn health_checks_take_a_host_out_and_bring_it_back() {
    let (well, ill) = (Upstream::start(Reply::ok().body("a")).await, Upstream::start(Reply::status(503)).await);
    let envoy = two_hosts("health-checks.yaml", &well, &ill).await;
    let served_by = async |name: &str| envoy.load(10, 1, |_| Request::get("/")).await.count(|got| got.text() == name);

    eventually("only the well host is used", async || served_by("a").await == 10).await;
    ill.set(Reply::ok().body("b"));
    eventually("both are used", async || served_by("b").await == 5).await;
}

#[tokio::test]
async fn a_failing_host_is_ejected() {
    let (well, ill) = (Upstream::start(Reply::ok()).await, Upstream::start(Reply::status(500)).await);
    let envoy = two_hosts("outlier-ejection.yaml", &well, &ill).await;

    eventually("no request fails", async || envoy.load(10, 1, |_| Request::get("/")).await.status(200) == 10).await;
    assert!(ill.count() >= 5);
    assert!(envoy.stat("cluster.service.outlier_detection.ejections_enforced_consecutive_5xx").await >= 1);
}

#[tokio::test]
async fn faults_are_injected_on_request() {
    let service = Upstream::start(Reply::ok()).await;
    let envoy = Example::new("fault-injection.yaml").upstream(8080, &service).workers(1).start().await;
    let with_fault = async |fault| envoy.send(Request::get("/").header("x-fault", fault)).await.status;

    assert_eq!((with_fault("abort").await, service.count()), (503, 0));
    assert_eq!(with_fault("none").await, 200);
    let began = Instant::now();
    assert_eq!(with_fault("delay").await, 200);
    assert!(began.elapsed() >= Duration::from_millis(250));
    assert_eq!(envoy.stat("http.api.fault.delays_injected").await, 1);
}
