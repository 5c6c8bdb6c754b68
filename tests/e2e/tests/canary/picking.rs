//! Who reaches the canary upstream.

use seawall_harness::{Client, Config, Plugin, Request};

use crate::{Versions, answerer, user};

const RULES: &str = r#"
    canary:
      inherit_from: { ip: [127.0.0.9] }
      rules:
        - { name: AB12A, lane: canary, match: { path: /a }, percent: 50, key: header.x-user-id }
        - { name: Feature.flexibleRollout.10, lane: canary, match: { path: /b }, percent: 10, key: header.x-user-id }
        - { name: office, lane: canary, match: { ip: [127.0.0.2/31, "2001:db8::/32"] } }
        - { name: plan, lane: canary, match: { claim.plan: beta } }
        - { name: token, lane: canary, match: { header.authorization: Token staff } }
        - { name: ids, lane: canary, match: { query.id: { number: { min: 9007199254740993, max: 9007199254740995 } } } }
        - { name: apps, lane: canary, match: { header.x-app: { version: { min: 2.10, below: 3 } } } }
        - name: ramp
          lane: canary
          match: { path: /ramp }
          key: cookie.session
          schedule:
            - { at: 2020-01-01T00:00:00Z, percent: 0.25 }
            - { at: 2021-01-01T00:00:00+01:00, percent: 100, over: 1h }
            - { at: 2200-01-01T00:00:00Z, percent: 0 }
          opt_out: { cookie.canary: never }
        - { name: beta, lane: canary, match: { path: /beta }, opt_in: { header.x-canary: always } }
        - { name: visitors, lane: canary, match: { path: /shop }, percent: 50, anonymous: { cookie: visitor } }"#;

/// It lets a bad token through, so that what Seawall makes of one shows.
const JWT_AUTHN: &str = r#"
    name: jwt_authn
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
      providers:
        test:
          issuer: test
          forward: true
          payload_in_metadata: payload
          local_jwks:
            inline_string: '{"keys":[{"kty":"oct","alg":"HS256","k":"YSBrZXkgZm9yIHRlc3RzLCB0aGlydHktdHdvIGxvbmc"}]}'
      rules:
        - match: { prefix: / }
          requires: { requires_any: { requirements: [{ provider_name: test }, { allow_missing_or_failed: {} }] } }"#;

/// `{"iss":"test","plan":"beta"}` and the same with `free`, signed with the key above.
const BETA: &str =
    "eyJhbGciOiJIUzI1NiJ9.eyJpc3MiOiJ0ZXN0IiwicGxhbiI6ImJldGEifQ.B4fcmIXAMseGWhYp6Fk9HItHfvhHBAoxgY-JrwkiUqE";
const FREE: &str =
    "eyJhbGciOiJIUzI1NiJ9.eyJpc3MiOiJ0ZXN0IiwicGxhbiI6ImZyZWUifQ.32MJ7fIQUz9nT4kxziOgCX0sg0B1uz3BgBaE99JaGoQ";
const BETA_WITH_ANOTHER_KEY: &str =
    "eyJhbGciOiJIUzI1NiJ9.eyJpc3MiOiJ0ZXN0IiwicGxhbiI6ImJldGEifQ.U5j3Yk5FZqWr72hYZoO2tU-y_kAX9GjyzCKJtK_-wl0";

