# Five Seawall filters in front of the small shop in demo-service.yaml.
#
#   make demo            floods it, breaks it, heals it and rolls out a canary
#   make run             leaves it running, and prints curl lines to try
#   docker compose up    the same in Docker, after `make dist/seawall.wasm`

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
                # This Envoy is the edge: a caller's address is its connection's, not what
                # X-Forwarded-For claims.
                use_remote_address: true
                http_filters:
                  - name: seawall
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: seawall
                        vm_config:
                          vm_id: seawall
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/seawall.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            # Sets the x-lane header, which the routes below match on.
                            canary:
                              rules:
                                - name: staff
                                  lane: canary
                                  match: { header.x-user-id: [alice] }
                                - name: shop-v2
                                  lane: canary
                                  percent: 10
                                  key: header.x-user-id

                            # A caller with no user id is limited by address.
                            rate_limit:
                              rules:
                                - name: per-user
                                  key: header.x-user-id
                                  limit: 5
                                  per: 1s
                                  burst: 20

                            # When the shop fails: the last good response, or else the fallback.
                            degrade:
                              rules:
                                - name: catalog
                                  match: { path: { prefix: /catalog } }
                                  audience: everyone
                                  max_stale: 1h
                                  fallback:
                                    status: 200
                                    headers: { content-type: application/json }
                                    body: '{"items":[]}'

                            # Stops calling a failing shop, and tries it again every 3 seconds.
                            circuit_breaker:
                              rules:
                                - name: shop
                                  consecutive_failures: 5
                                  open_for: 3s
                                  probes: 1

                            # Reports are slow. Four run at once; the rest queue, but not for long.
                            load_shed:
                              rules:
                                - name: reports
                                  match: { path: /report }
                                  concurrency: 4
                                  max_queue_age: 500ms
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      routes:
                        - match:
                            prefix: /
                            headers: [{ name: x-lane, string_match: { exact: canary } }]
                          route: { cluster: shop-v2 }
                        - match: { prefix: / }
                          route: { cluster: shop-v1 }

  clusters:
    - name: shop-v1
      load_assignment:
        cluster_name: shop-v1
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 10001 } } }
    - name: shop-v2
      load_assignment:
        cluster_name: shop-v2
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 10002 } } }

# Prometheus labels, as in monitoring/stats-tags.yaml.
stats_config:
  stats_tags:
    - { tag_name: filter, regex: '^wasmcustom\.seawall\.(([^.]+)\.)[^.]+\.[^.]' }
    - { tag_name: rule, regex: '^wasmcustom\.seawall\.[^.]+\.(([^.]+)\.)[^.]' }
    - { tag_name: action, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.action\.([^.]+))' }
    - { tag_name: cause, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.cause\.([^.]+))' }
    - { tag_name: field, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.field\.([^.]+))' }
    - { tag_name: lane, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.lane\.([^.]+))' }
    - { tag_name: outcome, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.outcome\.([^.]+))' }
    - { tag_name: priority, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.priority\.([^.]+))' }
    - { tag_name: reason, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.reason\.([^.]+))' }
    - { tag_name: result, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.result\.([^.]+))' }
    - { tag_name: state, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.state\.([^.]+))' }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
