# SPDX-License-Identifier: Apache-2.0
"""--linux and --kernel-image. They travel in the environment, to the guests that tests start."""

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

from tools import linux
from tools.arch import ARM64, X86_64, Arch
from tools.process import DevError

_VERSION_VARIABLE = "SDCARDFS_EXT_LINUX"
_IMAGE_VARIABLE = "SDCARDFS_EXT_KERNEL_IMAGE"

# What a kernel that QEMU can boot has at an offset.
_SIGNATURES = (
    (0x202, b"HdrS", X86_64),  # bzImage
    (0x10, b"\x02\x00\x3e\x00", X86_64),  # vmlinux: ET_EXEC and EM_X86_64
    (0x38, b"ARM\x64", ARM64),  # Image
)


@dataclass(frozen=True)
class KernelChoice:
    version: str = linux.DEFAULT_VERSION
    # The user's own kernel, which is booted as it is.
    image: Path | None = None

    @property
    def is_default(self) -> bool:
        return self == KernelChoice()

    @property
    def arch(self) -> Arch:
        if not self.image:
            return X86_64
        with self.image.open("rb") as file:
            header = file.read(0x210)
        for offset, signature, arch in _SIGNATURES:
            if header.startswith(signature, offset):
                return arch
        raise DevError(
            f"{self.image} is not a kernel that the guest can boot: give a bzImage or vmlinux "
            "for x86-64, or an uncompressed Image for arm64"
        )

    def require_x86_64(self, command: str) -> None:
        if self.arch is not X86_64:
            raise DevError(f"{command} needs Python, which only the x86-64 guest has")


def current() -> KernelChoice:
    image = os.environ.get(_IMAGE_VARIABLE)
    version = os.environ.get(_VERSION_VARIABLE) or linux.DEFAULT_VERSION
    if version not in linux.VERSIONS:
        raise DevError(f"{_VERSION_VARIABLE} must be {' or '.join(linux.VERSIONS)}")
    return KernelChoice(version, Path(image) if image else None)


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--linux",
        choices=linux.VERSIONS,
        help=f"the guest's kernel; default: {linux.DEFAULT_VERSION}",
    )
    group.add_argument("--kernel-image", type=Path, metavar="FILE", help="boot your own kernel")


def adopt(arguments: argparse.Namespace) -> None:
    """Makes the options of add_options(), if one was given, the current() choice."""
    version, image = getattr(arguments, "linux", None), getattr(arguments, "kernel_image", None)
    if version or image:
        os.environ[_VERSION_VARIABLE] = version or ""
        os.environ[_IMAGE_VARIABLE] = str(image.resolve()) if image else ""
