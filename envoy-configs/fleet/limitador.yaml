# Written by `seawall render`. Start Limitador with `--rate-limit-headers DRAFT_VERSION_03`.
- name: per-user
  namespace: shop
  max_value: 20
  seconds: 3600
  conditions: ["descriptors[0]['rule'] == 'per-user'"]
  variables: ["descriptors[0]['client']"]
