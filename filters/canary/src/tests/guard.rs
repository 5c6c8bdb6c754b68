//! The guard in a proxy with several workers.

use seawall_core::{Direction, Duration};
use seawall_sim::Call;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

const GAUGE: &str = "canary.v2.withdrawn.lane.canary";

fn guarded(guard: Value) -> Value {
    rule(json!({ "percent": 20, "guard": guard }))
}

/// Sends one request for each of 500 users, and says how many reached the lane `canary`.
fn run(proxy: &Proxy, request: impl Fn(u32) -> Request, canary: impl Fn(&Call)) -> usize {
    let reaches_canary = |id: &u32| {
        let call = proxy.send(request(*id));
        let is_canary = call.sent("x-lane").unwrap() == "canary";
        if is_canary {
            canary(&call)
        } else {
            call.respond(Response::new(200))
        }
        is_canary
    };
    (0..500).filter(reaches_canary).count()
}

fn fail(call: &Call) {
    call.respond(Response::new(500));
}

fn succeed(call: &Call) {
    call.respond(Response::new(200));
}

#[test]
fn a_failing_lane_is_withdrawn_after_its_minimum_until_its_rule_changes() {
    let ours = guarded(json!({ "min_requests": 30 }));
    let proxy = with_rules(json!([ours]));
    assert_eq!(run(&proxy, user, fail), 30);
    assert_eq!(proxy.metric(GAUGE), 1);
    assert!(proxy.metric("canary.v2.requests.outcome.withdrawn") > 50);
    let [line] = &proxy.log()[..] else { panic!("{:?}", proxy.log()) };
    let expected = "canary.v2: lane canary is withdrawn until the rule changes: it has more errors than the default \
                    lane (30 of 30 requests, against 0 of";
    assert!(line.contains(expected), "{line}");

    let other = json!({ "name": "other", "lane": "next", "match": { "path": "/next" } });
    proxy.reload(json!({ "canary": { "rules": [other, ours] } })).unwrap();
    proxy.advance(Duration::from_secs(86_400));
    assert_eq!((run(&proxy, user, succeed), proxy.metric(GAUGE)), (0, 1));

    proxy.reload(json!({ "canary": { "rules": [guarded(json!({ "min_requests": 31 }))] } })).unwrap();
    assert!(run(&proxy, user, succeed) > 80);
    assert_eq!(proxy.metric(GAUGE), 0);
}

#[test]
fn a_withdrawn_lane_gets_a_fresh_trial_after_the_set_time() {
    let proxy = with_rules(json!([guarded(json!({ "withdraw_for": "10m" }))]));
    assert_eq!(run(&proxy, user, fail), 20);
    proxy.advance(Duration::from_secs(599));
    assert_eq!(run(&proxy, user, succeed), 0);
    proxy.advance(Duration::from_secs(1));
    assert_eq!(run(&proxy, user, fail), 20);
    proxy.advance(Duration::from_secs(600));
    assert!(run(&proxy, user, succeed) > 80);
    assert_eq!(proxy.metric(GAUGE), 0);
    assert_eq!(proxy.log().iter().filter(|line| line.ends_with("lane canary is being tried again")).count(), 2);
}

#[test]
fn a_lane_that_hangs_until_its_callers_leave_is_withdrawn_as_slow() {
    let proxy = with_rules(json!([guarded(json!({}))]));
    let hang = |call: &Call| {
        proxy.advance(Duration::from_secs(5));
        call.cancel();
    };
    assert_eq!(run(&proxy, user, hang), 20);
    assert!(proxy.log()[0].contains("it is slower than the default lane"), "{:?}", proxy.log());
}

#[test]
fn racing_workers_lose_no_response_and_log_once() {
    let proxy = with_rules(json!([guarded(json!({}))]));
    let answers = (0..500).map(|id| {
        let call = proxy.send_to(id % 4, user(id));
        let answer = if call.sent("x-lane").unwrap() == "canary" { fail } else { succeed };
        (id % 4, Box::new(move |_: &Proxy| answer(&call)) as seawall_sim::Action)
    });
    proxy.race(answers.collect::<Vec<_>>());
    assert!(matches!(&proxy.log()[..], [line] if line.contains("(20 of 20 requests")), "{:?}", proxy.log());
}

#[test]
fn only_the_bad_one_of_several_lanes_is_withdrawn() {
    let lanes = json!([{ "lane": "canary" }, { "lane": "good" }, { "lane": "stable" }]);
    let proxy = with_rules(json!([
        rule(json!({ "lane": null, "lanes": lanes, "guard": {} })),
        { "name": "rest", "lane": "unseen" },
    ]));
    assert!(run(&proxy, user, fail) < 30);
    assert_eq!([proxy.metric(GAUGE), proxy.metric("canary.v2.withdrawn.lane.good")], [1, 0]);
    assert_eq!(proxy.metric("canary._.lane_requests.lane.unseen"), 0, "its users go to the default lane");
}

#[test]
fn a_lane_is_compared_with_the_same_kind_of_request() {
    let proxy = with_rules(json!([rule(json!({ "percent": 20, "match": { "path": "/" }, "guard": {} }))]));
    for id in 0..500 {
        proxy.call(user(id), Response::new(500));
        proxy.call(user(id).header(":path", "/healthy"), Response::new(200));
        proxy.call(Request::get("/"), Response::new(200));
    }
    assert_eq!(proxy.metric(GAUGE), 0);
}

#[test]
fn a_list_of_users_is_compared_with_the_whole_default_lane() {
    let staff = json!({ "header.x-user-id": { "glob": "*7" } });
    let proxy = with_rules(json!([rule(json!({ "key": null, "match": staff, "guard": {} }))]));
    assert_eq!(run(&proxy, user, fail), 20);
}

#[test]
fn each_direction_has_its_own_trial() {
    let proxy = with_rules(json!([guarded(json!({}))]));
    assert_eq!(run(&proxy, |id| user(id).direction(Direction::Outbound), fail), 20);
    assert!(run(&proxy, |id| user(id).direction(Direction::Inbound), succeed) > 80);
    assert_eq!(proxy.metric(GAUGE), 1);
}
