# Stops calling the service on port 8080 while it is failing. Each rule shows one way to decide.
#
#   make dist/circuit-breaker.wasm && envoy -c envoy-configs/circuit-breaker.yaml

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
                          vm_id: circuit-breaker
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/circuit-breaker.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            circuit_breaker:
                              rules:
                                # Optional content: when it is slow, answer with an empty list.
                                - name: suggestions
                                  match: { path: { prefix: /suggestions } }
                                  failure_percent: 50
                                  slow_percent: 50
                                  slow_after: 300ms
                                  reply: { status: 200, headers: { content-type: application/json }, body: "[]" }
                                # Background work: send twice what the service accepts, and refuse the rest.
                                - name: reports
                                  match: { path: { prefix: /reports } }
                                  throttle: { multiplier: 2 }
                                # All else: judge by the last 50 calls, wait longer after each failed probe,
                                # and give a cold service time to warm up.
                                - name: api
                                  window_calls: 50
                                  max_open_for: 1m
                                  ramp_up: 10s
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: service, timeout: 2s }

  clusters:
    - name: service
      load_assignment:
        cluster_name: service
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
