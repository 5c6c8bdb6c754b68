# Protects a service on port 8080 from overload, with no limit to tune.
#
#   make dist/load-shed.wasm && envoy -c envoy-configs/load-shed.yaml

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
                              # Proxies in this network may pass on a priority that they chose.
                              trust_priority_from: { ip: [10.0.0.0/8] }
                              rules:
                                # Slow work gets its own slots, so that it cannot crowd out the rest.
                                - name: reports
                                  match: { path: { prefix: /reports } }
                                  concurrency: 4
                                  max_queue_age: 2s

                                - name: api
                                  # About a third of the time that callers will wait.
                                  max_queue_age: 100ms
                                  # Time spent behind a load balancer that sets this header counts too.
                                  queued_since: header.x-request-start
                                  priorities:
                                    critical: { path: { prefix: /pay } }
                                    low: { header.x-prefetch: { present: true } }
                                  # When there are too few slots, each client gets an equal share.
                                  key: ip
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: api
                      domains: ["*"]
                      routes:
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
