//! `fresh_for`: fresh copies, and one upstream call for many callers.

use seawall_sim::Call;
use serde_json::json;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

/// Sends 40 requests at once. Gives those that went upstream, and the others.
fn crowd(proxy: &Proxy, request: impl Fn(usize) -> Request) -> (Vec<Call>, Vec<Call>) {
    proxy.send_together((0..40).map(request)).into_iter().partition(Call::is_upstream)
}

fn with_cookie(index: usize) -> Request {
    get().header("cookie", format!("id={index}"))
}

#[track_caller]
fn assert_all_got(calls: &[Call], body: &str) {
    for call in calls {
        assert_eq!((call.left_at(), text(&call.response().unwrap())), (None, body));
    }
}

#[test]
fn a_copy_is_fresh_for_the_shorter_of_the_rules_time_and_its_own() {
    for (directives, millis) in [("", 10_000), ("max-age=3", 3_000), ("max-age=60", 10_000)] {
        let proxy = start(json!({"fresh_for": "10s"}));
        warm(&proxy, get(), with_directives(directives));
        wait(&proxy, millis - 1);
        let hit = proxy.send(get()).response().unwrap();
        assert!(hit.text("cache-status").unwrap().starts_with("seawall; hit"));
        wait(&proxy, 1);
        warm(&proxy, get(), page("new"));
        assert_all_got(&[proxy.send(get())], "new");
    }
}

#[test]
fn a_reload_in_the_browser_goes_upstream() {
    let proxy = warmed(json!({"fresh_for": "10s"}));
    wait(&proxy, 2_000);
    for wish in ["no-cache", "max-age=0", "max-age=1"] {
        assert!(proxy.send(get().header("cache-control", wish)).is_upstream(), "{wish}");
    }
}

#[test]
fn many_callers_make_one_upstream_call_in_any_race() {
    for seed in 0..50 {
        let proxy = Proxy::try_start(KINDS, document(json!({"fresh_for": "10s"})), 4, seed).unwrap();
        let (sent, held) = crowd(&proxy, |_| get().header("if-none-match", "\"old\""));
        assert_eq!((sent.len(), sent[0].sent("if-none-match")), (1, None));
        sent[0].respond(page("shared"));
        assert_all_got(&held, "shared");
    }
}

#[test]
fn callers_with_cookies_share_a_public_response() {
    let proxy = start(json!({"fresh_for": "10s"}));
    let (sent, held) = crowd(&proxy, with_cookie);
    assert_eq!(sent.len(), 1);
    sent[0].respond(with_directives("public"));
    assert_all_got(&held, "good");
}

#[test]
fn waiters_never_get_a_personal_response_and_the_next_do_not_wait() {
    let proxy = start(json!({"fresh_for": "10s"}));
    let (sent, held) = crowd(&proxy, with_cookie);
    sent[0].respond(page("mine"));
    assert!(held.iter().all(Call::is_upstream));
    assert_eq!(crowd(&proxy, with_cookie).0.len(), 40);
    assert_eq!(crowd(&proxy, |_| get()).0.len(), 1);
}

#[test]
fn nobody_queues_for_a_response_that_is_never_fresh() {
    let proxy = start(json!({"fresh_for": "10s"}));
    let (sent, held) = crowd(&proxy, |_| get());
    sent[0].respond(with_directives("max-age=0"));
    assert!(held.iter().all(Call::is_upstream));
    held.iter().for_each(|call| call.respond(with_directives("max-age=0")));
    assert_eq!(metric(&proxy, "stored"), 1);
}

#[test]
fn waiters_for_another_variant_fetch_their_own() {
    let proxy = start(json!({"fresh_for": "10s"}));
    let calls = proxy.send_together((0..40).map(|index| get().header("x-size", (index % 5).to_string())));
    while let Some(call) = calls.iter().find(|call| call.is_upstream()) {
        call.respond(page(&call.sent("x-size").unwrap()).header("vary", "x-size"));
    }
    for call in &calls {
        assert_eq!(text(&call.response().unwrap()), call.sent("x-size").unwrap());
    }
}

#[test]
fn one_caller_revalidates_while_the_rest_get_the_stale_copy() {
    for (rule, directives) in [
        (json!({"fresh_for": "1s", "stale_while_revalidate": "5s"}), ""),
        (json!({"fresh_for": "1s"}), "max-age=1, stale-while-revalidate=5"),
    ] {
        let proxy = start(rule);
        warm(&proxy, get(), with_directives(directives));
        wait(&proxy, 5_999);
        let (sent, others) = crowd(&proxy, |_| get());
        assert_eq!(sent.len(), 1);
        assert_all_got(&others, "good");
        wait(&proxy, 1);
        let late = proxy.send(get());
        assert!(late.is_held());
        sent[0].respond(page("new"));
        assert_all_got(&[late], "new");
    }
}

#[test]
fn one_failure_answers_all_who_waited_for_it() {
    let proxy = warmed(json!({"fresh_for": "1s"}));
    wait(&proxy, 2_000);
    let (sent, held) = crowd(&proxy, |_| get());
    sent[0].respond(Response::new(503));
    assert_all_got(&held, "good");
}

#[test]
fn a_leader_who_leaves_is_replaced_by_one() {
    let proxy = start(json!({"fresh_for": "10s"}));
    let (sent, held) = crowd(&proxy, |_| get());
    sent[0].cancel();
    let (next, held): (Vec<_>, Vec<_>) = held.into_iter().partition(Call::is_upstream);
    assert_eq!(next.len(), 1);
    next[0].respond(page("shared"));
    assert_all_got(&held, "shared");
}

#[test]
fn nobody_waits_past_max_wait_for_a_dead_leader() {
    let rule = json!({"fresh_for": "10s", "max_wait": "2s"});
    let proxy = start(rule.clone());
    let _leader = proxy.send_to(0, get());
    proxy.kill(0, document(rule)).unwrap();
    let (_, held) = crowd(&proxy, |_| get());
    wait(&proxy, 1_999);
    assert!(held.len() == 40 && held.iter().all(Call::is_held));
    wait(&proxy, 2);
    assert!(held.iter().all(Call::is_upstream));
}
