# Stops using whichever of the hosts on ports 8080 and 8081 keeps failing real requests, and tries it
# again later. Plain Envoy: no Seawall module.
#
#   envoy -c envoy-configs/outlier-ejection.yaml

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
      outlier_detection:
        # Refused connections, resets and timeouts count too.
        consecutive_5xx: 5
        # The first ejection's length. A host that keeps failing stays out for longer.
        base_ejection_time: 30s
        # How often ejected hosts are considered for return.
        interval: 5s
        # The default, 10, would never eject one host of two.
        max_ejection_percent: 50
      load_assignment:
        cluster_name: service
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
