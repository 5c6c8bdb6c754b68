# Copies the reads of 5% of the users to a shadow service on port 8081. Every caller is answered
# by the service on 8080, whatever the shadow does. Envoy can mirror a random share of requests
# by itself; with a lane, the shadow sees all of the same users' requests.
#
#   make dist/canary.wasm && envoy -c envoy-configs/canary-mirror.yaml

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
                use_remote_address: true
                http_filters:
                  - name: seawall
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
                      config:
                        name: shop
                        vm_config:
                          vm_id: canary
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/canary.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            canary:
                              rules:
                                - name: rewrite
                                  lane: mirrored
                                  # A mirrored write would happen twice.
                                  match: { method: [GET, HEAD] }
                                  percent: 5
                                  key: header.x-user-id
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
                            headers: [{ name: x-lane, string_match: { exact: mirrored } }]
                          route:
                            cluster: shop
                            request_mirror_policies: [{ cluster: shadow }]
                        - match: { prefix: / }
                          route: { cluster: shop }

  clusters:
    - name: shop
      load_assignment:
        cluster_name: shop
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }
    - name: shadow
      load_assignment:
        cluster_name: shadow
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
