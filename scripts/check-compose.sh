#!/usr/bin/env bash
# Starts compose.yaml, checks that Seawall answers for a broken shop, and takes it down again.
set -euo pipefail
cd "$(dirname "$0")/.."

compose() {
  if docker compose version >/dev/null 2>&1; then
    docker compose --project-name seawall-check "$@"
  else
    docker-compose --project-name seawall-check "$@"
  fi
}

# Repeats a request until its response, headers included, contains the text.
expect() {
  local text=$1 response
  shift
  for _ in $(seq 120); do
    response=$(curl --silent --include --max-time 5 --noproxy '*' "$@") || true
    [[ $response == *"$text"* ]] && return
    sleep 0.5
  done
  compose logs --tail 40
  printf 'curl %s never gave "%s". The last response:\n%s\n' "$*" "$text" "$response" >&2
  return 1
}

trap 'compose down --timeout 1' EXIT
compose up --detach

expect 'shop v1' 127.0.0.1:10000
expect 'shop v2' --header 'x-user-id: alice' 127.0.0.1:10000
expect 'rope' 127.0.0.1:10000/catalog
expect '200 OK' --request POST 127.0.0.1:10001/break
expect 'x-seawall-reason: stale' 127.0.0.1:10000/catalog
expect 'wasmcustom' '127.0.0.1:9901/stats?filter=wasmcustom'
echo 'The compose set-up works.'
