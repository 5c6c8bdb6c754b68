# Keeps a shop's pages coming while the service on port 8080 is down.
#
#   make dist/degrade.wasm && envoy -c envoy-configs/degrade.yaml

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
                http_filters:
                  # CORS, authentication and compression go before Seawall: a copy skips later filters.
                  - name: envoy.filters.http.cors
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors
                  - name: seawall
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: seawall
                        vm_config:
                          vm_id: degrade
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/degrade.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            degrade:
                              rules:
                                # The last good page, or else an empty one.
                                - name: catalog
                                  match: { path: { prefix: /catalog } }
                                  audience: everyone
                                  ignore_query: [utm_*, fbclid]
                                  fallback: { headers: { content-type: application/json }, body: '{"items":[]}' }

                                # Each session has its own copy, and only for a few minutes.
                                - name: cart
                                  match: { path: /cart }
                                  audience: cookie.session
                                  max_stale: 5m

                                # However many ask, the service renders this once in 10 s.
                                - name: front-page
                                  match: { path: / }
                                  audience: everyone
                                  fresh_for: 10s
                                  stale_while_revalidate: 1m

                                # Nice to have, so not worth a wait. `always: true` turns it off.
                                - name: recommendations
                                  match: { path: { prefix: /recommendations } }
                                  audience: everyone
                                  max_stale: 0s
                                  slower_than: 300ms
                                  always: false
                                  fallback: { headers: { content-type: application/json }, body: "[]" }
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      typed_per_filter_config:
                        envoy.filters.http.cors:
                          "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy
                          allow_origin_string_match: [{ exact: "https://shop.example" }]
                          allow_credentials: true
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
