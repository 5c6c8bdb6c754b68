use crate::support::*;

const HOSTS: [&[&str]; 4] = [
    &["--for", "envoy"],
    &["--for", "envoy", "--discovery"],
    &["--for", "istio"],
    &["--for", "envoy-gateway", "--module", "oci://example.com/seawall:1", "--target", "Gateway/public"],
];

#[track_caller]
fn render(file: &str, options: &[&str]) -> String {
    let ran = on_file("render", "yaml", file, options);
    assert_eq!(ran.code, 0, "{ran:#?}");
    ran.out
}

#[test]
fn istio_gets_inbound_traffic_after_authorization_and_a_failure_policy() {
    let expected = r#"apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata:
  name: seawall
  namespace: shop
spec:
  selector:
    matchLabels:
      app: cart
  match:
    - mode: SERVER
  url: "oci://example.com/seawall:1"
  # After authentication and authorization.
  phase: STATS
  failStrategy: FAIL_OPEN
  pluginConfig:
    rate_limit:
      rules:
        - name: all
          limit: 10
          per: 1s
"#;
    let options = ["--for", "istio", "-n", "shop", "-l", "app=cart", "--module", "oci://example.com/seawall:1"];
    assert_eq!(render(LIMIT, &options), expected);
}

#[test]
fn istio_gets_other_traffic_when_asked_and_a_gateway_all_of_its_own() {
    for (options, mode) in [
        (["--traffic", "outbound"], "CLIENT"),
        (["--traffic", "both"], "CLIENT_AND_SERVER"),
        (["--target", "Gateway/public"], "CLIENT_AND_SERVER"),
        (["--selector", "istio=ingressgateway"], "CLIENT_AND_SERVER"),
        (["--selector", "app=payment-gateway"], "SERVER"),
        (["--target", "Service/cart"], "SERVER"),
    ] {
        assert!(render(LIMIT, &[HOSTS[2], &options].concat()).contains(&format!("mode: {mode}\n")), "{options:?}");
    }
}

#[test]
fn envoy_gateway_gets_a_policy() {
    let expected = r#"apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyExtensionPolicy
metadata:
  name: seawall
spec:
  targetRefs:
    - { group: gateway.networking.k8s.io, kind: Gateway, name: public }
  wasm:
    - name: seawall
      code:
        type: Image
        image:
          url: "example.com/seawall:1"
      failOpen: true
      config:
        rate_limit:
"#;
    let rendered = render(LIMIT, HOSTS[3]);
    assert!(rendered.starts_with(expected), "{rendered}");
}

#[test]
fn each_host_gets_the_failure_policy_in_its_own_words() {
    let words = ["failure_policy: FAIL_CLOSED\n", "failure_policy: FAIL_CLOSED\n", "FAIL_CLOSE\n", "failOpen: false\n"];
    for (host, words) in HOSTS.into_iter().zip(words) {
        assert!(render(LIMIT, &[host, &["--fail", "closed"]].concat()).contains(words), "{host:?}");
    }
}

#[test]
fn text_survives_from_any_host_to_any_other() {
    let texts = ["007", "off", "1.10", "1e3", "12345678901234567890", "2026-01-02", "a: b # c", "é\"\\", "~", "1_0"];
    let listed = serde_json::to_string(&texts).unwrap();
    let file = format!("deadline: {{ rules: [{{ name: a, timeout: 1s, match: {{ header.x-id: {listed} }} }}] }}");
    for (first, second) in HOSTS.into_iter().zip(HOSTS.into_iter().cycle().skip(2)) {
        let rendered = render(&render(&file, first), second);
        assert_accepted("yaml", &rendered, 1);
        for text in texts {
            let ran = on_file("explain", "yaml", &rendered, &["--json", "-H", &format!("x-id: {text}")]);
            assert_eq!(ran.json()[0]["deadline_ms"], 1_000, "{text} in\n{rendered}");
        }
    }
}

#[test]
fn comparing_content_gets_its_setting_or_is_refused() {
    let file = "idempotency: { rules: [{ name: a, audience: header.x-user, store: local, compare_body: content }] }";
    for host in &HOSTS[..2] {
        let rendered = render(file, host);
        assert!(rendered.contains("allow_on_headers_stop_iteration: true"), "{rendered}");
        assert_accepted("yaml", rendered, 1);
        assert!(!render(&file.replace("content", "length"), host).contains("allow_on_headers_stop_iteration"));
    }
    for host in &HOSTS[2..] {
        let ran = on_file("render", "yaml", file, host);
        assert!(ran.code == 2 && ran.out.is_empty() && ran.err.contains("use `length`"), "{ran:#?}");
    }
}

#[test]
fn merge_keys_are_written_out() {
    let merged = "rate_limit: { rules: [&first { name: a, limit: 7, per: 1s }, { <<: *first, name: b }] }";
    assert_eq!(render(merged, HOSTS[0]).matches("limit: 7").count(), 2);
}

#[test]
fn nothing_is_written_that_the_host_would_refuse() {
    let (broken, two) = (LIMIT.replace("10", "ten"), format!("{LIMIT}\n---\n{LIMIT}"));
    let cases: [(&str, &[&str], &str); 6] = [
        (&broken, HOSTS[0], "limit = \"ten\""),
        (&two, HOSTS[0], "several Seawall documents"),
        (LIMIT, &["--for", "envoy", "--traffic", "both"], "does not apply"),
        (LIMIT, &["--for", "envoy", "--module", "/etc/canary.wasm"], "this module has no such filter"),
        (LIMIT, &["--for", "istio", "--target", "HTTPRoute/shop"], "cannot attach"),
        (LIMIT, &["--for", "envoy-gateway", "--module", "/a.wasm", "--target", "Gateway/a"], "give an oci://"),
    ];
    for (file, options, problem) in cases {
        let ran = on_file("render", "yaml", file, options);
        assert!(ran.code != 0 && ran.out.is_empty() && ran.err.contains(problem), "{ran:#?}");
    }
}
