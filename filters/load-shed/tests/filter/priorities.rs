use seawall_load_shed::PRIORITY_HEADER;

#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn the_most_important_goes_first_whichever_worker_holds_it() {
    let proxy = start(json!({"concurrency": 1}));
    let calls = send_all(&proxy, ["/low", "/low", "/", "/high", "/critical", "/", "/critical"]);

    assert_eq!(order_of_service(&calls), [0, 4, 6, 3, 2, 5, 1]);
}

#[test]
fn a_standing_queue_of_lesser_requests_does_not_shorten_a_critical_wait() {
    let proxy = start(json!({"concurrency": 1}));
    let [busy, _dropped] = send_all(&proxy, ["/"; 2]);
    proxy.advance(ms(101));

    let [critical] = send_all(&proxy, ["/critical"]);
    proxy.advance(ms(90));
    busy.respond(ok());
    assert!(critical.is_upstream());
}

#[test]
fn an_earlier_hop_s_priority_is_believed_only_from_named_callers() {
    let mut document = document(json!({"concurrency": 1}));
    document["load_shed"]["trust_priority_from"] = json!({"ip": ["10.0.0.0/8"]});
    let proxy = Proxy::start(FILTERS, document, WORKERS);
    let claiming = |priority, caller| proxy.send(Request::get("/").header(PRIORITY_HEADER, priority).from(caller));

    let [busy, high] = send_all(&proxy, ["/", "/high"]);
    let calls = [
        busy,
        high,
        claiming("critical", "192.0.2.1:1"),
        claiming("critical", "10.0.0.1:1"),
        claiming("low", "10.0.0.1:1"),
    ];

    assert_eq!(order_of_service(&calls), [0, 3, 1, 2, 4]);
    let passed_on = calls.map(|call| call.sent(PRIORITY_HEADER));
    assert_eq!(passed_on.each_ref().map(Option::as_deref), [None, Some("high"), None, Some("critical"), Some("low")]);
}

#[test]
fn a_forged_priority_is_removed_even_where_no_rule_applies() {
    let proxy = start(json!({"match": {"path": "/api"}}));
    let call = proxy.send(Request::get("/other").header(PRIORITY_HEADER, "critical"));

    assert_eq!(call.sent(PRIORITY_HEADER), None);
}

fn from_tenant(proxy: &Proxy, tenant: &str) -> Call {
    proxy.send(Request::get("/").header("x-tenant", tenant))
}

#[test]
fn one_tenant_cannot_take_every_slot() {
    let proxy = start(json!({"concurrency": 10, "key": "header.x-tenant"}));
    let hog: Vec<_> = (0..30).map(|_| from_tenant(&proxy, "hog")).collect();

    assert_eq!(hog.iter().filter(|call| call.is_upstream()).count(), 9);
    assert!(from_tenant(&proxy, "quiet").is_upstream());
}

#[test]
fn tenants_that_both_wait_come_to_hold_equal_shares() {
    let proxy = start(json!({"concurrency": 10, "key": "header.x-tenant"}));
    let [early, late] =
        ["early", "late"].map(|tenant| (0..40).map(|_| from_tenant(&proxy, tenant)).collect::<Vec<_>>());

    for _ in 0..10 {
        early.iter().find(|call| call.is_upstream()).unwrap().respond(ok());
    }
    assert_eq!([early, late].map(|calls| calls.iter().filter(|call| call.is_upstream()).count()), [5, 5]);
}

#[test]
fn priority_outranks_fairness() {
    let proxy = start(json!({"concurrency": 4, "key": "header.x-tenant"}));
    let busy = ["a", "a", "b", "c"].map(|tenant| from_tenant(&proxy, tenant));
    let (newcomer, critical) =
        (from_tenant(&proxy, "d"), proxy.send(Request::get("/critical").header("x-tenant", "a")));

    busy[3].respond(ok());
    assert!(critical.is_upstream() && newcomer.is_held());
}

#[test]
fn any_number_of_tenants_takes_bounded_memory() {
    let proxy = start(json!({"concurrency": 2_000, "key": "header.x-tenant"}));
    let _first = from_tenant(&proxy, "first");
    let (_, before) = proxy.shared_data_size();
    let calls: Vec<_> = (0..1_000).map(|tenant| from_tenant(&proxy, &tenant.to_string())).collect();

    assert!(calls.iter().all(Call::is_upstream));
    assert!(proxy.shared_data_size().1 < before + 2_048);
}
