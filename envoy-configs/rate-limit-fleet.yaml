# One of many proxies that share limits through a rate limit service on port 8081.
# `seawall render envoy-configs/rate-limit-fleet.yaml --for limitador` (or `ratelimit`) writes that service's limits.
#
#   make dist/rate-limit.wasm && envoy -c envoy-configs/rate-limit-fleet.yaml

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
                            fleet:
                              rate_limit_service: { cluster: ratelimit, domain: shop }

                            rate_limit:
                              rules:
                                - name: per-user
                                  scope: fleet
                                  key: header.x-user-id
                                  limit: 1000
                                  per: 1h
                                  # With three proxies, each takes a third while the service is away.
                                  fallback_percent: 33

                                # Local, so that a flood of made-up ids cannot become a flood of calls to the service.
                                - { name: per-address, key: ip, limit: 200, per: 1s }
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

    - name: ratelimit
      connect_timeout: 1s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: { http2_protocol_options: {} }
      load_assignment:
        cluster_name: ratelimit
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
