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

trap 'compose down --timeout 1' EXIT
compose up --detach
if ! scripts/check-demo.sh; then
  compose logs --tail 40
  exit 1
fi
echo 'The compose set-up works.'