#[tokio::test]
async fn every_kind_of_rule_routes_and_only_a_named_caller_chooses_its_lane() {
    let versions = Versions::start().await;
    let envoy = versions.behind(Config::modules(RULES)).filter_before(JWT_AUTHN).use_remote_address().start().await;
    let with = |path, name, value: &str| Request::get(path).header(name, value);
    let bearer = |token| with("/", "authorization", &format!("Bearer {token}"));
    for (taken, left) in [
        (user("/a", 122), user("/a", 155)),
        (user("/b", 174), user("/b", 499)),
        (bearer(BETA), bearer(FREE)),
        (bearer(BETA), bearer(BETA_WITH_ANOTHER_KEY)),
        (with("/", "authorization", "Token staff"), with("/", "authorization", "Token other")),
        (Request::get("/?id=9007199254740993"), Request::get("/?id=9007199254740992")),
        (with("/", "x-app", "2.10.3"), with("/", "x-app", "2.9")),
        (with("/ramp", "cookie", "session=1"), Request::get("/ramp")),
        (with("/ramp", "cookie", "session=2"), with("/ramp", "cookie", "session=2; canary=never")),
        (with("/beta", "x-canary", "always"), with("/a", "x-canary", "always")),
    ] {
        assert_eq!(answerer(&envoy, taken.clone()).await, "canary", "{taken:?}");
        assert_eq!(answerer(&envoy, left.clone()).await, "stable", "{left:?}");
    }
    assert_eq!(answerer(&envoy.source([127, 0, 0, 3]), Request::get("/")).await, "canary");

    let claims = with("/", "x-lane", "canary").header("x-lane", "canary").header("x-user-id", b"\xC0\xA7");
    let claims = claims.header("baggage", "cart=7,x-lane=canary").header("baggage", "x-lane=canary,team=a");
    assert_eq!(answerer(&envoy, claims.clone()).await, "stable");
    let received = versions.stable.last().headers;
    assert_eq!(received.get_all("x-lane").iter().collect::<Vec<_>>(), ["stable"]);
    assert_eq!(received.get_all("baggage").iter().collect::<Vec<_>>(), ["x-lane=stable,cart=7,team=a"]);
    let named_caller = envoy.source([127, 0, 0, 9]);
    assert_eq!(answerer(&named_caller, claims).await, "canary");
    let after_an_empty_one = with("/", "baggage", "").header("baggage", "x-lane=canary");
    assert_eq!(answerer(&named_caller, after_an_empty_one).await, "canary");
    assert_eq!(answerer(&named_caller, user("/a", 122).header("x-lane", "stable")).await, "stable");

    let visits = envoy.load(40, 4, |_| Request::get("/shop")).await;
    let visits = visits.by(|visit| (visit.header("set-cookie").expect("an id").to_owned(), visit.text()));
    assert_eq!(visits.len(), 40);
    for (cookie, first_lane) in visits.into_keys() {
        let again = envoy.send(with("/shop", "cookie", cookie.split(';').next().unwrap())).await;
        assert_eq!((again.text(), again.header("set-cookie")), (first_lane, None));
    }
    assert_eq!(envoy.stat("seawall.host_errors").await, 0);
}

fn rollout(percent: u32) -> String {
    format!("canary: {{ rules: [{{ name: v2, lane: canary, percent: {percent}, key: header.x-user-id }}] }}")
}

/// The users out of 200 who reach the canary. More connections spread them over more workers.
async fn members(client: &Client, connections: usize, versions: &Versions) -> Vec<String> {
    let before = versions.canary.count();
    client.load(200, connections, |id| user(&format!("/{id}"), id)).await;
    let mut paths: Vec<_> = versions.canary.requests().into_iter().skip(before).map(|request| request.path).collect();
    paths.sort();
    paths
}

#[tokio::test]
async fn the_same_users_are_chosen_on_every_worker_and_proxy_and_stay_as_the_share_grows() {
    let versions = Versions::start().await;
    let first = versions.behind(Config::modules(&rollout(10))).workers(1).start().await;
    let tenth = members(&first, 1, &versions).await;
    assert!((10..=30).contains(&tenth.len()), "{tenth:?}");
    drop(first);

    let second = versions
        .behind(Config::plain().plugin(Plugin::file("dist/canary.wasm", &rollout(10)).json()))
        .live()
        .start()
        .await;
    assert_eq!(members(&second, 8, &versions).await, tenth);
    second.push(&rollout(20)).await;
    let fifth = members(&second, 8, &versions).await;
    assert!(fifth.len() > tenth.len() && tenth.iter().all(|member| fifth.contains(member)));

    let ids: Vec<_> = (0..100_000).map(|id| format!(r#""user-{id}""#)).collect();
    let rule = format!(r#"{{"name":"list","lane":"canary","match":{{"header.x-user-id":[{}]}}}}"#, ids.join(","));
    second.push(&format!(r#"{{"canary":{{"rules":[{rule}]}}}}"#)).await;
    assert_eq!(answerer(&second, user("/", "user-99999")).await, "canary");
    assert_eq!(answerer(&second, user("/", "user-100000")).await, "stable");
}
