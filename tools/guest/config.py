# SPDX-License-Identifier: Apache-2.0
"""What one boot of the guest is asked to do."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tools import whole_kernel
from tools.arch import X86_64, Arch

GIB = 1 << 30
DEFAULT_TIMEOUT = 900.0
DEFAULT_DATA_SIZE = 8 * GIB


@dataclass(frozen=True)
class Guest:
    command: Sequence[str]
    # Whose programs come first in PATH. The kernel is for arch.system.
    arch: Arch = X86_64
    patched: bool = True
    # The patched kernel for x86-64 with KASAN, lockdep and kmemleak.
    debug: bool = False
    # False leaves the patched driver without the BPF programs.
    loader: bool = True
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
    def kernel(self) -> str:
        return "patched" if self.patched else "stock"

    @property
    def built_kernel(self) -> whole_kernel.WholeKernel | None:
        """None for Debian's, which needs modules."""
        if self.arch is not X86_64:
            return whole_kernel.ARM64
        return whole_kernel.DEBUG if self.debug else None
