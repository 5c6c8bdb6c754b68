# Fails or delays chosen requests to a service on port 8080, to rehearse an outage. Any caller can
# ask for a fault, so keep this out of production. Plain Envoy: no Seawall module.
#
#   envoy -c envoy-configs/fault-injection.yaml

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
                  # Put Seawall's filters ahead of these, so that they take a fault for the service's own.
                  - name: fault.abort
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
                      headers: [{ name: x-fault, string_match: { exact: abort } }]
                      abort: { http_status: 503, percentage: { numerator: 100 } }
                  - name: fault.delay
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.fault.v3.HTTPFault
                      headers: [{ name: x-fault, string_match: { exact: delay } }]
                      delay: { fixed_delay: 0.5s, percentage: { numerator: 100 } }
                      # Each delayed request holds memory, so the rest go through undelayed.
                      max_active_faults: 100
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
