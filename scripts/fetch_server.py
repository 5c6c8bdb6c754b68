#!/usr/bin/env python3
"""Prints the path of a server that the tests need, unpacking it into .cache/ if it is not on PATH.

It comes from the system's package archive, without root, or else from conda-forge.
"""

from __future__ import annotations

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(__file__).resolve().parent.parent / ".cache"

# For each program: its Debian packages, with the libraries that a small system lacks, and its
# conda-forge package, if there is one.
PACKAGES: dict[str, tuple[list[str], str | None]] = {
    "etcd": (["etcd-server"], "etcd"),
    "nginx": (["nginx", "nginx-light", "libpcre2-8-0"], "nginx"),
    "prometheus": (["prometheus"], "prometheus"),
    # From Debian 13 on, it has a package of its own.
    "promtool": (["?or(?exact-name(prometheus),?exact-name(promtool))"], None),
    "redis-server": (
        ["redis-server", "redis-tools", "libatomic1", "libjemalloc2", "liblzf1"],
        "redis-server",
    ),
}


def succeeds(command: list[str], folder: Path) -> bool:
    return subprocess.run(command, cwd=folder, stdout=sys.stderr, check=False).returncode == 0


def unpack_from_apt(packages: list[str], root: Path) -> bool:
    if not shutil.which("apt-get"):
        return False
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        folder = Path(name)
        (folder / "lists/partial").mkdir(parents=True)
        # Package lists of its own, since the system's may be missing and only root can renew them.
        apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={folder}/lists"]
        apt += ["-o", f"Dir::Cache={folder}", "-o", "APT::Sandbox::User=root"]
        return (
            succeeds([*apt, "update"], folder)
            and succeeds([*apt, "download", *packages], folder)
            and all(
                succeeds(["dpkg", "-x", str(deb), str(root)], folder)
                for deb in folder.glob("*.deb")
            )
        )


def unpack_from_conda(package: str, root: Path) -> bool:
    tool = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    channel = ["--override-channels", "-c", "conda-forge"]
    return tool is not None and succeeds(
        [tool, "create", "-qy", "-p", str(root / "usr"), *channel, package], CACHE
    )


def install(program: str, launcher: Path) -> None:
    print(f"Downloading {program}", file=sys.stderr)
    debian, conda = PACKAGES[program]
    root = CACHE / f"{program}.root"
    shutil.rmtree(root, ignore_errors=True)
    if not (unpack_from_apt(debian, root) or (conda and unpack_from_conda(conda, root))):
        sys.exit(f"Could not get {program} with apt-get or conda. Install it and put it on PATH.")
    binary = next(root.glob(f"usr/*bin/{program}"))
    libraries = ":".join(str(folder) for folder in root.glob("usr/lib/*-linux-gnu"))
    environment = f"LD_LIBRARY_PATH={shlex.quote(libraries)}"
    launcher.write_text(f'#!/bin/sh\n{environment} exec {shlex.quote(str(binary))} "$@"\n')
    launcher.chmod(0o755)


def find(program: str) -> Path:
    if found := shutil.which(program):
        return Path(found)
    CACHE.mkdir(exist_ok=True)
    launcher = CACHE / program
    with (CACHE / f"{program}.lock").open("w") as lock:
        # Tests ask in parallel.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.access(launcher, os.X_OK):
            install(program, launcher)
    return launcher


if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in PACKAGES:
        sys.exit(f"usage: fetch_server.py {'|'.join(PACKAGES)}")
    print(find(sys.argv[1]))
