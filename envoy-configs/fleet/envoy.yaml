# Each proxy of compose.fleet.yaml. After changing a fleet rule, write Limitador's limits again:
#
#   seawall render envoy-configs/fleet/envoy.yaml --for limitador > envoy-configs/fleet/limitador.yaml

static_resources:
  listeners:
    - name: shop
      address: { socket_address: { address: 0.0.0.0, port_value: 10000 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: shop
                use_remote_address: true
                http_filters:
                  - name: seawall
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: seawall
                        vm_config:
                          vm_id: seawall
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/seawall.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            fleet:
                              rate_limit_service: { cluster: limitador, domain: shop }
                              etcd: { cluster: etcd, prefix: /seawall/shop }
                            rate_limit:
                              rules:
                                - { name: per-user, scope: fleet, key: header.x-user-id, limit: 20, per: 1h, fallback_percent: 33 }
                            idempotency:
                              rules:
                                # In production, take the audience from something that proves the caller, such as claim.sub.
                                - { name: pay, match: { path: /pay }, audience: header.x-user-id, store: etcd, compare_body: length }
                            circuit_breaker:
                              rules:
                                - { name: shop }
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: shop }

  clusters:
    - name: shop
      type: STRICT_DNS
      dns_lookup_family: V4_ONLY
      load_assignment:
        cluster_name: shop
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: shop, port_value: 10001 } } }

    - name: limitador
      type: STRICT_DNS
      dns_lookup_family: V4_ONLY
      typed_extension_protocol_options: &http2
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: { http2_protocol_options: {} }
      load_assignment:
        cluster_name: limitador
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: limitador, port_value: 8081 } } }

    - name: etcd
      type: STRICT_DNS
      dns_lookup_family: V4_ONLY
      typed_extension_protocol_options: *http2
      load_assignment:
        cluster_name: etcd
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: etcd-1, port_value: 2379 } } }
              - endpoint: { address: { socket_address: { address: etcd-2, port_value: 2379 } } }
              - endpoint: { address: { socket_address: { address: etcd-3, port_value: 2379 } } }

admin:
  address: { socket_address: { address: 0.0.0.0, port_value: 9901 } }
