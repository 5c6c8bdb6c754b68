# Makes retries safe for a service on port 8080, across every proxy that shares the etcd on port 2379.
#
#   make dist/idempotency.wasm && envoy -c envoy-configs/idempotency.yaml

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
                        # For compare_body: content.
                        allow_on_headers_stop_iteration: true
                        vm_config:
                          vm_id: idempotency
                          runtime: envoy.wasm.runtime.v8
                          code: { local: { filename: dist/idempotency.wasm } }
                        configuration:
                          "@type": type.googleapis.com/google.protobuf.Struct
                          value:
                            fleet:
                              etcd: { cluster: etcd, prefix: /seawall/shop }
                            idempotency:
                              rules:
                                - name: pay
                                  match: { path: { prefix: /pay } }
                                  # A replay never reaches the service, so the audience must prove who the caller is.
                                  audience: header.x-api-key
                                  store: etcd
                                  compare_body: content
                                  required: true
                                  documentation: https://shop.example/docs/idempotency

                                # A form has no key. A second submit within five seconds gets the first one's answer.
                                - name: checkout-form
                                  match: { path: /checkout }
                                  audience: cookie.session
                                  id: path
                                  ttl: 5s
                                  store: local
                                  compare_body: content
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

    - name: etcd
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: { http2_protocol_options: {} }
      # List every member.
      load_assignment:
        cluster_name: etcd
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 2379 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
