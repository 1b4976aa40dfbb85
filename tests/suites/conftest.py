# SPDX-License-Identifier: Apache-2.0
"""Tests that need more than a device is sure to have: other programs, mkfs or the counting guest.

They need ./dev build. Each boots the guest on a script of this folder.
"""

import lzma
import os
import shlex
from pathlib import Path

import pytest

from tools import apt, cache, linux, paths
from tools.guest import qemu
from tools.guest.config import Guest
from tools.process import pipeline

# What the guest does not load by itself, in load order.
MODULES = ("exfat", "crc32_generic", "lz4_compress", "lz4hc_compress", "f2fs")


@pytest.fixture(params=["bpf", "passthrough", "none"])
def tier(request):
    return request.param


@pytest.fixture(scope="session")
def guest():
    """Runs shell commands, with the functions of volume.sh, and returns what they print."""

    def run(commands, *, timeout=1800, cpus=1, **options):
        output, errors = bytearray(), bytearray()
        script = f"set -e; . ./volume.sh; {commands}"
        machine = Guest(
            ["sh", "-c", script],
            timeout=timeout,
            # An emulator pays dearly to wake another CPU, and to translate code that has moved.
            cpus=cpus,
            boot_args=["norandmaps"],
            cwd=Path(__file__).parent,
            needs=[paths.cache_dir()],
            **options,
        )
        status = qemu.run(machine, stdout=output.extend, stderr=errors.extend)
        text = os.fsdecode(bytes(output))
        assert status == 0, text + errors.decode(errors="replace")
        return text

    return run


@pytest.fixture(scope="session")
def load_file_systems():
    """The commands that give the guest exFAT and f2fs."""
    apt.install(["dosfstools", "exfatprogs", "f2fs-tools"])
    if not Guest([]).has_debians_kernel:
        return "true"
    image = next(linux.packages().glob("linux-image-*.deb"))

    def produce(directory):
        untar = ["tar", "-x", "--no-same-owner", "--wildcards", "--transform=s,.*/,,"]
        untar += [f"*/{name}.ko.xz" for name in MODULES]
        pipeline(["dpkg-deb", "--fsys-tarfile", image], untar, cwd=directory)
        for module in directory.glob("*.ko.xz"):
            module.with_suffix("").write_bytes(lzma.decompress(module.read_bytes()))
            module.unlink()

    found = cache.step("linux-file-systems", "unpacking f2fs", produce, image.name, MODULES)
    files = (shlex.quote(f"{found}/{name}.ko") for name in MODULES)
    return "; ".join(f"/run/init/busybox insmod {file}" for file in files)
