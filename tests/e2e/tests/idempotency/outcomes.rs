//! What a retry is told after each way in which the first request can end.

use seawall_harness::{Request, eventually};

use crate::{STORES, Shop, document, pay, pay_with, told};

pub async fn all(shop: &Shop, rule: &str) {
    concurrent_duplicates_run_once(shop, rule).await;
    a_key_is_bound_to_its_caller_and_request(shop, rule).await;
    every_answer_is_final(shop, rule).await;
    an_unknown_outcome_is_not_run_again(shop, rule).await;
    a_request_that_never_left_frees_its_key(shop, rule).await;
}

pub async fn concurrent_duplicates_run_once(shop: &Shop, rule: &str) {
    let path = format!("{rule}/slow");
    let request = pay(&path).body("ten euros");
    shop.gate.shut();
    let pending: Vec<_> = (0..20).map(|_| shop.envoy.spawn(request.clone())).collect();
    eventually("all but one are answered", async || pending.iter().filter(|one| one.is_finished()).count() == 19).await;
    shop.gate.open();
    let mut responses = Vec::new();
    for one in pending {
        responses.push(one.response().await);
    }
    assert_eq!(responses.iter().filter(|response| told(response) == (409, "in_progress")).count(), 19);
    let first = responses.iter().find(|response| response.status == 201).unwrap();

    let replay = shop.retry(request).await;
    assert_eq!((told(&replay), &replay.body), ((201, "replayed"), &first.body));
    for (name, only) in [("content-type", "text/x-receipt"), ("access-control-allow-origin", "*")] {
        assert_eq!(Vec::from_iter(replay.headers.get_all(name)), [only]);
    }
    assert_eq!(replay.header("location"), Some("/receipts"));
    assert_eq!(shop.runs(&path).len(), 1);
}

async fn a_key_is_bound_to_its_caller_and_request(shop: &Shop, rule: &str) {
    let (path, send) = (format!("{rule}/bound"), |request| shop.envoy.send(request));
    assert_eq!(told(&send(pay(&path).body("ten")).await), (201, "upstream"));
    let by =
        |method: &str, user: &str| Request::new(method, &path).header("x-user", user).header("idempotency-key", &path);
    for other in
        [pay_with(&format!("{rule}/else"), &path).body("ten"), pay(&path).body("eleven"), by("PUT", "ada").body("ten")]
    {
        assert_eq!(told(&send(other).await), (422, "key_mismatch"));
    }
    assert_eq!(told(&send(by("POST", "bob").body("ten")).await), (201, "upstream"));
    assert_eq!(shop.runs(&path).len(), 2);

    let keyless = Request::post(&path).header("x-user", "ada");
    assert_eq!(told(&send(keyless.clone()).await), (400, "key_missing"));
    let odd = keyless.header("idempotency-key", b"\xC0\xA7");
    assert_eq!(told(&send(odd.clone()).await), (201, "upstream"));
    assert_eq!(told(&shop.retry(odd).await), (201, "replayed"));
}

async fn every_answer_is_final(shop: &Shop, rule: &str) {
    for (name, status, again) in
        [("empty", 204, (204, "replayed")), ("error", 500, (500, "replayed")), ("huge", 201, (409, "already_done"))]
    {
        let path = format!("{rule}/{name}");
        assert_eq!(told(&shop.envoy.send(pay(&path)).await), (status, "upstream"));
        assert_eq!(told(&shop.retry(pay(&path)).await), again);
        assert_eq!(shop.runs(&path).len(), 1, "nor may the route's retry policy run {path} again");
    }

    let (path, client) = (format!("{rule}/Grpc"), shop.envoy.http2());
    let call = Request::grpc(&path, "ten").header("x-user", "ada").header("idempotency-key", &path);
    assert_eq!(client.send(call.clone()).await.grpc_status(), Some(0));
    eventually("gRPC is told ALREADY_EXISTS", async || client.send(call.clone()).await.grpc_status() == Some(6)).await;
    assert_eq!(shop.runs(&path).len(), 1);
}

async fn an_unknown_outcome_is_not_run_again(shop: &Shop, rule: &str) {
    let (hang, reset, left) = (format!("{rule}/hang"), format!("{rule}/reset"), format!("{rule}/left/hang"));
    assert_eq!(shop.envoy.send(pay(&reset)).await.status, 503);
    let leaving = shop.envoy.spawn(pay(&left));
    eventually("the upstream has it", async || shop.runs(&left).len() == 1).await;
    leaving.cancel();
    assert_eq!(shop.envoy.send(pay(&hang).header("x-hurry", "1")).await.status, 504);
    for path in [hang, reset, left] {
        assert_eq!(told(&shop.retry(pay(&path)).await), (409, "outcome_unknown"), "{path}");
        assert!(shop.runs(&path).len() <= 1, "{path}");
    }
}

async fn a_request_that_never_left_frees_its_key(shop: &Shop, rule: &str) {
    let [unreachable, refused, left] = ["unreachable", "refused", "left"].map(|name| format!("{rule}/{name}"));
    assert_eq!(shop.envoy.send(pay(&unreachable).header("x-closed", "1")).await.status, 503);
    assert_eq!(shop.envoy.send(pay(&refused).header("x-envoy-fault-abort-request", "401")).await.status, 401);
    let leaving = shop.envoy.spawn(pay(&left).header("x-envoy-fault-delay-request", "60000"));
    shop.envoy.wait_for_stat("http.ingress.fault.active_faults", 1).await;
    leaving.cancel();
    for path in [unreachable, refused, left] {
        assert_eq!(told(&shop.retry(pay(&path)).await), (201, "upstream"), "{path}");
        assert_eq!(shop.runs(&path).len(), 1);
    }
}

#[tokio::test]
async fn a_rules_options_decide_what_runs_again() {
    let shop = Shop::open(false).await;
    shop.envoy.push(&document(", run_again: [outcome_unknown], free_on: [500], max_keys_per_caller: 5")).await;
    for store in STORES {
        let path = |end| format!("/{store}/length/{end}");
        for end in ["reset", "error"] {
            shop.envoy.send(pay(&path(end))).await;
            let runs = shop.runs(&path(end)).len();
            assert_eq!(shop.retry(pay(&path(end))).await.reason(), None, "{store} {end}");
            assert!(shop.runs(&path(end)).len() > runs, "{store} {end}");
        }

        let with_digest = |digest| pay(&path("digest")).header("content-digest", digest).body("same length");
        assert_eq!(told(&shop.envoy.send(with_digest("sha-256=:YQ==:")).await).0, 201);
        assert_eq!(told(&shop.retry(with_digest("sha-256=:Yg==:")).await), (422, "key_mismatch"));

        let new_key = |caller: &str, index| {
            Request::post(&path("new")).header("x-user", caller).header("idempotency-key", format!("{index}"))
        };
        let greedy = shop.envoy.load(9, 1, |index| new_key("greedy", index)).await;
        assert_eq!((greedy.status(201), greedy.reason("store_unavailable")), (5, 4), "{store}");
        assert_eq!(shop.envoy.send(new_key("modest", 0)).await.status, 201);
    }
}
