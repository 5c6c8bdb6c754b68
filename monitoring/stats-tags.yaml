# Turns the parts of Seawall's metric names into Prometheus labels. Add it to Envoy's bootstrap.
#
#   wasmcustom.seawall.rate_limit.per-user.requests.outcome.allowed
#   seawall_requests{filter="rate_limit", rule="per-user", outcome="allowed"}
#
# Each pattern counts parts from the start, so a rule or a lane may have any name, even `outcome`.

stats_config:
  stats_tags:
    - { tag_name: filter, regex: '^wasmcustom\.seawall\.(([^.]+)\.)[^.]+\.[^.]' }
    - { tag_name: rule, regex: '^wasmcustom\.seawall\.[^.]+\.(([^.]+)\.)[^.]' }
    - { tag_name: action, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.action\.([^.]+))' }
    - { tag_name: cause, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.cause\.([^.]+))' }
    - { tag_name: field, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.field\.([^.]+))' }
    - { tag_name: lane, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.lane\.([^.]+))' }
    - { tag_name: outcome, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.outcome\.([^.]+))' }
    - { tag_name: priority, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.priority\.([^.]+))' }
    - { tag_name: reason, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.reason\.([^.]+))' }
    - { tag_name: result, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.result\.([^.]+))' }
    - { tag_name: state, regex: '^wasmcustom\.seawall(?:\.[^.]+){3}(?:\.[^.]+\.[^.]+)*(\.state\.([^.]+))' }
