# SPDX-License-Identifier: Apache-2.0
"""Guests with kSFS loaded, on each kernel that the sandbox is tested on."""

from dataclasses import replace
from pathlib import Path

import pytest

from tools import apt, build, cross, ksfs_modules, paths
from tools.arch import ARM64, X86_64
from tools.guest import qemu
from tools.guest.config import Guest
from tools.guest.kernel_choice import KernelChoice
from tools.process import DevError, run

_HERE = Path(__file__).parent
_KERNELS = {
    "debian": {"flavour": "stock", "choice": KernelChoice("6.12")},
    "x86_64-kasan": {"flavour": "debug", "choice": KernelChoice("6.1")},
    "arm64-kasan": {"flavour": "debug", "choice": KernelChoice("6.12"), "arch": ARM64},
}


class Machine:
    def __init__(self, kernel, directory):
        self.directory = directory
        self._guest = Guest([], loader=False, cwd=directory, **_KERNELS[kernel])
        build.prepare_host()
        apt.install(["clang-19", "lld-19"])
        apt.install(["qemu-system-x86" if self._guest.arch is X86_64 else "qemu-system-arm"])
        if self._guest.built_kernel:
            self._guest.built_kernel.build()

    def compile(self, name):
        arch = self._guest.arch
        clang = ["clang-19", f"--target={arch.triplet}", "-fuse-ld=lld"]
        clang += [] if arch is X86_64 else [f"--sysroot={cross.sysroot()}"]
        flags = ["-std=gnu23", "-O1", "-Wall", "-Wextra", "-Werror"]
        run([*clang, *flags, _HERE / f"{name}.c", "-o", self.directory / name])
        return self.directory / name

    def run(self, script, drivers=None, *, cpus=1, timeout=900):
        """Runs it in an empty tmpfs, and returns the lines that it prints."""
        guest = replace(
            self._guest,
            command=["sh", "-ec", f"cd /mnt; {script}"],
            cpus=cpus,
            timeout=timeout,
            needs=[paths.cache_dir()],
        )
        output = bytearray()
        try:
            guest = replace(guest, modules=ksfs_modules.build(guest, drivers))
            status = qemu.run(guest, stdout=output.extend, stderr=output.extend)
        except DevError as error:
            output += error.output.encode()
            raise
        finally:
            text = output.decode(errors="replace")
            print(text)
        assert status == 0
        return text.splitlines()


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=[pytest.mark.full] if "kasan" in name else []) for name in _KERNELS
    ],
)
def machine(request, tmp_path_factory):
    return Machine(request.param, tmp_path_factory.mktemp(request.param))
