#!/usr/bin/env bash
# Checks that the proxies of compose.fleet.yaml, running or starting, share a limit, a key and a switch.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/expect.sh
source scripts/expect.sh

# Each new user costs a call, so one that is granted shows that the proxy has reached the service.
for proxy in 1 2 3; do
  expect 'switches_connected: 1' "127.0.0.1:991$proxy/stats?filter=switches_connected"
  for try in $(seq 120); do
    expect 'shop v1' --header "x-user-id: probe-$proxy-$try" "127.0.0.1:1001$proxy"
    curl --silent --noproxy '*' "127.0.0.1:991$proxy/stats?filter=result.granted" | grep -q ': [1-9]' && break
    sleep 0.5
  done
done

served=$(curl --silent --noproxy '*' --header 'x-user-id: ada' '127.0.0.1:1001[1-3]/?[1-30]' | grep -o 'shop v1' | wc -l)
# Each proxy alone would pass 20. The hour may turn during the run, which gives the fleet 20 more.
((served >= 20 && served <= 40)) || {
  echo "The fleet served $served requests, with a limit of 20." >&2
  exit 1
}

pay=(--request POST --header 'x-user-id: bob' --header 'idempotency-key: 1')
expect 'shop v1' "${pay[@]}" 127.0.0.1:10011/pay
curl --silent --include --noproxy '*' "${pay[@]}" 127.0.0.1:10012/pay | grep -Eq 'x-seawall-reason: (replayed|in_progress)'

"${CARGO_TARGET_DIR:-target}/debug/seawall" switch --etcd http://127.0.0.1:12379 --config envoy-configs/fleet/envoy.yaml \
  set circuit_breaker.shop.force open
for proxy in 1 2 3; do
  expect 'x-seawall-reason: circuit_open' --header "x-user-id: carol-$proxy" "127.0.0.1:1001$proxy"
done
