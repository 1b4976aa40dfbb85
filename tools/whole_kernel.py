# SPDX-License-Identifier: Apache-2.0
"""Kernels that are built whole, with FUSE built in and with the stand-ins for Android's changes."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tools import apt, cache, kconfig, linux, paths, series
from tools.process import JOBS, DevError, progress, run

# Fixed, or each build would differ from the last and be linked again.
_BUILD_IDENTITY = ("KBUILD_BUILD_USER=dev", "KBUILD_BUILD_HOST=dev", "KBUILD_BUILD_VERSION=1")
_SERIES_SYMBOL = "CONFIG_FUSE_EXTFUSE=y\n"
_DEVICE_TREE = "hisilicon/hi6220-hikey.dtb"


@dataclass(frozen=True)
class WholeKernel:
    # With the version, it names the build tree.
    flavour: str
    version: str
    # In kernel/configs. Every symbol that they do not name is off.
    fragments: Sequence[str]
    packages: Sequence[str] = ()
    make_variables: Sequence[str] = ("ARCH=x86_64", "CC=gcc-12")
    targets: Sequence[str] = ("vmlinux",)
    # What the targets make. QEMU boots the first.
    results: Sequence[str] = ("vmlinux",)
    # False leaves the series out, and keeps the stand-ins.
    patched: bool = True

    @property
    def name(self) -> str:
        return f"{self.version}-{self.flavour if self.patched else 'stock'}"

    def image(self) -> Path:
        return paths.out_dir() / f"linux-{self.name}" / Path(self.results[0]).name

    def source_tree(self) -> Path:
        """It is in the cache, so that a checkout compiles only what it changed."""
        package = cache.digest(linux.source_package(self.version).name)
        work = paths.cache_dir() / f"linux-{self.version}-{self.flavour}-{package}"
        source = work / "source"

        def unpack() -> None:
            shutil.rmtree(source, ignore_errors=True)
            source.mkdir(parents=True)
            with progress(f"unpacking all of Linux {self.version}"):
                linux.unpack_source(self.version, source)

        with cache.locked(paths.cache_dir() / "locks" / f"{work.name}-source"):
            cache.if_changed(work / "unpacked.stamp", "", unpack)
        return source

    def build(self) -> None:
        """Brings image() up to date."""
        configs = series.KERNEL_DIR / "configs"
        fragments = "".join((configs / name).read_text() for name in self.fragments)
        files = series.pristine_tree(self.version)
        files = series.patched_tree(files, self.version, series.STAND_INS_DIR)
        if self.patched:
            files = series.patched_tree(files, self.version)
        else:
            fragments = fragments.replace(_SERIES_SYMBOL, "")
        work = self.source_tree().parent

        def compile_kernel() -> None:
            apt.install(["bc", "bison", "flex", *self.packages])
            series.replace_files(work / "source", files)
            self._configure(work, fragments)
            with progress(f"building Linux {self.name} (10 to 30 CPU minutes from scratch)"):
                self._make(work, *self.targets)
            self.image().parent.mkdir(parents=True, exist_ok=True)
            for result in self.results:
                # By a rename, since a guest may be starting from the old one.
                new = Path(shutil.copy(work / "objects" / result, self.image().with_name("new")))
                new.replace(new.with_name(Path(result).name))
            shutil.copy(work / "objects/.config", self.image().with_name("config"))

        key = cache.digest(work, self, fragments, files)
        with cache.locked(paths.cache_dir() / "locks" / work.name):
            cache.if_changed(self.image().with_suffix(".stamp"), key, compile_kernel)

    def module_make(self) -> list[str]:
        """The start of a command that builds an external module. The kernel has been built."""
        work = self.source_tree().parent
        with cache.locked(paths.cache_dir() / "locks" / work.name):
            self._make(work, "modules_prepare")
            # "make modules" would write it too, after building every module of the kernel's own.
            shutil.copy(work / "objects/vmlinux.symvers", work / "objects/symvers.new")
            (work / "objects/symvers.new").replace(work / "objects/Module.symvers")
        return self._make_command(work)

    def _configure(self, work: Path, fragments: str) -> None:
        (work / "fragments.config").write_text(fragments)
        self._make(work, f"KCONFIG_ALLCONFIG={work}/fragments.config", "allnoconfig")
        kconfig.check(fragments, (work / "objects/.config").read_text())

    def _make_command(self, work: Path) -> list[str]:
        make = ["make", "-s", f"-j{JOBS}", "-C", f"{work}/source", f"O={work}/objects"]
        return [*make, *self.make_variables, "HOSTCC=gcc-12", *_BUILD_IDENTITY]

    def _make(self, work: Path, *arguments: str) -> None:
        make = self._make_command(work)
        output = run([*make, *arguments], failure=f"Linux {self.name} does not build")
        if any("fuse" in line and "warn" in line.lower() for line in output.splitlines()):
            raise DevError(f"the FUSE driver of Linux {self.name} builds with warnings", output)


def _fragments(version: str, *own: str) -> tuple[str, ...]:
    of_version = ["linux-6.12-guest.config"] if version == "6.12" else []
    return ("guest.config", "gki.config", *of_version, *own)


def phone(version: str) -> WholeKernel:
    """For x86-64, with the hardening and the security module that a phone's kernel has."""
    fragments = _fragments(version, "x86_64-guest.config", "phone-guest.config")
    return WholeKernel("phone", version, fragments)


def stock(version: str) -> WholeKernel:
    """An unpatched phone's. It shares the build tree, since few files differ."""
    return replace(phone(version), patched=False)


def debug(version: str) -> WholeKernel:
    """For x86-64, so that the guest can run the host's programs, and under KVM if there is one."""
    fragments = _fragments(version, "x86_64-guest.config", "debug-guest.config")
    # QEMU enters a vmlinux by PVH, where 6.1 calls instrumented code before KASAN is set up.
    image = "arch/x86/boot/bzImage"
    return WholeKernel("debug", version, fragments, targets=("bzImage",), results=(image,))


def arm64(version: str) -> WholeKernel:
    """By clang with kCFI, for QEMU. Linux 6.12 is for the HiKey620 too."""
    board = ["hikey620.config", "hikey620-guest.config"] if version == "6.12" else []
    device_trees = [_DEVICE_TREE] if board else []
    return WholeKernel(
        "arm64",
        version,
        _fragments(version, "arm64-guest.config", *board),
        packages=("clang-19", "lld-19", "llvm-19"),
        make_variables=("ARCH=arm64", "LLVM=-19"),
        targets=("Image", *device_trees),
        results=("arch/arm64/boot/Image", *(f"arch/arm64/boot/dts/{d}" for d in device_trees)),
    )


def arm64_debug(version: str) -> WholeKernel:
    """With KASAN, and with no more than the tests of kSFS need."""
    return replace(
        arm64(version),
        flavour="arm64-debug",
        fragments=("arm64-kasan-guest.config",),
        targets=("Image",),
        results=("arch/arm64/boot/Image",),
    )
