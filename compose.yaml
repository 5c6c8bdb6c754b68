# The demo set-up in Docker. Build the module first: `make dist/seawall.wasm && docker compose up`.
#
#   curl -i localhost:10000/catalog          through Seawall
#   curl -X POST localhost:10001/break       break the shop; /heal mends it
#   curl localhost:9901/stats?filter=seawall

services:
  envoy:
    image: ${ENVOY_IMAGE:-envoyproxy/envoy:v1.40.2}
    working_dir: /seawall
    command:
      - envoy
      - --config-path
      - envoy-configs/demo.yaml
      - --config-yaml
      - "admin: { address: { socket_address: { address: 0.0.0.0, port_value: 9901 } } }"
      - --disable-hot-restart
    volumes:
      - ./envoy-configs:/seawall/envoy-configs:ro
      # The long form reports a module that has not been built, where the short one makes a folder.
      - type: bind
        source: ./dist/seawall.wasm
        target: /seawall/dist/seawall.wasm
        read_only: true
    ports:
      - 127.0.0.1:10000:10000
      - 127.0.0.1:10001:10001
      - 127.0.0.1:9901:9901

  shop:
    image: ${ENVOY_IMAGE:-envoyproxy/envoy:v1.40.2}
    # Envoy is the shop's sidecar: they share one network stack, as in a pod.
    network_mode: service:envoy
    command: [envoy, --config-path, /demo-service.yaml, --log-level, error, --disable-hot-restart]
    volumes:
      - ./envoy-configs/demo-service.yaml:/demo-service.yaml:ro
