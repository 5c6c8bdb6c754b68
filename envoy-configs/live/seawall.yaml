# The filter that ../live.yaml loads, and loads again whenever a new file is moved here.

resources:
  - "@type": type.googleapis.com/envoy.config.core.v3.TypedExtensionConfig
    name: seawall
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.filters.http.wasm.v3.Wasm
      config:
        # State belongs to this name, the vm_id and each rule's name. Change one and it starts afresh.
        name: seawall
        # What a worker does if the module crashes: see docs/operations.md.
        failure_policy: FAIL_CLOSED
        vm_config:
          vm_id: seawall
          runtime: envoy.wasm.runtime.v8
          code: { local: { filename: dist/seawall.wasm } }
        configuration:
          "@type": type.googleapis.com/google.protobuf.Struct
          value:
            canary:
              rules:
                - { name: shop-v2, lane: canary, percent: 0, key: header.x-user-id }
            rate_limit:
              rules:
                - { name: exports, match: { path: /export }, key: header.x-user-id, limit: 5, per: 24h }
            degrade:
              rules:
                - { name: catalog, match: { path: { prefix: /catalog } }, audience: everyone, max_stale: 1h }
            circuit_breaker:
              rules:
                - { name: payments, match: { path: /pay }, consecutive_failures: 5, open_for: 30s }
            load_shed:
              rules:
                - { name: reports, match: { path: { prefix: /report } }, concurrency: 2, max_queue_age: 500ms }
