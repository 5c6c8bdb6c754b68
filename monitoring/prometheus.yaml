# Watches the Envoy of `make run`:
#
#   prometheus --config.file monitoring/prometheus.yaml

global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: envoy
    metrics_path: /stats/prometheus
    static_configs:
      - targets: ["127.0.0.1:9901"]
