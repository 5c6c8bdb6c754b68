# shellcheck shell=bash

# Repeats a curl request until its response, headers included, contains the text.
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
