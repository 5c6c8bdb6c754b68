# Prometheus alert rules. They need the labels from stats-tags.yaml.
# docs/operations.md says what to do about each.

groups:
  - name: seawall
    rules:
      # The gauge alone would also fire for a shadow rule, or one that was removed while open.
      - alert: SeawallBreakerOpen
        expr: |
          max by (job, rule) (seawall_state{filter="circuit_breaker"}) > 0
          and
          sum by (job, rule) (rate(seawall_requests{filter="circuit_breaker", outcome=~"circuit_open|failed_over"}[5m])) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Breaker {{ $labels.rule }} is keeping calls from its upstream.

      - alert: SeawallSheddingCritical
        expr: sum by (job, rule) (rate(seawall_shed{priority="critical"}[5m])) > 0.1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Rule {{ $labels.rule }} is shedding critical requests.

      # Copies and fallbacks that stand in for a failure, not those that a rule or an operator asked for.
      - alert: SeawallServingStale
        expr: |
          sum by (job, rule) (rate(seawall_answered{cause!~"fresh|revalidating|forced"}[5m])) > 0.1
          and
          sum by (job, rule) (rate(seawall_requests{filter="degrade", outcome=~"stale|fallback"}[5m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.rule }} is answering in place of its upstream.

      # The gauge alone would go on firing once the rule had been removed.
      - alert: SeawallCanaryWithdrawn
        expr: |
          max by (job, rule, lane) (seawall_withdrawn{filter="canary"}) > 0
          and on (job, rule)
          sum by (job, rule) (rate(seawall_requests{filter="canary", outcome="withdrawn"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: The guard of rule {{ $labels.rule }} has withdrawn lane {{ $labels.lane }}.

      - alert: SeawallStoreUnavailable
        expr: sum by (job, rule) (rate(seawall_requests{filter="idempotency", outcome="store_unavailable"}[5m])) > 0.1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Rule {{ $labels.rule }} is refusing requests because it cannot record their keys.

      # Degrade's tables are a cache, and evict in normal use.
      - alert: SeawallTableFull
        expr: sum by (job, filter, rule) (rate(seawall_table_full{filter!="degrade"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Rule {{ $labels.filter }}.{{ $labels.rule }} has no room for new keys.

      - alert: SeawallHostErrors
        expr: rate(seawall_host_errors[5m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Envoy at {{ $labels.instance }} is failing Seawall's calls, so requests may pass unchecked.

      - alert: SeawallSwitchIgnored
        expr: max by (job) (seawall_switches_invalid) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: A live switch is invalid and has no effect.

      - alert: SeawallSwitchesUnreachable
        expr: seawall_switches_connected == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Envoy at {{ $labels.instance }} cannot read live switches from etcd.

      - alert: SeawallRateLimitServiceDown
        expr: seawall_service_down > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Envoy at {{ $labels.instance }} is enforcing fleet limits alone.
