#!/usr/bin/env bash
# Checks the demo set-up that is running, or starting, on its usual ports.
set -euo pipefail
# shellcheck source=scripts/expect.sh
source "$(dirname "$0")/expect.sh"

expect 'shop v1' 127.0.0.1:10000
expect 'shop v2' --header 'x-user-id: alice' 127.0.0.1:10000
expect 'rope' 127.0.0.1:10000/catalog
expect '200 OK' --request POST 127.0.0.1:10001/break
expect 'x-seawall-reason: stale' 127.0.0.1:10000/catalog
expect 'x-seawall-reason: circuit_open' 127.0.0.1:10000/orders
expect 'x-seawall-reason: rate_limited' --header 'x-user-id: mallory' '127.0.0.1:10000/?[1-30]'
expect 'wasmcustom' '127.0.0.1:9901/stats?filter=wasmcustom'
