//! Each mistake around the filter is found, and its mended twin is left alone.

use crate::support::*;

const STORING: &str = "degrade: { rules: [{ name: all, audience: everyone }] }";
const BY_ADDRESS: &str = "rate_limit: { rules: [{ name: all, key: ip, limit: 10, per: 1s }] }";
const RBAC: &str = "{ name: envoy.filters.http.rbac }";

#[track_caller]
fn assert_warns(parts: &[&str], wrong: &str, mended: &str) {
    assert_one(&findings_in("yaml", wrong), parts);
    assert_eq!(on_file("check", "yaml", wrong, &[]).code, 0, "a warning does not fail");
    assert_eq!(findings_in("yaml", mended), [""; 0]);
}

fn deadlines(rules: &str) -> String {
    format!("deadline: {{ rules: [{rules}] }}")
}

#[test]
fn modules_out_of_order() {
    let (limit, degrade) = (wasm("rate-limit", LIMIT), wasm("degrade", STORING));
    let parts = [" order ", "rate_limit runs after degrade"];
    assert_warns(&parts, &bootstrap(&[&degrade, &limit]), &bootstrap(&[&limit, &degrade]));
    let plugins = |priority| format!("{}---\n{}", istio("priority: 5,", STORING), istio(priority, LIMIT));
    assert_warns(&parts, &plugins("priority: 1,"), &plugins("priority: 9,"));
}

#[test]
fn a_lane_that_no_route_uses() {
    let wrong = envoy("canary: { rules: [{ name: v2, lane: blue }] }");
    let mended =
        wrong.replace("prefix: /slow", "prefix: /, headers: [{ name: X-Lane, string_match: { exact: blue } }]");
    assert_warns(&["unrouted-tag", "`x-lane: blue`"], &wrong, &mended);
    assert_warns(&["unrouted-tag"], &mended.replace("exact: blue", "exact: green"), &mended);
}

#[test]
fn a_missing_cluster_or_route() {
    let on = |condition| envoy(&deadlines(&format!("{{ name: a, timeout: 1s, match: {{ {condition} }} }}")));
    assert_warns(&["missing-cluster", "did you mean `shop`?"], &on("cluster: shops"), &on("cluster: shop"));
    assert_warns(&["missing-route", "did you mean `slow`?"], &on("route: [rest, slwo]"), &on("route: [rest, slow]"));
    let discovered = format!("{}dynamic_resources: {{ cds_config: {{ ads: {{}} }} }}", on("cluster: shops"));
    assert_accepted("yaml", discovered, 1);
}

#[test]
fn a_fleet_cluster_that_is_missing_or_without_http2() {
    let options = |config| format!("  - {{ name: store, typed_extension_protocol_options: {{ http: {config} }} }}");
    for service in ["etcd: { cluster: store, prefix: /a }", "rate_limit_service: { cluster: store, domain: a }"] {
        let file = envoy(&format!("fleet: {{ {service} }}, {LIMIT}"));
        let mended = file.clone() + &options("{ explicit_http_config: { http2_protocol_options: {} } }");
        assert_warns(&["missing-cluster", "`store`"], &file, &mended);
        assert_warns(&["cluster-protocol", "HTTP/2"], &format!("{file}  - {{ name: store }}"), &mended);
        let as_the_caller = options("{ use_downstream_protocol_config: { http2_protocol_options: {} } }");
        assert_warns(&["cluster-protocol"], &(file + &as_the_caller), &mended);
    }
}

#[test]
fn a_deadline_longer_than_its_route() {
    let under = |prefix| envoy(&deadlines(&format!("{{ name: a, timeout: 30s, match: {{ path: {prefix} }} }}")));
    let parts = ["route-timeout", "30s would replace the 5s timeout"];
    assert_warns(&parts, &under("{ prefix: /api }"), &under("{ prefix: /slow }"));
    let route = |timeout| {
        let policy = gateway(&deadlines("{ name: a, timeout: 30s }"));
        format!(
            "{policy}---\napiVersion: v1\nkind: HTTPRoute\nspec: {{ rules: [{{ timeouts: {{ request: {timeout} }} }}] }}"
        )
    };
    assert_warns(&parts, &route("5s"), &route("1m"));
}

#[test]
fn stored_replies_ahead_of_authorization() {
    let (degrade, code) = (wasm("degrade", STORING), ["before-authorization"]);
    assert_warns(&code, &bootstrap(&[&degrade, RBAC]), &bootstrap(&[RBAC, &degrade]));
    assert_warns(&code, &istio("phase: AUTHZ,", STORING), &istio("phase: STATS,", STORING));
    let guarded =
        format!("{}---\napiVersion: v1\nkind: SecurityPolicy\nspec: {{ authorization: {{}} }}\n", gateway(STORING));
    let moved = "---\napiVersion: v1\nkind: EnvoyProxy
spec: { filterOrder: [{ name: envoy.filters.http.wasm, after: envoy.filters.http.rbac }] }";
    assert_warns(&code, &guarded, &format!("{guarded}{moved}"));
    assert_accepted("yaml", bootstrap(&[&wasm("rate-limit", LIMIT), RBAC]), 1);
}

