use seawall_sim::Faults;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

use super::*;

#[test]
fn of_twenty_at_once_one_runs() {
    for (seed, store) in (0..20).zip(["local", "etcd"].into_iter().cycle()) {
        let proxy = Proxy::try_start(FILTERS, document(json!({ "store": store })), 8, seed).unwrap();
        let shop = Shop { proxy, etcd: Server::default() };
        let calls = shop.proxy.send_together(vec![pay(1); 20]);
        calls.iter().for_each(|call| shop.wait_for(call));
        let (running, others): (Vec<_>, Vec<_>) = calls.iter().partition(|call| call.left_at().is_some());
        assert_eq!(running.len(), 1);
        for response in others.iter().map(|call| call.response().unwrap()) {
            assert_eq!((response.status(), response.reason()), (409, Some("in_progress")));
        }
        running[0].respond(receipt());
        let replay = shop.send(pay(1)).response().unwrap();
        assert_eq!((replay.status(), replay.reason(), &*replay.body), (201, Some("replayed"), &b"paid"[..]));
        assert_eq!(replay.text("location"), Some("/receipts/1"));
    }
}

#[test]
fn a_key_is_one_callers_for_one_request() {
    Shop::with_each_store(json!({}), |shop| {
        assert_eq!(shop.told(pay(1)), "ran");
        assert_eq!(shop.told(pay("\"1\"")), "replayed");
        assert_eq!(shop.told(pay_as("bob", 1)), "ran");
        assert_eq!(shop.told(pay(1).direction(seawall_core::Direction::Outbound)), "ran");
        for (name, value) in [(":path", "/refund"), (":path", "/pay?more"), (":method", "PUT"), (":authority", "else")]
        {
            assert_eq!(shop.told(pay(1).header(name, value)), "key_mismatch");
        }
        assert_eq!(shop.told(pay(1).header("content-type", "application/grpc")), "key_mismatch");
        assert_eq!(shop.told(pay(1).header(":method", "GET")), "ran");
    });
}

#[test]
fn a_request_needs_one_key_and_one_caller() {
    let keyless = || Request::new("POST", "/pay").header("x-user", "ada");
    let shop = Shop::open(json!({}));
    assert_eq!([shop.told(keyless()), shop.told(keyless())], ["ran", "ran"]);
    for request in [pay(""), pay(1).header("idempotency-key", "2"), pay_as("", 1), pay(1).header("x-user", "bob")] {
        assert_eq!(shop.told(request), "key_missing");
    }

    let shop = Shop::open(json!({ "required": true, "documentation": "https://shop.example/keys" }));
    let refusal = shop.send(keyless()).response().unwrap();
    assert_eq!((refusal.status(), refusal.reason()), (400, Some("key_missing")));
    assert_eq!(refusal.text("link"), Some("<https://shop.example/keys>; rel=\"describedby\""));
}

#[test]
fn other_attributes_stop_a_double_submit() {
    Shop::with_each_store(json!({ "audience": "cookie.session", "id": "path", "ttl": "5s" }), |shop| {
        let form = |session: &str| Request::new("POST", "/checkout").header("cookie", format!("session={session}"));
        assert_eq!([form("a"), form("a"), form("b")].map(|form| shop.told(form)), ["ran", "replayed", "ran"]);
        shop.wait(Duration::from_millis(4_900));
        assert_eq!(shop.told(form("a")), "replayed");
        shop.wait(secs(3));
        assert_eq!(shop.told(form("a")), "ran");
    });
}

type End = fn(&Call);

/// Each way in which a request can end without a response to replay, and what a retry is told.
const UNKEPT: [(End, &str); 7] = [
    (|call| call.respond(Response::timeout()), "outcome_unknown"),
    (|call| call.cancel(), "outcome_unknown"),
    (|call| call.respond(Response::new(503).header("x-seawall-reason", "overloaded")), "outcome_unknown"),
    (|call| call.respond(Response::new(200).body(vec![0; 70_000])), "already_done"),
    (|call| call.respond(Response::new(200).header("content-length", "70000").body(vec![0; 70_000])), "already_done"),
    (|call| call.respond(Response::grpc(0)), "already_done"),
    (
        |call| {
            call.respond_headers(Response::new(200));
            call.chunk("half");
            call.cut_off();
        },
        "already_done",
    ),
];

#[test]
fn what_may_have_run_runs_again_only_if_the_rule_says_so() {
    for allowed in [None, Some("outcome_unknown"), Some("already_done")] {
        Shop::with_each_store(json!({ "run_again": Vec::from_iter(allowed) }), |shop| {
            for (key, (end, reason)) in UNKEPT.into_iter().enumerate() {
                let first = shop.send(pay(key));
                assert_eq!(first.sent("x-envoy-max-retries").is_some(), allowed != Some("outcome_unknown"));
                end(&first);
                assert_eq!(shop.told(pay(key).header(":path", "/else")), "key_mismatch");
                let expected = if allowed == Some(reason) { ["ran", "replayed"] } else { [reason; 2] };
                assert_eq!([shop.told(pay(key)), shop.told(pay(key))], expected, "case {key}");
            }
        });
    }
}

