#!/usr/bin/env python3
"""Runs envoy-configs/demo.yaml and the shop that it protects, until it is interrupted.

It works in a checkout and in an unpacked release, and needs only dist/seawall.wasm to be there.
"""

from __future__ import annotations

import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from fetch_envoy import find_envoy

ROOT = Path(__file__).resolve().parent.parent

# Each file's ports, with its admin port first.
ENVOYS = {"demo-service.yaml": [9902, 10001, 10002], "demo.yaml": [9901, 10000]}

THINGS_TO_TRY = r"""
Envoy is running envoy-configs/demo.yaml. Ctrl-C stops it. In another terminal, try:

  # The shop, through Seawall
  curl -i localhost:10000/catalog

  # Rate limit: 20 pass, then 429
  curl -s -o /dev/null -w '%{http_code} ' -H 'x-user-id: mallory' 'localhost:10000/?[1-30]'

  # Load shedding: 30 slow reports at once, with room for four
  seq 30 | xargs -P 30 -I N curl -s -o /dev/null -w '%{http_code} ' -H 'x-user-id: N' \
    localhost:10000/report

  # Canary: alice gets v2, bob gets v1
  curl -H 'x-user-id: alice' localhost:10000
  curl -H 'x-user-id: bob' localhost:10000

  # Break the shop: the catalog is served stale, and five failures open the breaker
  curl -X POST localhost:10001/break
  curl -i localhost:10000/catalog
  curl -w '\n' 'localhost:10000/orders?[1-7]'

  # Heal it: the breaker lets a probe through after 3 seconds, and closes
  curl -X POST localhost:10001/heal
  sleep 4 && curl localhost:10000/orders

  # Metrics
  curl -s 'localhost:9901/stats?filter=wasmcustom&usedonly'
"""


def is_taken(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_ready(admin_port: int) -> bool:
    admin = HTTPConnection("127.0.0.1", admin_port, timeout=5)
    try:
        admin.request("GET", "/stats?filter=listener_manager.workers_started")
        return admin.getresponse().read().endswith(b": 1\n")
    except (OSError, HTTPException):
        return False
    finally:
        admin.close()


def start(envoy: Path, name: str, cleanup: ExitStack) -> subprocess.Popen[bytes]:
    # The files listen on every address, as a container must. A trial stays on this machine.
    config = (ROOT / "envoy-configs" / name).read_text().replace("0.0.0.0", "127.0.0.1")
    command = [str(envoy), "--config-yaml", config, "--concurrency", "4", "--disable-hot-restart"]
    command += ["--log-level", "error", "--component-log-level", "wasm:info"]
    process = cleanup.enter_context(subprocess.Popen(command, cwd=ROOT))
    cleanup.callback(process.kill)
    return process


def watch(processes: list[subprocess.Popen[bytes]]) -> None:
    time.sleep(0.1)
    if any(process.poll() is not None for process in processes):
        sys.exit("Envoy stopped. Its log is above.")


def main() -> None:
    if not (ROOT / "dist/seawall.wasm").exists():
        sys.exit("dist/seawall.wasm is missing. Build it with `make dist/seawall.wasm`.")
    # Envoy would share a port with another Envoy, without a word.
    if taken := [port for ports in ENVOYS.values() for port in ports if is_taken(port)]:
        sys.exit(f"Port {taken[0]} is in use. Stop whatever listens there.")
    envoy = find_envoy()

    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as cleanup:
        processes = [start(envoy, name, cleanup) for name in ENVOYS]
        while not all(is_ready(ports[0]) for ports in ENVOYS.values()):
            watch(processes)
        print(THINGS_TO_TRY, flush=True)
        while True:
            watch(processes)


if __name__ == "__main__":
    main()
