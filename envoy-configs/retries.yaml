# Retries failed calls to a service on port 8080, with backoff. Plain Envoy: no Seawall module.
# deadline.yaml is the service's side, which keeps all callers' retries within a budget.
#
#   envoy -c envoy-configs/retries.yaml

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
                      # Marks each retry, so that the service's retry budget can tell it from a first attempt.
                      include_request_attempt_count: true
                      routes:
                        # Reads are safe to repeat.
                        - match:
                            prefix: /
                            headers: [{ name: ":method", string_match: { safe_regex: { regex: GET|HEAD } } }]
                          route:
                            cluster: service
                            # For all attempts and the waits between them. A deadline rule replaces it.
                            timeout: 10s
                            retry_policy:
                              retry_on: gateway-error,reset,connect-failure,refused-stream
                              num_retries: 3
                              per_try_timeout: 3s
                              # Each wait is random, up to a limit that grows from 25 ms to 250 ms.
                              retry_back_off: { base_interval: 0.025s, max_interval: 0.25s }
                              # Prefer a host that has not just failed this request.
                              retry_host_predicate:
                                - name: envoy.retry_host_predicates.previous_hosts
                                  typed_config:
                                    "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
                              host_selection_retry_max_attempts: 3

                        # Anything else is repeated only if the service cannot have begun it.
                        - match: { prefix: / }
                          route:
                            cluster: service
                            retry_policy:
                              retry_on: connect-failure,refused-stream
                              num_retries: 3

  clusters:
    - name: service
      circuit_breakers:
        thresholds:
          # Bounds the retries in flight from this Envoy. Without it the bound is a fixed 3.
          - retry_budget: { budget_percent: { value: 20 }, min_retry_concurrency: 10 }
      load_assignment:
        cluster_name: service
        endpoints:
          - lb_endpoints:
              - endpoint: { address: { socket_address: { address: 127.0.0.1, port_value: 8080 } } }

admin:
  address: { socket_address: { address: 127.0.0.1, port_value: 9901 } }
