# Written by `seawall render`, for envoyproxy/ratelimit.
domain: shop
descriptors:
  - key: rule
    value: per-user
    descriptors:
      - key: client
        rate_limit: { unit: hour, requests_per_unit: 1000 }
