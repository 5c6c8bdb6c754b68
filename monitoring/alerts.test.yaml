# promtool test rules monitoring/alerts.test.yaml
#
# A check with no `exp_alerts` expects silence.

rule_files: [alerts.yaml]

tests:
  - name: an open breaker fires until it closes, and a shadow or removed rule does not
    interval: 1m
    input_series:
      - series: 'seawall_state{filter="circuit_breaker", rule="pay"}'
        values: 0x5 2x9 0x30
      - series: 'seawall_requests{filter="circuit_breaker", rule="pay", outcome="circuit_open"}'
        values: 0x5 60+60x9 600x30
      - series: 'seawall_state{filter="circuit_breaker", rule="trial"}'
        values: 2x45
      - series: 'seawall_shadow_requests{filter="circuit_breaker", rule="trial", outcome="circuit_open"}'
        values: 0+60x45
      - series: 'seawall_state{filter="circuit_breaker", rule="gone"}'
        values: 2x45
      - series: 'seawall_requests{filter="circuit_breaker", rule="gone", outcome="circuit_open"}'
        values: 600x45
    alert_rule_test:
      - { alertname: SeawallBreakerOpen, eval_time: 6m }
      - { alertname: SeawallBreakerOpen, eval_time: 16m }
      - alertname: SeawallBreakerOpen
        eval_time: 7m
        exp_alerts:
          - exp_labels: { rule: pay, severity: critical }
            exp_annotations:
              summary: Breaker pay is keeping calls from its upstream.

  - name: shedding fires only for critical requests, and not for a stray one
    interval: 1m
    input_series:
      - series: 'seawall_shed{rule="api", priority="critical"}'
        values: 0x5 60+60x9 600x30
      - series: 'seawall_shed{rule="api", priority="low"}'
        values: 0+6000x45
      - series: 'seawall_shed{rule="other", priority="critical"}'
        values: 0x5 1x40
    alert_rule_test:
      - { alertname: SeawallSheddingCritical, eval_time: 5m }
      - { alertname: SeawallSheddingCritical, eval_time: 22m }
      - alertname: SeawallSheddingCritical
        eval_time: 8m
        exp_alerts:
          - exp_labels: { rule: api, severity: critical }
            exp_annotations:
              summary: Rule api is shedding critical requests.

  - name: covering for an outage fires, and fresh, forced or shadow answers do not
    interval: 1m
    input_series:
      - series: 'seawall_answered{rule="catalog", cause="status"}'
        values: 0x5 60+60x9 600x30
      - series: 'seawall_requests{filter="degrade", rule="catalog", outcome="stale"}'
        values: 0x5 60+60x9 600x30
      - series: 'seawall_answered{rule="cached", cause="fresh"}'
        values: 0+600x45
      - series: 'seawall_answered{rule="cached", cause="forced"}'
        values: 0+600x45
      - series: 'seawall_requests{filter="degrade", rule="cached", outcome="stale"}'
        values: 0+1200x45
      - series: 'seawall_answered{rule="trial", cause="status"}'
        values: 0+600x45
    alert_rule_test:
      - { alertname: SeawallServingStale, eval_time: 9m }
      - { alertname: SeawallServingStale, eval_time: 22m }
      - alertname: SeawallServingStale
        eval_time: 12m
        exp_alerts:
          - exp_labels: { rule: catalog, severity: warning }
            exp_annotations:
              summary: Rule catalog is answering in place of its upstream.

  - name: a withdrawn lane fires at once, and stops when its rule is gone
    interval: 1m
    input_series:
      - series: 'seawall_withdrawn{filter="canary", rule="v2", lane="blue"}'
        values: 0x5 1x40
      - series: 'seawall_withdrawn{filter="canary", rule="v2", lane="green"}'
        values: 0x45
      - series: 'seawall_requests{filter="canary", rule="v2", outcome="withdrawn"}'
        values: 0x5 60+60x9 600x30
    alert_rule_test:
      - { alertname: SeawallCanaryWithdrawn, eval_time: 5m }
      - { alertname: SeawallCanaryWithdrawn, eval_time: 35m }
      - alertname: SeawallCanaryWithdrawn
        eval_time: 6m
        exp_alerts:
          - exp_labels: { rule: v2, lane: blue, severity: warning }
            exp_annotations:
              summary: The guard of rule v2 has withdrawn lane blue.

  - name: refusals for want of a store fire, and refused duplicates do not
    interval: 1m
    input_series:
      - series: 'seawall_requests{filter="idempotency", rule="pay", outcome="store_unavailable"}'
        values: 0x5 60+60x9 600x30
      - series: 'seawall_requests{filter="idempotency", rule="pay", outcome="in_progress"}'
        values: 0+60x45
    alert_rule_test:
      - { alertname: SeawallStoreUnavailable, eval_time: 5m }
      - { alertname: SeawallStoreUnavailable, eval_time: 22m }
      - alertname: SeawallStoreUnavailable
        eval_time: 8m
        exp_alerts:
          - exp_labels: { rule: pay, severity: critical }
            exp_annotations:
              summary: Rule pay is refusing requests because it cannot record their keys.

  - name: a table that stays full fires, unless it is degrade's
    interval: 1m
    input_series:
      - series: 'seawall_table_full{filter="rate_limit", rule="per-user", action="evicted"}'
        values: 0x5 60+60x9 600x30
      - series: 'seawall_table_full{filter="degrade", rule="catalog", action="evicted"}'
        values: 0+60x45
    alert_rule_test:
      - { alertname: SeawallTableFull, eval_time: 12m }
      - { alertname: SeawallTableFull, eval_time: 25m }
      - alertname: SeawallTableFull
        eval_time: 17m
        exp_alerts:
          - exp_labels: { filter: rate_limit, rule: per-user, severity: warning }
            exp_annotations:
              summary: Rule rate_limit.per-user has no room for new keys.

  - name: one host error fires
    interval: 1m
    input_series:
      - series: 'seawall_host_errors{instance="a"}'
        values: 0x5 1x40
      - series: 'seawall_host_errors{instance="b"}'
        values: 0x45
    alert_rule_test:
      - { alertname: SeawallHostErrors, eval_time: 5m }
      - { alertname: SeawallHostErrors, eval_time: 15m }
      - alertname: SeawallHostErrors
        eval_time: 6m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: Envoy at a is failing Seawall's calls, so requests may pass unchecked.

  - name: an invalid switch fires until it is cleared
    interval: 1m
    input_series:
      - series: 'seawall_switches_invalid{instance="a"}'
        values: 0x5 1x9 0x30
    alert_rule_test:
      - { alertname: SeawallSwitchIgnored, eval_time: 6m }
      - { alertname: SeawallSwitchIgnored, eval_time: 16m }
      - alertname: SeawallSwitchIgnored
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations:
              summary: A live switch is invalid and has no effect.

  - name: losing etcd fires, but not for a moment
    interval: 1m
    input_series:
      - series: 'seawall_switches_connected{instance="a"}'
        values: 1x5 0x9 1x30
      - series: 'seawall_switches_connected{instance="b"}'
        values: 1x9 0x2 1x30
    alert_rule_test:
      - { alertname: SeawallSwitchesUnreachable, eval_time: 10m }
      - { alertname: SeawallSwitchesUnreachable, eval_time: 16m }
      - alertname: SeawallSwitchesUnreachable
        eval_time: 12m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: Envoy at a cannot read live switches from etcd.

  - name: losing the rate limit service fires, but not for a moment
    interval: 1m
    input_series:
      - series: 'seawall_service_down{instance="a"}'
        values: 0x5 1x9 0x30
      - series: 'seawall_service_down{instance="b"}'
        values: 0x7 1 0x30
    alert_rule_test:
      - { alertname: SeawallRateLimitServiceDown, eval_time: 7m }
      - { alertname: SeawallRateLimitServiceDown, eval_time: 16m }
      - alertname: SeawallRateLimitServiceDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: a, severity: warning }
            exp_annotations:
              summary: Envoy at a is enforcing fleet limits alone.
