# Three services in a row, of which only the middle one has a canary:
#
#   caller > :10000 > front (8080) > :10001 > orders (8081, canary 8082) > :10002 > stock (8083)
#
# The edge picks the users. A service need only pass on the `baggage` header, as its tracing
# library does. Each listener stands for one service's own Envoy.
#
#   make dist/canary.wasm && envoy -c envoy-configs/canary-chain.yaml

static_resources:
  listeners:
    # The edge believes no caller's lane.
    - name: front
      address: { socket_address: { address: 0.0.0.0, port_value: 10000 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: front
                use_remote_address: true
                http_filters:
                  - name: seawall
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: front
                        vm_config:
                          vm_id: canary
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/canary.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            canary:
                              rules:
                                - name: orders-v2
                                  lane: canary
                                  percent: 10
                                  key: header.x-user-id
                                  # The edge sees the whole chain's errors and latency, so the guard goes here.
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
                    - name: front
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: front }

    # Inner hops have no rules. They keep the lane that their caller passes on.
    - name: orders
      address: { socket_address: { address: 127.0.0.1, port_value: 10001 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: orders
                use_remote_address: true
                http_filters: &inner
                  - name: seawall
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: inner
                        vm_config:
                          vm_id: canary
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/canary.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            canary:
                              # In a mesh, name the callers by their mTLS identity, with `peer`.
                              inherit_from: { ip: [127.0.0.1] }
                              inherited_lanes: [canary]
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
                    - name: orders
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: orders }

    - name: stock
      address: { socket_address: { address: 127.0.0.1, port_value: 10002 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: stock
                use_remote_address: true
                http_filters: *inner
                route_config:
                  virtual_hosts:
                    - name: stock
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: stock }

  clusters:
    - name: front
      # A lane that has no hosts here is served by the stable ones.
      lb_subset_config: &by_lane
        subset_selectors: [{ keys: [lane] }]
        fallback_policy: DEFAULT_SUBSET
        default_subset: { lane: stable }
      load_assignment:
        cluster_name: front
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }
                metadata: { filter_metadata: { envoy.lb: { lane: stable } } }
    - name: orders
      lb_subset_config: *by_lane
      load_assignment:
        cluster_name: orders
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }
                metadata: { filter_metadata: { envoy.lb: { lane: stable } } }
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8082 } } }
                metadata: { filter_metadata: { envoy.lb: { lane: canary } } }
    - name: stock
      lb_subset_config: *by_lane
      load_assignment:
        cluster_name: stock
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8083 } } }
                metadata: { filter_metadata: { envoy.lb: { lane: stable } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
