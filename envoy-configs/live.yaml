# Takes Seawall's rules from a file of their own, live/seawall.yaml, and follows it as it changes.
# A change drops no connection, and resets no limit, breaker or stored copy. The service is on port 8080.
#
#   make dist/seawall.wasm && envoy -c envoy-configs/live.yaml
#
# Envoy notices only a file that is moved into place, so edit a copy in the same folder:
#
#   cd envoy-configs/live && cp seawall.yaml next && $EDITOR next && mv next seawall.yaml

node: { id: shop, cluster: shop }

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
                  # The resource in the file must have this name.
                  - name: seawall
                    config_discovery:
                      config_source:
                        path_config_source: { path: envoy-configs/live/seawall.yaml }
                      type_urls: [type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      routes:
                        - match: { prefix: / }
                          route: { cluster: shop, timeout: 15s }

  clusters:
    - name: shop
      load_assignment:
        cluster_name: shop
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
