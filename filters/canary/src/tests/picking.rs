//! Who gets which lane.

use proptest::prelude::*;
use seawall_core::{Duration, UnixTime};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;
use crate::bucket::{bucket, split};

fn members(proxy: &Proxy) -> Vec<u32> {
    (0..1_000).filter(|id| lane(proxy, user(id)) == "canary").collect()
}

fn below(buckets: u32) -> Vec<u32> {
    (0..1_000).filter(|id: &u32| bucket("v2", id.to_string().as_bytes()) < buckets).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_hashes_agree_with_another_murmur3(salt in ".{0,12}", value: Vec<u8>) {
        let text = [salt.as_bytes(), &value].join(&b':');
        let hash = |seed| murmur3::murmur3_32(&mut text.as_slice(), seed).unwrap();
        prop_assert_eq!(bucket(&salt, &value), hash(0) % 100 * 100 + hash(0) / 100 % 100);
        let expected = if hash(86_028_157) % 1_000 < 300 { 0 } else { 2 };
        prop_assert_eq!(split(&salt, &value, [300, 0, 700].into_iter()), Some(expected));
    }
}

#[test]
fn whole_percents_pick_the_users_that_unleash_picks() {
    for (name, percent, inside, outside) in [("AB12A", 50, 122, 155), ("Feature.flexibleRollout.10", 10, 174, 499)] {
        for naming in ["name", "salt"] {
            let proxy = with_rules(json!([rule(json!({ naming: name, "percent": percent }))]));
            assert_eq!([lane(&proxy, user(inside)), lane(&proxy, user(outside))], ["canary", "stable"]);
        }
    }
}

#[test]
fn raising_the_percentage_keeps_every_member() {
    let [tenth, fifth] = [10, 20].map(|percent| members(&with_rules(json!([rule(json!({ "percent": percent }))]))));
    assert!((70..130).contains(&tenth.len()) && (160..240).contains(&fifth.len()));
    assert!(tenth.iter().all(|id| fifth.contains(id)));
}

#[test]
fn a_percentage_moves_in_hundredths() {
    for id in 0..40 {
        let own = bucket("v2", id.to_string().as_bytes());
        let lane_at =
            |buckets: u32| lane(&with_rules(json!([rule(json!({ "percent": f64::from(buckets) / 100.0 }))])), user(id));
        assert_eq!([lane_at(own), lane_at(own + 1)], ["stable", "canary"]);
    }
}

#[test]
fn the_first_rule_that_takes_the_request_wins() {
    let proxy = start(json!({ "default_lane": "blue", "rules": [
        { "name": "trial", "lane": "unseen", "mode": "shadow" },
        { "name": "off", "lane": "unseen", "mode": "disabled" },
        { "name": "pinned", "lane": "blue", "match": { "header.x-user-id": "bank" } },
        rule(json!({ "percent": 100 })),
        { "name": "staff", "lane": "staff", "match": { "ip": ["10.8.0.0/16", "2001:db8::/32"] } },
    ] }));
    assert_eq!(lane(&proxy, user("bank")), "blue");
    assert_eq!(lane(&proxy, user("ada").from("10.8.0.1:1")), "canary");
    assert_eq!(lane(&proxy, user("").from("10.8.0.1:1")), "staff");
    assert_eq!(lane(&proxy, Request::get("/").from("[2001:db8::1]:1")), "staff");
    assert_eq!(lane(&proxy, Request::get("/").from("10.8.0.1:0")), "blue", "an unverified address");
    assert_eq!(proxy.metric("canary.trial.shadow_requests.outcome.picked"), 5);
    assert_eq!(proxy.metric("canary.v2.requests.outcome.picked"), 1);
}

#[test]
fn weighted_lanes_keep_their_users_as_the_percentage_grows() {
    let lanes = json!([{ "lane": "a" }, { "lane": "b", "weight": 3 }, { "lane": "c", "weight": 0 }]);
    let [half, all] = [json!(50), Value::Null].map(|percent| {
        let proxy = with_rules(json!([rule(json!({ "lane": null, "lanes": lanes, "percent": percent }))]));
        (0..1_000).map(|id| lane(&proxy, user(id))).collect::<Vec<_>>()
    });
    let count = |lanes: &[String], name| lanes.iter().filter(|lane| *lane == name).count();
    assert!((200..300).contains(&count(&all, "a")) && (90..160).contains(&count(&half, "a")));
    assert_eq!(count(&all, "a") + count(&all, "b"), 1_000);
    assert!(half.iter().zip(&all).all(|(before, after)| before == "stable" || before == after));
}

