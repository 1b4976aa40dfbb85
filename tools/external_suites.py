# SPDX-License-Identifier: Apache-2.0
"""File system test suites that Debian does not package, built from their crates into the cache."""

import shutil
from pathlib import Path

from tools import apt, cache
from tools.process import JOBS, run

# Debian 12's plain cargo and rustc are too old for the crates.
_PACKAGES = ("ca-certificates", "cargo-web", "gcc", "libacl1-dev", "libc6-dev", "rustc-web")


def fsx() -> Path:
    """The program. Its weights and limits come from a TOML file, given with -f."""
    return _program("fsx", "0.3.2", optimize=True)


def pjdfstest() -> Path:
    """The program. Its TOML file, given with -c, must name two users that exist."""
    return _program("pjdfstest", "0.2.2", optimize=False)


def _program(crate: str, version: str, *, optimize: bool) -> Path:
    def produce(prefix: Path) -> None:
        apt.install(_PACKAGES)
        build = prefix / "build"
        command = ["/usr/bin/cargo", "install", "--locked", f"--jobs={JOBS}", f"--root={prefix}"]
        command += [f"--target-dir={build}", f"--version={version}", crate]
        environment = {
            "RUSTC": "/usr/bin/rustc",
            "CARGO_PROFILE_RELEASE_OPT_LEVEL": str(int(optimize)),
        }
        run(command, env=environment, failure=f"cannot build {crate}: can cargo reach its index?")
        shutil.rmtree(build)

    return cache.step(crate, f"building {crate}", produce, version, optimize) / "bin" / crate
