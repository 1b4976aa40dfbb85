# SPDX-License-Identifier: Apache-2.0
"""Tests that need more than a device is sure to have: other programs, mkfs or the counting guest.

They need ./dev build. Each boots the guest on a script of this folder.
"""

import os
from pathlib import Path

import pytest

from tools import apt, paths
from tools.guest import file_systems, qemu
from tools.guest.config import Guest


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
    return file_systems.load_command()