#[test]
fn a_rule_that_can_never_match() {
    let rule = |name, conditions| format!("{{ name: {name}, timeout: 1s, match: {{ {conditions} }} }}");
    let pairs = [
        ("", "method: GET"),
        ("path: { prefix: /api }", "path: { prefix: /api/pay }, method: POST"),
        ("path: { prefix: /api }", "path: /api/pay"),
        ("path: [/a, /b]", "path: /b"),
        ("ip: 10.0.0.0/8", "ip: [10.1.0.0/16, 10.2.3.4]"),
        ("header.x-id: { present: true }", "header.x-id: [a, b]"),
    ];
    for (wide, narrow) in pairs {
        let (wide, narrow) = (rule("wide", wide), rule("narrow", narrow));
        let parts = ["never-matches", "deadline.narrow", "`wide`"];
        assert_warns(&parts, &deadlines(&format!("{wide}, {narrow}")), &deadlines(&format!("{narrow}, {wide}")));
        assert_accepted("yaml", deadlines(&format!("{}, {narrow}", wide.replace("name:", "mode: shadow, name:"))), 1);
    }
    let beside = [rule("a", "path: { prefix: /api }"), rule("b", "path: { prefix: /apiary }")];
    let contradiction = rule("a", "path: { prefix: /api/pay, not: { prefix: /api } }");
    assert_warns(
        &["no value meets its condition on `path`"],
        &deadlines(&contradiction),
        &deadlines(&beside.join(",")),
    );
}

#[test]
fn an_address_that_will_be_unverified() {
    let (code, trusting) = (["unverified-address"], format!("trust_forwarded_for: true, {BY_ADDRESS}"));
    let inner = |document| envoy(document).replace("use_remote_address: true", "");
    assert_warns(&code, &inner(BY_ADDRESS), &envoy(BY_ADDRESS));
    assert_warns(
        &code,
        &envoy(BY_ADDRESS).replace("stat_prefix: shop", "stat_prefix: shop\n         xff_num_trusted_hops: 1"),
        &inner(&trusting),
    );
    assert_warns(&code, &istio("", BY_ADDRESS), &istio("", &trusting));
    assert_accepted("yaml", istio("targetRefs: [{ kind: Gateway, name: public }],", BY_ADDRESS), 1);
}

#[test]
fn an_attribute_that_nothing_provides() {
    let by = |key| wasm("seawall", &BY_ADDRESS.replace("key: ip", key));
    let verifier =
        "{ name: envoy.filters.http.jwt_authn, typed_config: { providers: { a: { payload_in_metadata: a } } } }";
    let claims = by("key: claim.sub");
    assert_warns(
        &["absent-attribute", "jwt_authn"],
        &bootstrap(&[&claims, verifier]),
        &bootstrap(&[verifier, &claims]),
    );
    let (lanes, canary) = (by("key: lane"), wasm("canary", "canary: { inherit_from: { peer: a }, rules: [] }"));
    assert_one(&findings_in("yaml", bootstrap(&[&lanes])), &["absent-attribute", "canary"]);
    assert_one(&findings_in("yaml", bootstrap(&[&canary, &lanes])), &["absent-attribute", "no TLS"]);
}

#[test]
fn server_traffic_on_an_istio_gateway() {
    let on = |label| istio(&format!("selector: {{ matchLabels: {{ {label} }} }}, match: [{{ mode: SERVER }}],"), LIMIT);
    assert_warns(&["no-traffic"], &on("istio: ingressgateway"), &on("app: payment-gateway"));
}

#[test]
fn a_slip_in_every_item_of_a_long_list_is_not_shown_for_each() {
    let ids: Vec<String> = (1..=1_000).map(|id| format!("0{id:o}")).collect();
    let rule = format!("{{ name: a, timeout: 1s, match: {{ header.x-id: [{}] }} }}", ids.join(","));
    let findings = findings_in("yaml", deadlines(&rule));
    assert!(findings.len() == 20 && findings[19].ends_with("(and 980 more like this)"), "{findings:#?}");
}

#[test]
fn warnings_can_be_made_to_fail_or_be_left_out() {
    let code = |options: &[&str]| on_file("check", "yaml", istio("", BY_ADDRESS), options).code;
    assert_eq!((code(&["--strict"]), code(&["--strict", "--allow", "unverified-address"])), (1, 0));
}

#[test]
fn a_body_that_envoy_will_not_show() {
    let rule = |how| {
        format!("idempotency: {{ rules: [{{ name: a, audience: header.x-user, store: local, compare_body: {how} }}] }}")
    };
    let wrong = envoy(&rule("content"));
    let mended = wrong.replace("vm_config:", "allow_on_headers_stop_iteration: true, vm_config:");
    assert_warns(&["unseen-body", "allow_on_headers_stop_iteration: true"], &wrong, &mended);
    assert_warns(&["unseen-body", "use `length`"], &istio("", &rule("content")), &istio("", &rule("length")));

    let excerpt = format!("- {}", wasm("seawall", &rule("content")));
    assert_one(&findings_in("yaml", excerpt), &["unseen-body", "allow_on_headers_stop_iteration: true"]);
    assert_accepted("yaml", rule("content"), 1);
    assert!(on_file("check", "yaml", rule("content"), &["--for", "istio"]).out.contains("[unseen-body]"));

    let replaying = wasm("idempotency", &rule("length"));
    assert_warns(&["before-authorization"], &bootstrap(&[&replaying, RBAC]), &bootstrap(&[RBAC, &replaying]));
}
