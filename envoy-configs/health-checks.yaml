# Asks the hosts on ports 8080 and 8081 whether they are well, and sends requests only to those that
# are. Plain Envoy: no Seawall module.
#
#   envoy -c envoy-configs/health-checks.yaml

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
      health_checks:
        - http_health_check: { path: /healthz }
          timeout: 2s
          interval: 1s
          # Until its first request, a cluster is otherwise checked only once a minute.
          no_traffic_interval: 1s
          # These count timeouts and resets. A status other than 200 takes a host out at once.
          unhealthy_threshold: 2
          healthy_threshold: 2
      load_assignment:
        cluster_name: service
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8081 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
