# SPDX-License-Identifier: Apache-2.0
"""What one boot of the guest is asked to do."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tools import linux, whole_kernel
from tools.arch import X86_64, Arch
from tools.guest import kernel_choice
from tools.guest.kernel_choice import KernelChoice

GIB = 1 << 30
DEFAULT_TIMEOUT = 900.0
DEFAULT_DATA_SIZE = 8 * GIB
# The values of ./dev vm --kernel.
FLAVOURS = ("patched", "stock", "debug", "phone")


@dataclass(frozen=True)
class Guest:
    command: Sequence[str]
    # Whose programs come first in PATH. The kernel is for arch.system.
    arch: Arch = X86_64
    # One of FLAVOURS.
    flavour: str = "patched"
    choice: KernelChoice = field(default_factory=kernel_choice.current)
    # False leaves the patched driver without the BPF programs.
    loader: bool = True
    # Kernel modules to load, in order, after the guest's own.
    modules: Sequence[Path] = ()
    # Added to the kernel's command line.
    boot_args: Sequence[str] = ()
    # The guest's clock counts instructions.
    count: bool = False
    cpus: int = 2
    timeout: float = DEFAULT_TIMEOUT
    data_size: int = DEFAULT_DATA_SIZE
    # A raw image that the guest gets, as it is, as /dev/vdb.
    disk: Path | None = None
    cwd: Path = field(default_factory=Path.cwd)
    # Host paths that must be visible even where the guest has a file system of its own.
    needs: Sequence[Path] = ()
    # A connected socket, which the guest has as /dev/vport*p3. It has no other way in.
    channel: socket.socket | None = None

    @property
    def patched(self) -> bool:
        return self.flavour != "stock"

    @property
    def built_kernel(self) -> whole_kernel.WholeKernel | None:
        """None for the user's own, and for Debian's."""
        version = self.choice.version
        if self.choice.image:
            return None
        if self.arch is not X86_64:
            build = whole_kernel.arm64_debug if self.flavour == "debug" else whole_kernel.arm64
            return build(version)
        if self.flavour == "debug":
            return whole_kernel.debug(version)
        if self.flavour != "phone" and version == linux.DEFAULT_VERSION:
            return None
        return whole_kernel.phone(version) if self.patched else whole_kernel.stock(version)

    @property
    def has_debians_kernel(self) -> bool:
        """It alone needs modules."""
        return not self.choice.image and not self.built_kernel

    @property
    def image(self) -> Path:
        if self.built_kernel:
            return self.built_kernel.image()
        return self.choice.image or linux.boot_files() / "vmlinux"
