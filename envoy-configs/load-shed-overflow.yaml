# Sends what the service on port 8080 cannot take to a spare one on port 8081, and refuses nothing.
#
#   make dist/load-shed.wasm && envoy -c envoy-configs/load-shed-overflow.yaml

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
                          vm_id: load-shed
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/load-shed.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            load_shed:
                              rules:
                                - name: api
                                  concurrency: 64
                                  # A request waits this long for a slot before it is diverted.
                                  max_queue_age: 20ms
                                  # Seawall removes this header when a caller sends it.
                                  divert: { header: x-overflow, value: spare }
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
                            headers: [{ name: x-overflow, string_match: { exact: spare } }]
                          route: { cluster: spare }
                        - match: { prefix: / }
                          route: { cluster: service }

  clusters:
    - name: service
      load_assignment:
        cluster_name: service
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }
    - name: spare
      load_assignment:
        cluster_name: spare
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