#[test]
fn what_surely_did_nothing_frees_its_key() {
    Shop::with_each_store(json!({ "free_on": ["429"], "max_keys_per_caller": 1 }), |shop| {
        assert_eq!(shop.answered(pay(1), Response::connection_refused()), "ran");
        assert_eq!(shop.answered(pay(1), Response::new(429)), "ran");
        assert_eq!(shop.answered(pay(1), Response::new(500)), "ran");
        assert_eq!(shop.told(pay(1)), "replayed");
        assert_eq!((shop.count("ended.result.freed"), shop.count("ended.result.kept")), (2, 1));
    });
}

#[test]
fn a_dead_workers_request_becomes_unknown() {
    for store in ["local", "etcd"] {
        let shop = Shop::open(json!({ "store": store }));
        assert!(shop.send(pay(1)).is_upstream());
        shop.proxy.kill(0, document(json!({ "store": store }))).unwrap();
        assert_eq!(shop.told(pay(1)), "in_progress");
        shop.wait(secs(60));
        assert_eq!(shop.told(pay(1)), "outcome_unknown");
    }
}

#[test]
fn a_late_answer_counts_unless_another_request_has_the_key() {
    Shop::with_each_store(json!({ "run_again": ["outcome_unknown"], "max_run_time": "1s" }), |shop| {
        let (alone, overtaken) = (shop.send(pay(1)), shop.send(pay(2)));
        shop.wait(secs(2));
        let second = shop.send(pay(2));
        alone.respond(receipt());
        overtaken.respond(Response::connection_refused());
        assert_eq!([shop.told(pay(1)), shop.told(pay(2))], ["replayed", "in_progress"]);
        second.respond(receipt());
        assert_eq!(shop.told(pay(2)), "replayed");
    });
}

#[test]
fn a_cookie_is_replayed_only_to_its_owner() {
    for (audience, cookie) in [("header.x-user", Some("cart=1")), ("everyone", None)] {
        let shop = Shop::open(json!({ "audience": audience }));
        shop.answered(pay(1), receipt().header("set-cookie", "cart=1"));
        assert_eq!(shop.send(pay(1)).response().unwrap().text("set-cookie"), cookie);
    }
}

#[test]
fn a_shadow_rule_only_counts() {
    Shop::with_each_store(json!({ "mode": "shadow", "compare_body": "content", "required": true }), |shop| {
        for request in [pay(1), pay(1), pay("")] {
            let call = shop.proxy.send(request);
            assert!(call.is_upstream() && call.sent("x-envoy-max-retries").is_none());
            call.respond(receipt());
        }
        let counts =
            ["ran", "replayed", "key_missing"].map(|name| shop.count(&format!("shadow_requests.outcome.{name}")));
        assert_eq!(counts, [1, 1, 1]);
    });
}

#[test]
fn a_failing_host_never_lets_a_key_run_twice() {
    for seed in 0..20 {
        let rule = json!({ "match": { "path": "/pay", "cluster": "service" } });
        let proxy = Proxy::try_start(FILTERS, document(rule), 4, seed).unwrap();
        proxy.set_faults(Faults { failure: 0.05, conflict: 0.2 });
        let mut runs = [0; 30];
        for key in (0..runs.len()).cycle().take(300) {
            let call = proxy.send(pay(key));
            if call.is_upstream() {
                runs[key] += 1;
                call.respond(if key % 2 == 0 { receipt() } else { Response::timeout() });
            }
        }
        assert!(runs.iter().all(|&count| count <= 1) && runs.iter().sum::<u32>() > 20, "seed {seed}: {runs:?}");
    }
}

#[test]
fn a_new_audience_does_not_get_the_old_ones_responses() {
    for store in ["local", "etcd"] {
        let shop = Shop::open(json!({ "store": store }));
        assert_eq!(shop.told(pay_as("7", 1)), "ran");
        shop.proxy.reload(document(json!({ "store": store, "audience": "header.x-tenant" }))).unwrap();
        assert_eq!(shop.told(pay_as("bob", 1).header("x-tenant", "7")), "ran");
    }
}

#[test]
fn a_key_is_freed_if_its_caller_leaves_while_a_later_filter_holds_the_request() {
    const WITH_QUEUE: &[Kind] = &[Kind::of::<Idempotency>(), Kind::of::<seawall_load_shed::LoadShed>()];
    let mut document = document(json!({}));
    document["load_shed"] = json!({ "rules": [{ "name": "one", "concurrency": 1 }] });
    let shop = Shop { proxy: Proxy::start(WITH_QUEUE, document, 4), etcd: Server::default() };
    let (running, queued) = (shop.proxy.send(pay(1)), shop.proxy.send(pay(2)));
    assert!(queued.is_held());
    queued.cancel();
    running.respond(receipt());
    assert_eq!(shop.told(pay(2)), "ran");
}
