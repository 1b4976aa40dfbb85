# SPDX-License-Identifier: Apache-2.0
"""The architectures that programs are built for."""

from dataclasses import dataclass
from pathlib import Path

from tools import paths


@dataclass(frozen=True)
class Arch:
    # But for x86_64, also Debian's name.
    name: str
    triplet: str
    # As Meson and CMake call it.
    cpu_family: str

    @property
    def out_dir(self) -> Path:
        return paths.out_dir() if self is X86_64 else paths.out_dir() / self.name

    @property
    def system(self) -> "Arch":
        """What the kernel, the daemon and the shell are built for, when the tests are for this."""
        return ARM64 if self is ARMHF else self


X86_64 = Arch("x86_64", "x86_64-linux-gnu", "x86_64")
ARM64 = Arch("arm64", "aarch64-linux-gnu", "aarch64")
ARMHF = Arch("armhf", "arm-linux-gnueabihf", "arm")

BY_NAME = {arch.name: arch for arch in (X86_64, ARM64, ARMHF)}
