# SPDX-License-Identifier: Apache-2.0
"""A guest with kSFS, its drivers, and the tools and other drivers to compare them with."""

import os
from dataclasses import replace

from tools import apt, ksfs_modules, paths
from tools.guest import file_systems, qemu
from tools.guest.config import Guest
from tools.process import DevError, quote


def python(module: str, *arguments: object) -> str:
    """The command that runs a module of this folder."""
    return quote(["python3", "-BS", "-m", f"ksfs.tests.{module}", *map(str, arguments)])


def run(script: str, *, cpus: int = 1, **options) -> str:
    """Runs shell commands in the checkout, and returns what they print."""
    apt.install(["exfatprogs", "ntfs-3g"])
    guest = Guest(
        ["sh", "-ec", f"{file_systems.load_command()}; export LC_ALL=C.UTF-8; {script}"],
        cpus=cpus,
        # An emulator pays dearly to translate code that has moved.
        boot_args=["norandmaps"],
        cwd=paths.ROOT,
        needs=[paths.cache_dir()],
        **options,
    )
    output, errors = bytearray(), bytearray()
    guest = replace(guest, modules=ksfs_modules.build(guest))
    status = qemu.run(guest, stdout=output.extend, stderr=errors.extend)
    text = os.fsdecode(bytes(output))
    if status != 0:
        raise DevError(f"the guest's status is {status}:\n{text}{errors.decode(errors='replace')}")
    return text
