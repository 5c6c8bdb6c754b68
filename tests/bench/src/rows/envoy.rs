//! Envoy's own nearest equivalents, set so that they do their work and refuse nothing.

use seawall_harness::Config;

use crate::row::Row;

const LUA_CANARY: &str = r#"
name: lua
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
  default_source_code:
    inline_string: |
      function envoy_on_request(handle)
        local headers = handle:headers()
        local user = headers:get("x-user-id")
        local lane = "stable"
        if user then
          local key, hash = "release:" .. user, 5381
          for i = 1, #key do hash = (hash * 33 + key:byte(i)) % 4294967296 end
          if hash % 100 < 10 then lane = "canary" end
        end
        headers:replace("x-lane", lane)
      end"#;

const LOCAL_RATELIMIT: &str = r#"
name: local_ratelimit
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
  stat_prefix: per_user
  filter_enabled: { default_value: { numerator: 100 } }
  filter_enforced: { default_value: { numerator: 100 } }
  token_bucket: &bucket { max_tokens: 1000000, tokens_per_fill: 1000000, fill_interval: 1s }
  always_consume_default_token_bucket: false
  max_dynamic_descriptors: 100000
  rate_limits:
    - actions: [{ request_headers: { header_name: x-user-id, descriptor_key: user } }]
  descriptors:
    - { entries: [{ key: user }], token_bucket: *bucket }"#;

const ADMISSION_CONTROL: &str = r#"
name: admission_control
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.admission_control.v3.AdmissionControl
  success_criteria: {}"#;

const ADAPTIVE_CONCURRENCY: &str = r#"
name: adaptive_concurrency
typed_config:
  "@type": type.googleapis.com/envoy.extensions.filters.http.adaptive_concurrency.v3.AdaptiveConcurrency
  gradient_controller_config:
    concurrency_limit_params: { concurrency_update_interval: 0.1s }
    min_rtt_calc_params: { interval: 60s, min_concurrency: 100 }"#;

pub fn rows() -> Vec<Row> {
    let row = |name, filters: &'static [&str]| {
        Row::new(name, move || filters.iter().fold(Config::plain(), |c, f| c.filter_before(f)))
    };
    vec![
        row("Envoy: Lua canary", &[LUA_CANARY]),
        row("Envoy: local_ratelimit (rate-limit)", &[LOCAL_RATELIMIT]),
        row("Envoy: admission_control (circuit-breaker)", &[ADMISSION_CONTROL]),
        row("Envoy: adaptive_concurrency (load-shed)", &[ADAPTIVE_CONCURRENCY]),
        row("Envoy: those four (bundle)", &[LUA_CANARY, LOCAL_RATELIMIT, ADMISSION_CONTROL, ADAPTIVE_CONCURRENCY]),
    ]
}
