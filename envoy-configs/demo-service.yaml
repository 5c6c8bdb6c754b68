# The shop that demo.yaml protects. There is no Seawall in here. It is an Envoy file only so that
# the demo needs no other program or image.
#
#   GET /catalog   a list of items       POST /break   v1 answers 500 from now on
#   GET /report    takes 200 ms          POST /heal    v1 works again

static_resources:
  listeners:
    - name: v1
      address: { socket_address: { address: 0.0.0.0, port_value: 10001 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: v1
                http_filters: &filters
                  - name: envoy.filters.http.fault
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
                      headers: [{ name: ":path", string_match: { prefix: /report } }]
                      delay: { fixed_delay: 0.2s, percentage: { numerator: 100 } }
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: v1
                      domains: ["*"]
                      routes:
                        - match: { path: /break }
                          route: { cluster: admin, prefix_rewrite: "/runtime_modify?broken=100" }
                        - match: { path: /heal }
                          route: { cluster: admin, prefix_rewrite: "/runtime_modify?broken=0" }
                        - match:
                            prefix: /
                            runtime_fraction: { runtime_key: broken, default_value: { numerator: 0 } }
                          direct_response: { status: 500, body: { inline_string: "the database is down\n" } }
                        - &catalog
                          match: { prefix: /catalog }
                          direct_response: { status: 200, body: { inline_string: "{\"items\":[\"rope\",\"lamp\"]}\n" } }
                          response_headers_to_add: [{ header: { key: content-type, value: application/json } }]
                        - match: { prefix: / }
                          direct_response: { status: 200, body: { inline_string: "shop v1\n" } }

    - name: v2
      address: { socket_address: { address: 127.0.0.1, port_value: 10002 } }
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: v2
                http_filters: *filters
                route_config:
                  virtual_hosts:
                    - name: v2
                      domains: ["*"]
                      routes:
                        - *catalog
                        - match: { prefix: / }
                          direct_response: { status: 200, body: { inline_string: "shop v2\n" } }

  clusters:
    - name: admin
      load_assignment:
        cluster_name: admin
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 9902 } } }

layered_runtime:
  layers: [{ name: admin, admin_layer: {} }]

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9902 } }
