#!/usr/bin/env bash
# Starts each compose file, checks it with curl, and takes it down again.
set -euo pipefail
cd "$(dirname "$0")/.."

compose() {
  if docker compose version >/dev/null 2>&1; then
    docker compose --project-name seawall-check --file "$file" "$@"
  else
    docker-compose --project-name seawall-check --file "$file" "$@"
  fi
}

check() (
  file=$1
  trap 'compose down --timeout 1' EXIT
  compose up --detach
  if ! "$2"; then
    compose logs --tail 40
    exit 1
  fi
  echo "$file works."
)

check compose.yaml scripts/check-demo.sh
check compose.fleet.yaml scripts/check-fleet.sh
