# Sends requests to a backup on port 8081 while the service on port 8080 is failing, and moves them
# back once it has answered three probes.
#
#   make dist/circuit-breaker.wasm && envoy -c envoy-configs/circuit-breaker-fail-over.yaml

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
                                - name: api
                                  consecutive_failures: 5
                                  open_for: 5s
                                  # Seawall removes this header when a caller sends it.
                                  fail_over: { header: x-fail-over, value: backup }
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      routes:
                        - match:
                            prefix: /
                            headers: [{ name: x-fail-over, string_match: { exact: backup } }]
                          route: { cluster: backup }
                          # A Seawall at the backup would take the tag for a forgery.
                          request_headers_to_remove: [x-fail-over]
                        - match: { prefix: / }
                          route: { cluster: service, timeout: 2s }

  clusters:
    - name: service
      load_assignment:
        cluster_name: service
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }
    - name: backup
      load_assignment:
        cluster_name: backup
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
