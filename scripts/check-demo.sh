#!/usr/bin/env bash
# Checks the demo set-up that is running, or starting, on its usual ports.
set -euo pipefail

# Repeats a request until its response, headers included, contains the text.
expect() {
  local text=$1 response
  shift
  for _ in $(seq 240); do
    response=$(curl --silent --include --max-time 5 --noproxy '*' "$@") || true
    [[ $response == *"$text"* ]] && return
    sleep 0.5
  done
  printf 'curl %s never gave "%s". The last response:\n%s\n' "$*" "$text" "$response" >&2
  return 1
}

expect 'shop v1' 127.0.0.1:10000
expect 'shop v2' --header 'x-user-id: alice' 127.0.0.1:10000
expect 'rope' 127.0.0.1:10000/catalog
expect '200 OK' --request POST 127.0.0.1:10001/break
expect 'x-seawall-reason: stale' 127.0.0.1:10000/catalog
expect 'x-seawall-reason: circuit_open' 127.0.0.1:10000/orders
expect 'x-seawall-reason: rate_limited' --header 'x-user-id: mallory' '127.0.0.1:10000/?[1-30]'
expect 'wasmcustom' '127.0.0.1:9901/stats?filter=wasmcustom'