#[test]
fn a_schedule_follows_the_wall_clock() {
    let proxy = with_rules(json!([rule(json!({ "schedule": [
        { "at": "2030-03-01T09:00:00Z", "percent": 10 },
        { "at": "2030-03-01T11:00:00+01:00", "percent": 50, "over": "4h" },
        { "at": "2030-03-02 09:00:00Z", "percent": 0 },
    ] }))]));
    let nine = UnixTime::ZERO + Duration::from_secs(1_898_586_000);
    proxy.set_unix_time(nine - Duration::from_nanos(1));
    assert_eq!(members(&proxy), below(0));
    for (hours, buckets) in [(0, 1_000), (1, 1_000), (2, 2_000), (4, 4_000), (6, 5_000), (24, 0)] {
        proxy.set_unix_time(nine + Duration::from_secs(hours * 3_600));
        assert_eq!(members(&proxy), below(buckets), "after {hours}h");
    }
}

#[test]
fn testers_opt_in_and_out_only_where_a_rule_allows_it() {
    let option = |word| json!([{ "header.x-canary": word }, { "cookie.canary": word }]);
    let proxy = with_rules(json!([
        rule(json!({ "match": { "path": "/" }, "name": "AB12A", "percent": 50, "opt_in": option("always"), "opt_out": option("never") })),
        { "name": "beta", "lane": "beta", "match": { "path": "/beta" }, "opt_in": { "query.beta": 1 } },
        rule(json!({ "match": { "path": "/ab" }, "lane": null, "lanes": [{ "lane": "a" }, { "lane": "b", "weight": 0, "opt_in": option("b") }] })),
    ]));
    assert_eq!(lane(&proxy, user(155).header("x-canary", "always")), "canary");
    assert_eq!(lane(&proxy, Request::get("/").header("cookie", "a=1; canary=always")), "canary");
    assert_eq!(lane(&proxy, user(122).header("cookie", "canary=never")), "stable");
    assert_eq!(lane(&proxy, user(122).header("cookie", "canary=never").header("x-canary", "always")), "stable");
    assert_eq!(lane(&proxy, Request::get("/beta?beta=1")), "beta");
    assert_eq!(lane(&proxy, Request::get("/beta").header("x-canary", "always")), "stable");
    assert_eq!(lane(&proxy, user(1).header(":path", "/ab").header("x-canary", "never")), "a");
    assert_eq!(lane(&proxy, user(1).header(":path", "/ab").header("x-canary", "b")), "b");
    assert_eq!(["in", "out"].map(|way| proxy.metric(&format!("canary.AB12A.requests.outcome.opted_{way}"))), [2, 2]);
}

#[test]
fn an_anonymous_visitor_gets_one_id_and_keeps_its_lane() {
    let anonymous = json!({ "cookie": "visitor", "max_age": "1h", "domain": "example.com" });
    let proxy = with_rules(json!([
        rule(json!({ "name": "trial", "mode": "shadow", "anonymous": { "cookie": "unsent" } })),
        rule(json!({ "percent": 30, "anonymous": anonymous })),
        rule(json!({ "name": "v3", "lane": "next", "percent": 50, "anonymous": anonymous })),
    ]));
    let mut lanes = std::collections::BTreeSet::new();
    for _ in 0..50 {
        let first = proxy.send(Request::get("/").header(":scheme", "https"));
        first.respond(Response::new(200).header("set-cookie", "own=1"));
        let response = first.response().unwrap();
        let cookies: Vec<_> =
            response.headers.get_all("set-cookie").map(|text| str::from_utf8(text).unwrap()).collect();
        let ["own=1", ours] = cookies[..] else { panic!("{cookies:?}") };
        let (id, attributes) = ours.split_once("; ").unwrap();
        assert_eq!(attributes, "Max-Age=3600; Path=/; HttpOnly; SameSite=Lax; Domain=example.com; Secure");

        let again = Request::get("/").header("cookie", id);
        assert_eq!(Some(lane(&proxy, again.clone())), first.sent("x-lane"));
        assert_eq!(proxy.call(again, Response::new(200)).text("set-cookie"), None);
        lanes.insert(first.sent("x-lane"));
    }
    assert_eq!(lanes.len(), 3);
    assert_eq!(proxy.call(user("ada"), Response::new(200)).text("set-cookie"), None);
}
