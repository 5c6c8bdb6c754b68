//! Shedding by order and by the upstream's reports, and diverting in place of refusing.

#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

/// Sends the paths in turn, `rounds` times, and gives the share of each that was refused.
fn shares_refused<const N: usize>(
    proxy: &Proxy,
    paths: [&str; N],
    rounds: u32,
    mut response: impl FnMut() -> Response,
) -> [f64; N] {
    let mut refused = [0.0; N];
    for _ in 0..rounds {
        for (count, call) in refused.iter_mut().zip(paths) {
            proxy.advance(ms(5));
            *count += f64::from(proxy.call(Request::get(call), response()).reason() == Some("overloaded"));
        }
    }
    refused.map(|count| count / f64::from(rounds))
}

fn reporting(report: &str) -> Response {
    ok().header("endpoint-load-metrics", report)
}

#[test]
fn a_fixed_percentage_is_refused_from_the_bottom() {
    let proxy = start(json!({"refuse_percent": 30}));
    let [low, normal, high, critical, _] =
        shares_refused(&proxy, ["/low", "/", "/high", "/critical", "/high"], 1_000, ok);

    assert!(low > 0.98 && (0.44..0.56).contains(&normal) && high < 0.01 && critical == 0.0, "{low} {normal} {high}");
}

#[test]
fn a_hundred_percent_spares_only_critical_requests() {
    let proxy = start(json!({"refuse_percent": 100}));

    assert_eq!(shares_refused(&proxy, ["/high", "/", "/critical"], 200, ok), [1.0, 1.0, 0.0]);
}

#[test]
fn shedding_holds_the_reported_cpu_at_its_limit() {
    let proxy = start(json!({"max_cpu_percent": 80}));
    // Unshed, the traffic would need two CPUs. Each report is of the second before.
    let mut cpu: f64 = 1.0;
    for _ in 0..20 {
        let report = format!("TEXT cpu_utilization={}", cpu.min(1.0));
        let [refused] = shares_refused(&proxy, ["/"], 200, || reporting(&report));
        cpu = 2.0 * (1.0 - refused);
    }
    assert!((0.6..1.0).contains(&cpu), "{cpu}");
}

#[test]
fn shedding_on_memory_ends_when_the_reports_improve_or_stop() {
    for recovered in [reporting("TEXT mem_utilization=0.4"), ok()] {
        let proxy = start(json!({"max_memory_percent": 50}));
        let full = || reporting(r#"JSON {"cpu_utilization": 0.1, "mem_utilization": 1}"#);
        shares_refused(&proxy, ["/"], 1_000, full);
        let [normal, critical] = shares_refused(&proxy, ["/", "/critical"], 200, full);
        assert!(normal > 0.9 && critical == 0.0, "{normal}");

        shares_refused(&proxy, ["/"], 4_000, || recovered.clone());
        assert_eq!(shares_refused(&proxy, ["/"], 200, || recovered.clone()), [0.0]);
    }
}

#[test]
fn a_report_counts_in_grpc_trailers_too() {
    let proxy = start(json!({"max_cpu_percent": 25}));
    let half_busy = || {
        let mut response = Response::grpc(0);
        response.trailers.as_mut().unwrap().push("endpoint-load-metrics-bin", "CQAAAAAAAOA/");
        response
    };

    assert!(shares_refused(&proxy, ["/"], 400, half_busy)[0] > 0.4);
}

#[test]
fn a_report_that_cannot_be_read_is_counted_and_sheds_nothing() {
    let proxy = start(json!({"max_cpu_percent": 50}));

    assert_eq!(shares_refused(&proxy, ["/"], 100, || reporting("TEXT cpu_utilization=NaN")), [0.0]);
    assert_eq!(metric(&proxy, "bad_load_reports"), 100);
}

#[test]
fn the_excess_can_be_tagged_for_another_cluster_and_holds_no_slot() {
    let proxy = start(json!({"concurrency": 1, "max_queue": 1, "divert": {"header": "x-overflow", "value": "spare"}}));
    let forged = proxy.send(Request::get("/").header("x-overflow", "spare"));
    let [evicted, timed_out] = send_all(&proxy, ["/"; 2]);
    proxy.advance(ms(101));

    assert_eq!(forged.sent("x-overflow"), None);
    for diverted in [evicted, timed_out] {
        assert!(diverted.is_upstream() && diverted.sent("x-overflow").as_deref() == Some("spare"));
    }
    assert_eq!((metric(&proxy, "requests.outcome.diverted"), metric(&proxy, "in_flight")), (2, 1));
}

#[test]
fn a_shadow_rule_counts_and_changes_nothing() {
    let proxy = start(json!({"concurrency": 1, "mode": "shadow"}));
    let calls = send_all(&proxy, ["/", "/", "/critical"]);

    assert!(calls.iter().all(|call| call.is_upstream() && call.request().headers.iter().count() == 3));
    assert_eq!(metric(&proxy, "shadow_requests.outcome.overloaded"), 2);
    order_of_service(&calls);
    assert_eq!(metric(&proxy, "in_flight"), 0);
}
