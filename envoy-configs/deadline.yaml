# Gives the requests to a service on port 8080 a deadline, and shields it from its callers' retries.
# retries.yaml is the callers' side.
#
#   make dist/deadline.wasm && envoy -c envoy-configs/deadline.yaml

static_resources:
  listeners:
    - name: api
      address: { socket_address: { address: 0.0.0.0, port_value: 10000 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: api
                use_remote_address: true
                http_filters:
                  - name: seawall
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: seawall
                        vm_config:
                          vm_id: deadline
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/deadline.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            deadline:
                              rules:
                                # A deadline ends streams too, so these get a rule without a timeout.
                                - name: events
                                  match: { path: { prefix: /events } }
                                  retry_budget: {}

                                # Three times the last minute's p99, between 200 ms and 5 s.
                                - name: search
                                  match: { path: { prefix: /search } }
                                  timeout: 5s
                                  adaptive: { multiplier: 3, floor: 200ms }

                                - name: api
                                  timeout: 2s
                                  # Time for the answer to travel back before the caller gives up.
                                  reserve: 20ms
                                  # Retries may add a fifth to the load, and three more in any 10 s.
                                  retry_budget: { percent: 20, min_retries: 3, window: 10s }
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      routes:
                        # Envoy's own timeout, 15 s by default, would end these streams.
                        - match: { path_separated_prefix: /events }
                          route: { cluster: service, timeout: 0s }
                        - match: { prefix: / }
                          route: { cluster: service }

  clusters:
    - name: service
      load_assignment:
        cluster_name: service
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
