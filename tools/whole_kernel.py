# SPDX-License-Identifier: Apache-2.0
"""Whole kernels with our series built in: one for arm64, and one with the kernel's own checkers."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import apt, cache, kconfig, linux, paths, series
from tools.process import JOBS, DevError, progress, run

# Fixed, or each build would differ from the last and be linked again.
_BUILD_IDENTITY = ("KBUILD_BUILD_USER=dev", "KBUILD_BUILD_HOST=dev", "KBUILD_BUILD_VERSION=1")


@dataclass(frozen=True)
class WholeKernel:
    name: str
    # In kernel/configs. Every symbol that they do not name is off.
    fragments: Sequence[str]
    packages: Sequence[str]
    make_variables: Sequence[str]
    targets: Sequence[str]
    # What the targets make. QEMU boots the first.
    results: Sequence[str]

    def image(self) -> Path:
        return paths.out_dir() / self.name / "kernel" / Path(self.results[0]).name

    def source_tree(self) -> Path:
        """It is in the cache, so that a checkout compiles only what it changed."""
        work = paths.cache_dir() / f"linux-{self.name}-{cache.digest(linux.source_package().name)}"
        source = work / "source"

        def unpack() -> None:
            shutil.rmtree(source, ignore_errors=True)
            source.mkdir(parents=True)
            with progress("unpacking the whole kernel source"):
                linux.unpack_source(source)

        with cache.locked(paths.cache_dir() / "locks" / f"{work.name}-source"):
            cache.if_changed(work / "unpacked.stamp", "", unpack)
        return source

    def build(self) -> None:
        """Brings image() up to date."""
        configs = series.KERNEL_DIR / "configs"
        fragments = "".join((configs / name).read_text() for name in self.fragments)
        files = series.patched_tree(series.pristine_tree())
        work = self.source_tree().parent

        def compile_kernel() -> None:
            apt.install(["bc", "bison", "flex", *self.packages])
            series.replace_files(work / "source", files)
            self._configure(work, fragments)
            with progress(f"building the {self.name} kernel (about 30 CPU minutes from scratch)"):
                self._make(work, *self.targets)
            self.image().parent.mkdir(parents=True, exist_ok=True)
            for result in self.results:
                shutil.copy(work / "objects" / result, self.image().parent)
            shutil.copy(work / "objects/.config", self.image().with_name("config"))

        key = cache.digest(work, self, fragments, files)
        with cache.locked(paths.cache_dir() / "locks" / work.name):
            cache.if_changed(self.image().with_suffix(".stamp"), key, compile_kernel)

    def _configure(self, work: Path, fragments: str) -> None:
        (work / "fragments.config").write_text(fragments)
        self._make(work, f"KCONFIG_ALLCONFIG={work}/fragments.config", "allnoconfig")
        kconfig.check(fragments, (work / "objects/.config").read_text())

    def _make(self, work: Path, *arguments: str) -> None:
        make = ["make", "-s", f"-j{JOBS}", "-C", f"{work}/source", f"O={work}/objects"]
        make += [*self.make_variables, "HOSTCC=gcc-12", *_BUILD_IDENTITY]
        output = run([*make, *arguments], failure=f"the {self.name} kernel does not build")
        if any("fuse" in line and "warn" in line.lower() for line in output.splitlines()):
            raise DevError(f"the {self.name} kernel's FUSE driver builds with warnings", output)


_DEVICE_TREE = "hisilicon/hi6220-hikey.dtb"

# By clang with kCFI, for the HiKey620 and for QEMU.
ARM64 = WholeKernel(
    "arm64",
    fragments=("guest.config", "arm64-guest.config", "gki.config", "hikey620.config"),
    packages=("clang-19", "lld-19", "llvm-19"),
    make_variables=("ARCH=arm64", "LLVM=-19"),
    targets=("Image", _DEVICE_TREE),
    results=("arch/arm64/boot/Image", f"arch/arm64/boot/dts/{_DEVICE_TREE}"),
)

# For x86-64, so that the guest can run the host's programs, and under KVM where there is one.
DEBUG = WholeKernel(
    "debug",
    fragments=("guest.config", "debug-guest.config", "gki.config"),
    packages=(),
    make_variables=("ARCH=x86_64", "CC=gcc-12"),
    targets=("vmlinux",),
    results=("vmlinux",),
)
