# SPDX-License-Identifier: Apache-2.0
"""./dev sdk: libextfuse, installed for file systems that are built elsewhere."""

from pathlib import Path

from tools import build, paths
from tools.process import run


def install(prefix: Path) -> Path:
    """Gives the folder for PKG_CONFIG_PATH."""
    build.build(["extfuse_mirror"])
    prefix = prefix.absolute()
    with build.output_lock():
        run(
            ["cmake", "--install", paths.cmake_dir(), "--prefix", prefix],
            failure=f"cannot install into {prefix}",
        )
    return prefix / "lib/pkgconfig"
