#!/usr/bin/env bash
# Follows docs/install.md, outside the checkout, with what `make dist` wrote. Needs curl and skopeo.
set -euo pipefail
cd "$(dirname "$0")/.."

checkout=$PWD
release=$checkout/dist/release
target=$(realpath "${CARGO_TARGET_DIR:-target}")
scratch=$(mktemp -d)
quickstart=

stop_quickstart() {
  [[ -z $quickstart ]] || { kill "$quickstart" && wait "$quickstart"; } || true
  quickstart=
}
trap 'stop_quickstart; rm -rf "$scratch"' EXIT

# In the current folder, with the given `seawall` command.
run_quickstart() {
  "$1" check envoy-configs/demo.yaml
  scripts/quickstart.py >/dev/null &
  quickstart=$!
  "$checkout/scripts/check-demo.sh"
  # Still running, so it was this one that answered.
  kill -0 "$quickstart"
  "$1" top --once http://127.0.0.1:9901
  stop_quickstart
}

echo '--- The checksums'
cd "$release"
sha256sum --check --quiet SHA256SUMS

echo '--- The images'
LAST_LAYER='import json, sys; last = json.load(sys.stdin)["layers"][-1]; print(last["mediaType"], last["digest"])'
for module in *.wasm; do
  image=oci-archive:${module%.wasm}.oci.tar
  # Copying checks every digest. The rest is what Istio and Envoy Gateway do with an image.
  skopeo --insecure-policy copy --quiet "$image" "dir:$scratch/image-$module"
  read -r type digest < <(python3 -c "$LAST_LAYER" <"$scratch/image-$module/manifest.json")
  test "$type" = application/vnd.oci.image.layer.v1.tar+gzip
  tar -xzOf "$scratch/image-$module/${digest#sha256:}" plugin.wasm | cmp - "$module"
done

echo '--- The archive'
cd "$scratch"
tar -xzf "$release"/seawall-*.tar.gz
cd seawall-*/
(cd dist && sha256sum --check --quiet SHA256SUMS)
run_quickstart dist/seawall

echo '--- cargo install, and a module from source (both at the last commit)'
cd "$scratch"
cargo install --locked --git "file://$checkout" seawall --root installed --target-dir "$target" --debug
git clone --quiet "file://$checkout" clone
cd clone
env -u CARGO_TARGET_DIR make PROFILE=quick dist/seawall.wasm
ENVOY=$("$checkout/scripts/fetch_envoy.py") run_quickstart "$scratch/installed/bin/seawall"

echo 'The packages work.'
