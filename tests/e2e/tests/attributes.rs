//! The attributes that only a real Envoy can vouch for: the peer, the port, the route and the address.

use rcgen::{CertificateParams, KeyPair, SanType};
use seawall_e2e::passes;
use seawall_harness::{Config, Plugin, Reply, Request, Upstream};
use serde_json::{Value, json};

/// A self-signed certificate, and its key.
fn identity(name: &str, alternative: SanType) -> Value {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.distinguished_name.push(rcgen::DnType::CommonName, name);
    params.subject_alt_names = vec![alternative];
    json!({
        "certificate_chain": { "inline_string": params.self_signed(&key).unwrap().pem() },
        "private_key": { "inline_string": key.serialize_pem() },
    })
}

fn tls(side: &str, mut context: Value) -> String {
    context["@type"] = format!("type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.{side}TlsContext").into();
    json!({ "transport_socket": { "name": "tls", "typed_config": context } }).to_string()
}

#[tokio::test]
async fn a_peer_is_named_by_its_certificate() {
    let upstream = Upstream::start(Reply::ok()).await;
    let callers = [
        ("cart", identity("cart", SanType::URI("spiffe://shop/cart".try_into().unwrap()))),
        ("till", identity("till", SanType::DnsName("till.shop".try_into().unwrap()))),
    ];
    let trusted: String =
        callers.iter().map(|(_, caller)| caller["certificate_chain"]["inline_string"].as_str().unwrap()).collect();
    let context = json!({ "require_client_certificate": true, "common_tls_context": {
        "tls_certificates": [identity("shop", SanType::DnsName("shop".try_into().unwrap()))],
        "validation_context": { "trusted_ca": { "inline_string": trusted } },
    } });
    let rules = "rate_limit: { rules: [
        { name: cart, match: { peer: 'spiffe://shop/cart' }, limit: 2, per: 1d },
        { name: till, match: { peer: till.shop }, limit: 3, per: 1d }] }";
    let guarded = Config::modules(rules).upstream(&upstream).filter_chain(&tls("Downstream", context));
    let params = json!({ "tls_maximum_protocol_version": "TLSv1_3" });
    let calling = callers.iter().fold(Config::plain(), |config, (name, caller)| {
        let context = json!({ "common_tls_context": { "tls_certificates": [caller], "tls_params": params } });
        let route = format!("{{ match: {{ prefix: /{name} }}, route: {{ cluster: {name} }} }}");
        config.cluster_with(name, guarded.address(), &tls("Upstream", context)).route(&route)
    });
    let envoy = calling.listener(guarded).start().await;

    assert_eq!(passes(&envoy, 9, Request::get("/cart")).await, 2);
    assert_eq!(passes(&envoy, 9, Request::get("/till")).await, 3);
}

#[tokio::test]
async fn rules_see_the_port_the_route_and_an_ipv6_network() {
    let upstream = Upstream::start(Reply::ok()).await;
    let config = Config::plain().upstream(&upstream);
    let rules = format!(
        "trust_forwarded_for: true
rate_limit: {{ rules: [
  {{ name: port, match: {{ path: /port, port: {} }}, limit: 2, per: 1d }},
  {{ name: other-port, match: {{ port: 1 }}, limit: 1, per: 1d }},
  {{ name: route, match: {{ route: search }}, limit: 3, per: 1d }},
  {{ name: address, match: {{ path: /address }}, key: ip, limit: 4, per: 1d }}] }}",
        config.address().port()
    );
    let search = "{ name: search, match: { prefix: /find }, route: { cluster: upstream } }";
    let envoy = config.plugin(Plugin::modules(&rules)).route(search).start().await;

    for (path, passed) in [("/port", 2), ("/find", 3), ("/", 9)] {
        assert_eq!(passes(&envoy, 9, Request::get(path)).await, passed, "{path}");
    }
    let addresses =
        [("2001:db8::1", 4), ("2001:db8::2", 0), ("2001:db8:0:1::1", 4), ("192.0.2.1", 4), ("::ffff:192.0.2.1", 0)];
    for (address, passed) in addresses {
        let request = Request::get("/address").header("x-forwarded-for", address);
        assert_eq!(passes(&envoy, 9, request).await, passed, "{address}");
    }
}
