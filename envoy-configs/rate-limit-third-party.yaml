# Keeps a service inside a third party's quota of 10 calls a second and 50,000 a day. The service
# calls port 10000, and port 8080 stands for the third party.
#
#   make dist/rate-limit.wasm && envoy -c envoy-configs/rate-limit-third-party.yaml

static_resources:
  listeners:
    - name: egress
      traffic_direction: OUTBOUND
      address: { socket_address: { address: 127.0.0.1, port_value: 10000 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: egress
                http_filters:
                  - name: seawall
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: seawall
                        vm_config:
                          vm_id: rate-limit
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/rate-limit.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            rate_limit:
                              rules:
                                # Calls leave evenly, so they fit the quota wherever the third party's second begins.
                                # The tenth call is left as a margin for calls that bunch up on the way.
                                - name: pace
                                  algorithm: leaky_bucket
                                  limit: 9
                                  per: 1s
                                  max_wait: 5s
                                  # If it answers 429 all the same, send nothing for as long as it asks.
                                  obey_retry_after: 10m

                                # Counted from midnight UTC. A restart of the proxy forgets the count.
                                - { name: daily, algorithm: fixed_window, limit: 50000, per: 1d }
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: egress
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: third-party }

  clusters:
    - name: third-party
      load_assignment:
        cluster_name: third-party
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
