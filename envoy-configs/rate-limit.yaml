# Limits the callers of a service on port 8080: by address, by user and plan, and overall.
#
#   make dist/rate-limit.wasm && envoy -c envoy-configs/rate-limit.yaml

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
                          vm_id: rate-limit
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/rate-limit.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            rate_limit:
                              rules:
                                # Every rule that matches applies, and a refusal charges none of them.
                                - { name: banned, deny: { ip: [203.0.113.0/24] } }

                                - name: login
                                  match: { path: /login, method: POST }
                                  key: ip
                                  limit: 5
                                  per: 1m

                                # An earlier filter must set these headers, or callers could choose them.
                                # With jwt_authn, use claim.sub and claim.plan.
                                - name: per-user
                                  match: { path: { prefix: /api } }
                                  key: header.x-user-id
                                  algorithm: fixed_window
                                  limit: 1000
                                  per: 1d
                                  overrides:
                                    - { name: pro, match: { header.x-plan: pro }, limit: 100000 }
                                  ratelimit_headers: always

                                - name: exports
                                  match: { path: { prefix: /api/export } }
                                  key: header.x-user-id
                                  algorithm: concurrency
                                  limit: 2

                                - name: overall
                                  limit: 2000
                                  per: 1s
                                  allow: { ip: [10.0.0.0/8] }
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
