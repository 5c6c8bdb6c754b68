# A load test through the production chain:
#
#   caller > :10000 > shop (8080) > :10001 > store (8081), or for the test its shadow (8082)
#
# Requests from the load generator, at 127.0.0.2, are in the `loadtest` lane at every hop. They
# exercise the real shop, but reach only the shadow store, are shed first, and use neither real
# users' allowances nor their stored copies. The shop must pass on the `baggage` header.
#
#   make dist/seawall.wasm && envoy -c envoy-configs/canary-load-test.yaml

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
                        name: shop
                        vm_config:
                          vm_id: seawall
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/seawall.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            canary:
                              rules:
                                # By address, so that no real caller can put itself in this lane.
                                - { name: generator, lane: loadtest, match: { ip: [127.0.0.2] } }

                            # The generator replays real user ids, so it must not spend their allowances.
                            rate_limit:
                              rules:
                                - name: per-user
                                  match: { lane: { not: loadtest } }
                                  key: header.x-user-id
                                  limit: 60
                                  per: 1m
                                - { name: generator, match: { lane: loadtest }, limit: 5000, per: 1s }

                            # Copies are kept for each lane anyway. Leaving the test out also keeps it from
                            # crowding real copies out of memory, and lets it see its own errors.
                            degrade:
                              rules:
                                - name: catalog
                                  match: { path: { prefix: /catalog }, lane: { not: loadtest } }
                                  audience: everyone

                            # Each cluster and lane has its own breaker by default.
                            circuit_breaker:
                              rules:
                                - { name: shop }

                            load_shed:
                              rules:
                                - name: shop
                                  concurrency: 100
                                  max_queue: 1000
                                  max_queue_age: 100ms
                                  priorities:
                                    low: { lane: loadtest }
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

    - name: store
      address: { socket_address: { address: 127.0.0.1, port_value: 10001 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: store
                use_remote_address: true
                http_filters:
                  - name: seawall
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: store
                        vm_config:
                          vm_id: seawall
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/seawall.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            canary:
                              inherit_from: { ip: [127.0.0.1] }
                              inherited_lanes: [loadtest]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: store
                      domains: ["*"]
                      routes:
                        # A cluster of its own, not a subset: if the shadow is down, the test must fail
                        # rather than fall back to the real store.
                        - match:
                            prefix: /
                            headers: [{ name: x-lane, string_match: { exact: loadtest } }]
                          route: { cluster: shadow-store }
                        - match: { prefix: / }
                          route: { cluster: store }

  clusters:
    - name: shop
      load_assignment:
        cluster_name: shop
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }
    - name: store
      load_assignment:
        cluster_name: store
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }
    - name: shadow-store
      load_assignment:
        cluster_name: shadow-store
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8082 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
