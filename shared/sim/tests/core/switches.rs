use std::collections::BTreeMap;

use prost::Message;
use seawall_core::callout::CallEvent;
use seawall_core::config::Node;
use seawall_core::fleet::etcd::{KeyValue, RANGE, RangeResponse, WatchRequest, WatchResponse};
use seawall_core::switches::{Record, Switch, apply};
use seawall_core::{ConfigError, Duration};
use seawall_sim::{Callout, Proxy, Request, Response};
use serde_json::{Value, json};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use crate::filters::{FILTERS, passes};

fn document() -> Value {
    json!({
        "fleet": { "etcd": { "cluster": "etcd", "prefix": "/shop/" } },
        "plans": { "sale-day": { "rate_limit.a": { "limit": 0 }, "rate_limit.b.v2": { "limit": 0 } } },
        "rate_limit": { "rules": [{ "name": "a", "match": { "path": "/a" } }, { "name": "b.v2", "match": { "path": "/b" } }] },
        "load_shed": { "wait": "100ms" },
    })
}

/// A proxy, and as much of etcd as its watcher uses.
struct Fleet {
    proxy: Proxy,
    keys: BTreeMap<String, Vec<u8>>,
    watches: Vec<Callout>,
    is_silent: bool,
}

impl Fleet {
    fn start() -> Self {
        let mut fleet = Self {
            proxy: Proxy::start(FILTERS, document(), 4),
            keys: BTreeMap::new(),
            watches: Vec::new(),
            is_silent: false,
        };
        fleet.run(1_000);
        fleet
    }

    fn set(&mut self, name: &str, value: &str) {
        self.write(name, Some(Record::new(Some(value.into()), None).encode()));
    }

    /// Also gives the proxy the second that it may take.
    fn write(&mut self, name: &str, stored: Option<Vec<u8>>) {
        self.keys.remove(name);
        self.keys.extend(stored.map(|stored| (name.into(), stored)));
        for watch in self.watches.iter().filter(|_| !self.is_silent) {
            self.answer(watch, WatchResponse { events: vec![vec![]], ..Default::default() });
        }
        self.run(1_000);
    }

    fn run(&mut self, millis: u64) {
        for _ in 0..millis / 10 {
            self.proxy.advance(Duration::from_millis(10));
            for callout in self.proxy.take_callouts() {
                let Some(message) = callout.message.as_deref().filter(|_| !self.is_silent) else { continue };
                if callout.method == RANGE {
                    let entry = |(name, value): (&String, &Vec<u8>)| KeyValue {
                        key: format!("/shop/switches/{name}").into(),
                        value: value.clone(),
                        ..Default::default()
                    };
                    self.answer(
                        &callout,
                        RangeResponse { kvs: self.keys.iter().map(entry).collect(), ..Default::default() },
                    );
                } else {
                    let created = WatchRequest::decode(message).unwrap().create_request.is_some();
                    self.answer(&callout, WatchResponse { created, ..Default::default() });
                    self.watches.extend(created.then_some(callout));
                }
            }
        }
    }

    fn answer(&self, callout: &Callout, message: impl Message) {
        self.proxy.answer(callout, CallEvent::Message(message.encode_to_vec()));
    }

    /// On how many of the four workers `/a` and `/b` pass.
    fn passing(&self) -> [usize; 2] {
        ["/a", "/b"].map(|path| (0..4).filter(|_| passes(&self.proxy, Request::get(path))).count())
    }

    fn logged(&self, text: &str) -> usize {
        self.proxy.log().iter().filter(|line| line.contains(text)).count()
    }
}

#[test]
fn one_worker_watches_and_all_follow_within_a_second() {
    let mut fleet = Fleet::start();
    fleet.set("rate_limit.a.limit", "0");
    assert_eq!((fleet.passing(), fleet.watches.len()), ([0, 4], 1));
    assert_eq!((fleet.proxy.metric("rate_limit.a.switched.field.limit"), fleet.logged("rate_limit.a.limit=0")), (1, 1));
    fleet.write("rate_limit.a.limit", None);
    assert_eq!((fleet.passing(), fleet.proxy.metric("rate_limit.a.switched.field.limit")), ([4, 4], 0));
}

#[test]
fn a_plan_is_one_switch_and_a_single_switch_wins_over_it() {
    let mut fleet = Fleet::start();
    fleet.write("plans.sale-day", Some(Record::new(None, None).encode()));
    assert_eq!((fleet.passing(), fleet.proxy.metric("plans.sale-day.switched")), ([0, 0], 1));
    fleet.set("rate_limit.b.v2.limit", "3");
    assert_eq!(fleet.passing(), [0, 3]);
    fleet.set("rate_limit.a.mode", "shadow");
    assert_eq!(fleet.passing(), [4, 0], "the allowance that was spent is still spent");
}

