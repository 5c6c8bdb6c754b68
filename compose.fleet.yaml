# A whole fleet: three proxies in front of the demo shop, which share a rate limit through Limitador
# and Redis, and idempotency keys and live switches through a three-member etcd.
#
#   make dist/seawall.wasm && docker compose -f compose.fleet.yaml up
#
#   curl -H 'x-user-id: ada' 'localhost:1001[1-3]/?[1-10]'                        20 pass, whichever proxy is asked
#   curl -iX POST -H 'x-user-id: bob' -H 'idempotency-key: 1' 'localhost:1001[1-3]/pay'   one runs; two are replayed
#   seawall switch --etcd http://localhost:12379 --prefix /seawall/shop set circuit_breaker.shop.force open --for 1m
#   seawall top localhost:9911 localhost:9912 localhost:9913

x-proxy: &proxy
  image: ${ENVOY_IMAGE:-envoyproxy/envoy:v1.40.2}
  working_dir: /seawall
  command: [envoy, --config-path, envoy-configs/fleet/envoy.yaml, --concurrency, "2", --disable-hot-restart]
  volumes:
    - ./envoy-configs:/seawall/envoy-configs:ro
    - { type: bind, source: ./dist/seawall.wasm, target: /seawall/dist/seawall.wasm, read_only: true }
  depends_on: [shop, limitador, etcd-1, etcd-2, etcd-3]

x-etcd: &etcd
  image: ${ETCD_IMAGE:-quay.io/coreos/etcd:v3.5.21}
  command: [etcd, --data-dir, /tmp/etcd, --auto-compaction-retention, 5m]

x-etcd-cluster: &etcd-cluster
  ETCD_INITIAL_CLUSTER: etcd-1=http://etcd-1:2380,etcd-2=http://etcd-2:2380,etcd-3=http://etcd-3:2380
  ETCD_LISTEN_PEER_URLS: http://0.0.0.0:2380
  ETCD_LISTEN_CLIENT_URLS: http://0.0.0.0:2379

services:
  proxy-1: { <<: *proxy, ports: ["127.0.0.1:10011:10000", "127.0.0.1:9911:9901"] }
  proxy-2: { <<: *proxy, ports: ["127.0.0.1:10012:10000", "127.0.0.1:9912:9901"] }
  proxy-3: { <<: *proxy, ports: ["127.0.0.1:10013:10000", "127.0.0.1:9913:9901"] }

  shop:
    image: ${ENVOY_IMAGE:-envoyproxy/envoy:v1.40.2}
    command: [envoy, --config-path, /demo-service.yaml, --log-level, error, --disable-hot-restart]
    volumes: ["./envoy-configs/demo-service.yaml:/demo-service.yaml:ro"]

  limitador:
    image: ${LIMITADOR_IMAGE:-quay.io/kuadrant/limitador:v2.0.0}
    command: [limitador-server, --rate-limit-headers, DRAFT_VERSION_03, /limits.yaml, redis, "redis://redis:6379"]
    volumes: ["./envoy-configs/fleet/limitador.yaml:/limits.yaml:ro"]
    depends_on: [redis]
    # It exits if Redis is not listening yet.
    restart: on-failure

  redis:
    image: ${REDIS_IMAGE:-redis:7}
    command: [redis-server, --save, "", --protected-mode, "no"]

  etcd-1:
    <<: *etcd
    environment:
      <<: *etcd-cluster
      ETCD_NAME: etcd-1
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://etcd-1:2380
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd-1:2379
    ports: ["127.0.0.1:12379:2379"]

  etcd-2:
    <<: *etcd
    environment:
      <<: *etcd-cluster
      ETCD_NAME: etcd-2
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://etcd-2:2380
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd-2:2379

  etcd-3:
    <<: *etcd
    environment:
      <<: *etcd-cluster
      ETCD_NAME: etcd-3
      ETCD_INITIAL_ADVERTISE_PEER_URLS: http://etcd-3:2380
      ETCD_ADVERTISE_CLIENT_URLS: http://etcd-3:2379
