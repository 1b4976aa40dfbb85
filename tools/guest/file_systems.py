# SPDX-License-Identifier: Apache-2.0
"""exFAT and f2fs, which Debian's kernel has as modules that the guest does not load by itself."""

import lzma
import shlex
from pathlib import Path

from tools import cache, linux
from tools.guest.config import Guest
from tools.process import pipeline

# In load order.
_MODULES = ("exfat", "crc32_generic", "lz4_compress", "lz4hc_compress", "f2fs")


def load_command() -> str:
    """For the guest's shell."""
    if not Guest([]).has_debians_kernel:
        return "true"
    image = next(linux.packages().glob("linux-image-*.deb"))

    def produce(directory: Path) -> None:
        untar = ["tar", "-x", "--no-same-owner", "--wildcards", "--transform=s,.*/,,"]
        untar += [f"*/{name}.ko.xz" for name in _MODULES]
        pipeline(["dpkg-deb", "--fsys-tarfile", image], untar, cwd=directory)
        for module in directory.glob("*.ko.xz"):
            module.with_suffix("").write_bytes(lzma.decompress(module.read_bytes()))
            module.unlink()

    found = cache.step("linux-file-systems", "unpacking f2fs", produce, image.name, _MODULES)
    files = (shlex.quote(f"{found}/{name}.ko") for name in _MODULES)
    return "; ".join(f"/run/init/busybox insmod {file}" for file in files)