#[test]
fn invalid_switches_are_reported_and_the_rest_apply() {
    let mut fleet = Fleet::start();
    fleet.set("rate_limit.a.limit", "0");
    for (name, value, report) in [
        ("rate_limit.a.per", "soon\nfake line", "not a duration"),
        ("rate_limit.b.v2.limt", "0", "did you mean `limit`?"),
        ("rate_limit.b.v3.limit", "0", "did you mean `rate_limit.b.v2`?"),
        ("rate_limit.a.match", "x", "cannot be switched"),
        ("plans.sale", "", "unknown plan"),
        ("rate_limit.a.timeout", &"9".repeat(5_000), "over 1024 bytes"),
    ] {
        fleet.set(name, value);
        assert!(fleet.logged(report) > 0, "{:#?}", fleet.proxy.log());
    }
    fleet.write("rate_limit.b.v2.limit", Some(br#"{"version":2,"value":"0"}"#.into()));
    fleet.set("canary.another-modules.percent", "5");
    assert_eq!((fleet.passing(), fleet.proxy.metric("switches_invalid"), fleet.logged("\n")), ([0, 4], 7, 0));
}

#[test]
fn a_sound_switch_outlasts_a_bad_one_on_the_same_rule() {
    let node = |value: Value| Node::parse(value.to_string().as_bytes()).unwrap();
    let switch = |field: &str| Switch { name: format!("rate_limit.a.{field}"), value: Ok(Some("1".into())) };
    // The error names neither switch's field.
    let load = |edited: &Node| match format!("{edited:?}").contains("burst") {
        true => Err(ConfigError::new("too large").at("per").at_item(0).at("rules").at("rate_limit")),
        false => Ok(()),
    };
    let switched = apply(&node(document()), &[switch("burst"), switch("limit")], load);
    assert_eq!((switched.in_force.len(), switched.invalid.len()), (1, 1));
    assert_eq!(switched.invalid[0].0, "rate_limit.a.burst");
}

#[test]
fn the_last_known_switches_outlast_an_outage_and_a_reload_but_still_expire() {
    let mut fleet = Fleet::start();
    fleet.set("rate_limit.a.limit", "0");
    let in_a_minute = fleet.proxy.unix_time().as_nanos() / 1_000_000 + 60_000;
    fleet.write("rate_limit.b.v2.limit", Some(Record::new(Some("0".into()), Some(in_a_minute)).encode()));

    fleet.is_silent = true;
    fleet.run(20_000);
    assert_eq!((fleet.proxy.metric("switches_connected"), fleet.logged("does not answer")), (0, 1));
    fleet.proxy.reload(document()).unwrap();
    assert_eq!(fleet.passing(), [0, 0], "even before the new configuration's first tick");
    fleet.run(40_000);
    assert_eq!(fleet.passing(), [0, 4]);

    fleet.write("rate_limit.a.limit", None);
    fleet.is_silent = false;
    fleet.run(4_000);
    assert_eq!((fleet.passing(), fleet.proxy.metric("switches_connected")), ([4, 4], 1));
}

#[test]
fn a_switch_set_just_after_a_reload_still_takes_under_a_second() {
    let mut fleet = Fleet::start();
    fleet.proxy.reload(document()).unwrap();
    fleet.set("rate_limit.a.limit", "0");
    assert_eq!(fleet.passing(), [0, 4]);
}

#[test]
fn requests_in_flight_finish_under_the_rules_that_they_began_with() {
    let mut fleet = Fleet::start();
    let mut calls = Vec::new();
    for limit in 100..120 {
        calls.push(fleet.proxy.send_to(0, Request::get("/")));
        fleet.set("rate_limit.a.limit", &limit.to_string());
    }
    calls.iter().for_each(|call| call.respond(Response::new(200)));
    let were_followed = calls.iter().filter(|call| call.response().unwrap().text("x-answer").is_some()).count();
    assert_eq!(were_followed, 8, "only so many replaced engines are kept");
}

#[test]
fn a_broken_plan_is_rejected_with_the_configuration() {
    for (plan, expected) in [
        (
            json!({ "rate_limit.a": { "per": 5 } }),
            "plans.p: with this plan on, rate_limit.rules[0].per = 5: not a duration",
        ),
        (
            json!({ "rate_limit.aa": { "limit": 5 } }),
            "plans.p.rate_limit.aa.limit = 5: unknown rule; did you mean `rate_limit.a`?",
        ),
    ] {
        let mut document = document();
        document["plans"] = json!({ "p": plan });
        let error = Proxy::rejection(FILTERS, &document);
        assert!(error.starts_with(expected), "{error}");
    }
}
