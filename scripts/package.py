#!/usr/bin/env python3
"""Packs what `make build` wrote into dist/release/. docs/install.md describes each file.

The same inputs give the same bytes: no owner, time or directory order gets into a package.
"""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import platform
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "dist/release"

BUNDLE = "seawall"
BUNDLE_LIMIT = 1536 * 1024

# These keep their places in the archive, so that the examples and the docs hold there too.
SOURCES = ["*.md", "LICENSE", "compose*.yaml", "docs/**/*", "envoy-configs/**/*", "monitoring/**/*"]
PROGRAMS = ["dist/seawall", "scripts/fetch_envoy.py", "scripts/quickstart.py"]

Files = dict[str, bytes]


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def checksums(files: Files) -> bytes:
    return "".join(f"{sha256(data)}  {name}\n" for name, data in sorted(files.items())).encode()


def tar(files: Files, prefix: str = "") -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, data in sorted(files.items()):
            entry = tarfile.TarInfo(prefix + name)
            entry.size = len(data)
            entry.mode = 0o755 if name in PROGRAMS else 0o644
            # 2000-01-01. GNU tar warns of a time of zero.
            entry.mtime = 946_684_800
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def compress(data: bytes) -> bytes:
    return gzip.compress(data, mtime=0)


def licences() -> bytes:
    """The licence texts of the crates that go into the command and the modules."""
    shipped = ["-p", "seawall", "-p", "seawall-all-module", "--edges", "normal,no-proc-macro"]
    shipped += [
        "--target",
        "wasm32-wasip1",
        "--target",
        output_of("rustc", "--print", "host-tuple").strip(),
    ]
    lines = output_of("cargo", "tree", "--prefix", "none", *shipped).splitlines()
    names = {" ".join(line.split()[:2]) for line in lines}

    users: dict[str, list[str]] = {}
    for crate in json.loads(output_of("cargo", "metadata", "--format-version", "1"))["packages"]:
        name = f"{crate['name']} v{crate['version']}"
        if name in names and crate["source"]:
            paths = sorted(Path(crate["manifest_path"]).parent.glob("LICEN[CS]E*"))
            texts = [path.read_text() for path in paths if path.is_file()]
            for text in texts or [f"Licensed under {crate['license']}.\n"]:
                users.setdefault(text, []).append(name)
    parts = (f"=== {', '.join(crates)}\n\n{text}" for text, crates in users.items())
    return "\n".join(parts).encode()


def image(name: str, version: str, module: bytes, notices: Files) -> bytes:
    """An OCI archive. Istio and Envoy Gateway read plugin.wasm from its last, gzipped layer."""
    files = {"oci-layout": b'{"imageLayoutVersion":"1.0.0"}'}

    def blob(kind: str, data: bytes) -> dict[str, object]:
        files[f"blobs/sha256/{sha256(data)}"] = data
        media_type = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media_type, "digest": f"sha256:{sha256(data)}", "size": len(data)}

    layer = tar({"plugin.wasm": module, **notices})
    about = {"title": name, "version": version, "licenses": "Apache-2.0"}
    labels = {f"org.opencontainers.image.{key}": value for key, value in about.items()}
    config = {
        "architecture": "wasm",
        "os": "wasip1",
        "config": {"Labels": labels},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(layer)}"]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": blob("config.v1+json", json.dumps(config).encode()),
        "layers": [blob("layer.v1.tar+gzip", compress(layer))],
        "annotations": labels,
    }
    entry = blob("manifest.v1+json", json.dumps(manifest).encode())
    entry["annotations"] = {"org.opencontainers.image.ref.name": version}
    files["index.json"] = json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode()
    return tar(files)


def archive(version: str, modules: Files, notices: Files) -> bytes:
    paths = [path for pattern in SOURCES for path in ROOT.glob(pattern) if path.is_file()]
    paths += [ROOT / program for program in PROGRAMS]
    files = {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in paths}
    files |= {f"dist/{name}": data for name, data in modules.items()}
    files["dist/SHA256SUMS"] = checksums({**modules, "seawall": files["dist/seawall"]})
    return compress(tar(files | notices, prefix=f"seawall-{version}/"))


def main(names: list[str]) -> None:
    modules = {f"{name}.wasm": (ROOT / f"dist/{name}.wasm").read_bytes() for name in names}
    size = len(modules[f"{BUNDLE}.wasm"])
    if size >= BUNDLE_LIMIT:
        sys.exit(
            f"The bundle is {size:,} bytes, and must stay under {BUNDLE_LIMIT:,}. "
            "docs/development.md says how to find what takes the room."
        )
    version = output_of("dist/seawall", "--version").split()[-1]
    notices = {"LICENSE": (ROOT / "LICENSE").read_bytes(), "THIRD-PARTY-LICENSES": licences()}

    packages = dict(modules)
    for name in names:
        packages[f"{name}.oci.tar"] = image(name, version, modules[f"{name}.wasm"], notices)
    host = f"{platform.system().lower()}-{platform.machine()}"
    packages[f"seawall-{version}-{host}.tar.gz"] = archive(version, modules, notices)
    packages["SHA256SUMS"] = checksums(packages)

    shutil.rmtree(RELEASE, ignore_errors=True)
    RELEASE.mkdir()
    for name, data in sorted(packages.items()):
        (RELEASE / name).write_bytes(data)
        print(f"{len(data):>12,}  dist/release/{name}")


if __name__ == "__main__":
    if BUNDLE not in sys.argv[1:]:
        sys.exit(f"usage: package.py {BUNDLE} [MODULE...]")
    main(sys.argv[1:])
