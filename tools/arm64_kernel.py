# SPDX-License-Identifier: Apache-2.0
"""A whole arm64 kernel with our series, built by clang with kCFI for the HiKey620 and for QEMU."""

import shutil
from pathlib import Path

from tools import apt, cache, kconfig, linux, paths, series
from tools.arch import ARM64
from tools.process import JOBS, DevError, progress, run

_PACKAGES = ("bc", "bison", "clang-19", "flex", "lld-19", "llvm-19")
_FRAGMENTS = ("arm64-guest.config", "gki.config", "hikey620.config")
_DEVICE_TREE = "hisilicon/hi6220-hikey.dtb"

# Fixed, or each build would differ from the last and be linked again.
_BUILD_IDENTITY = ("KBUILD_BUILD_USER=dev", "KBUILD_BUILD_HOST=dev", "KBUILD_BUILD_VERSION=1")


def image() -> Path:
    return ARM64.out_dir / "kernel/Image"


def source_tree() -> Path:
    """The whole source. It is in the cache, so that a checkout compiles only what it changed."""
    work = paths.cache_dir() / f"linux-arm64-{cache.digest(linux.source_package().name)}"
    source = work / "source"

    def unpack() -> None:
        shutil.rmtree(source, ignore_errors=True)
        source.mkdir(parents=True)
        with progress("unpacking the whole kernel source"):
            linux.unpack_source(source)

    with cache.locked(paths.cache_dir() / "locks" / f"{work.name}-source"):
        cache.if_changed(work / "unpacked.stamp", "", unpack)
    return source


def build() -> None:
    """Brings image() up to date. The caller holds the lock on the output directory."""
    fragments = "".join((series.KERNEL_DIR / "configs" / name).read_text() for name in _FRAGMENTS)
    files = series.patched_tree(series.pristine_tree())
    work = source_tree().parent

    def compile_kernel() -> None:
        apt.install(_PACKAGES)
        with cache.locked(paths.cache_dir() / "locks" / work.name):
            series.replace_files(work / "source", files)
            _configure(work, fragments)
            with progress("building the arm64 kernel (20 CPU minutes from scratch)"):
                _make(work, "Image", _DEVICE_TREE)
            image().parent.mkdir(parents=True, exist_ok=True)
            for result in ("arch/arm64/boot/Image", f"arch/arm64/boot/dts/{_DEVICE_TREE}"):
                shutil.copy(work / "objects" / result, image().parent)
            shutil.copy(work / "objects/.config", image().with_name("config"))

    key = cache.digest(work, fragments, files)
    cache.if_changed(image().with_suffix(".stamp"), key, compile_kernel)


def _configure(work: Path, fragments: str) -> None:
    (work / "fragments.config").write_text(fragments)
    _make(work, f"KCONFIG_ALLCONFIG={work}/fragments.config", "allnoconfig")
    kconfig.check(fragments, (work / "objects/.config").read_text())


def _make(work: Path, *arguments: str) -> None:
    make = ["make", "-s", f"-j{JOBS}", "-C", f"{work}/source", f"O={work}/objects"]
    make += ["ARCH=arm64", "LLVM=-19", "HOSTCC=gcc-12", *_BUILD_IDENTITY]
    output = run([*make, *arguments], failure="the arm64 kernel does not build")
    if any("fuse" in line and "warn" in line.lower() for line in output.splitlines()):
        raise DevError("the FUSE driver builds with warnings for arm64", output)
