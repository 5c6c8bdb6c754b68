# An A/B test on subsets of one cluster. A fifth of the users take part: a quarter of those get
# the host on port 8082, and the rest the one on 8083. Everyone else stays on 8080 and 8081.
#
#   make dist/canary.wasm && envoy -c envoy-configs/canary-subsets.yaml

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
                          vm_id: canary
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/canary.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            canary:
                              rules:
                                - name: search-test
                                  percent: 20
                                  lanes:
                                    - { lane: blue, weight: 1 }
                                    - { lane: green, weight: 3 }
                                  key: header.x-user-id
                                  # Visitors who have not signed in are told apart by a cookie.
                                  anonymous: { cookie: visitor }
                                  # A lane that fails more, or is slower, loses its users.
                                  guard: {}
                  # Asks the load balancer for the hosts that are labelled with the request's lane.
                  - name: envoy.filters.http.header_to_metadata
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config
                      request_rules:
                        - header: x-lane
                          on_header_present: { metadata_namespace: envoy.lb, key: lane }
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
      # A lane that has no hosts here is served by the stable ones.
      lb_subset_config:
        subset_selectors: [{ keys: [lane] }]
        fallback_policy: DEFAULT_SUBSET
        default_subset: { lane: stable }
      load_assignment:
        cluster_name: shop
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }
                metadata: { filter_metadata: { envoy.lb: { lane: stable } } }
                load_balancing_weight: 2
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }
                metadata: { filter_metadata: { envoy.lb: { lane: stable } } }
                load_balancing_weight: 1
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8082 } } }
                metadata: { filter_metadata: { envoy.lb: { lane: blue } } }
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8083 } } }
                metadata: { filter_metadata: { envoy.lb: { lane: green } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
