# SPDX-License-Identifier: Apache-2.0
"""./dev build: prerequisites, libraries, the FUSE driver and the CMake project."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import filterfalse
from pathlib import Path

from tools import apt, cache, cross, fuse_module, libraries, linux, paths, precompiled
from tools.arch import ARM64, X86_64, Arch
from tools.guest.config import Guest
from tools.process import JOBS, DevError, run, say

# Enough for the kernel and the libraries, which then build while the large packages install.
_EARLY_PACKAGES = (
    *("debian-archive-keyring", "dpkg-dev", "dwarves", "gcc", "gcc-12", "git", "libc6-dev"),
    *("libelf-dev", "make", "meson", "ninja-build", "perl", "xz-utils", "zlib1g-dev", "zstd"),
)
_LATE_PACKAGES = (
    *("ccache", "clang-19", "cmake", "lld-19", "llvm-19", "e2fsprogs", "qemu-system-x86"),
    *libraries.PACKAGES,
)

_LAUNCHER = "CMAKE_CXX_COMPILER_LAUNCHER"

KERNEL_TARGET = "kernel"


def output_lock() -> AbstractContextManager[None]:
    return cache.locked(paths.out_dir() / ".lock")


def build(targets: Sequence[str] = ()) -> None:
    """Builds CMake targets and KERNEL_TARGET; with no targets, everything."""
    targets = targets or (KERNEL_TARGET, "all")
    with output_lock():
        prepare_host()
        with ThreadPoolExecutor() as pool:
            installed = pool.submit(apt.install, _LATE_PACKAGES)
            libfuse = pool.submit(libraries.libfuse)
            linux.packages()
            jobs = [pool.submit(linux.headers), pool.submit(linux.boot_files)]
            linux.source()
            for job in jobs:
                job.result()
            driver = pool.submit(fuse_module.build) if KERNEL_TARGET in targets else None
            libraries.libbpf()
            installed.result()
            libfuse.result()
            _configure(X86_64.out_dir, _native_settings())
            if cmake_targets := [target for target in targets if target != KERNEL_TARGET]:
                _ninja(X86_64.out_dir, cmake_targets)
            if driver:
                driver.result()


def build_for(guest: Guest, targets: Sequence[str] = ("all",)) -> None:
    """Builds the kernel that `guest` boots, and CMake targets. For Arm, those are fixed."""
    if guest.arch is X86_64:
        needs_driver = guest.has_debians_kernel and guest.patched
        build([*targets, *[KERNEL_TARGET] * needs_driver])
    else:
        # Brings the tools and the lists of tests, and compiles nothing.
        build(["build.ninja"])
        _build_for_arm(guest.arch)
    if guest.built_kernel:
        guest.built_kernel.build()


def _build_for_arm(arch: Arch) -> None:
    """Builds the arm64 programs, and the guest tests for `arch`."""
    with output_lock():
        apt.install(["qemu-system-arm"])
        for each in dict.fromkeys((ARM64, arch)):
            _configure(each.out_dir, cross.cmake_settings(each))
        _ninja(ARM64.out_dir, ["programs"])
        _ninja(arch.out_dir, ["guest-tests"])


def build_sanitized(out_dir: Path, sanitizers: str, targets: Sequence[str]) -> None:
    """Builds CMake targets with -fsanitize=`sanitizers`. A finding ends the program."""
    # Brings the tools and the libraries, and compiles nothing.
    build(["build.ninja"])
    flags = [f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer"]
    with cache.locked(out_dir / ".lock"):
        _configure(out_dir, {**_native_settings(flags), "SANITIZE": ";".join(flags)})
        _ninja(out_dir, targets)


def test_programs(place: str) -> list[str]:
    """The programs of add_host_test() or add_guest_test(), once CMake has run."""
    return (paths.cmake_dir() / f"{place}_tests.txt").read_text().split()


def _native_settings(flags: Sequence[str] = ()) -> dict[str, Path]:
    return {
        "LIBBPF_PREFIX": libraries.libbpf(),
        "LIBFUSE_PREFIX": libraries.libfuse(),
        "PRECOMPILED_DIR": precompiled.headers(flags),
    }


def prepare_host() -> None:
    for directory, variable in ((paths.out_dir(), "OUT"), (paths.cache_dir(), "CACHE")):
        if re.search(r"[^\w/.+@~-]", str(directory)):
            raise DevError(
                f"the kernel's build cannot work in '{directory}': "
                f"set SDCARDFS_EXT_{variable} to a path without spaces or punctuation"
            )
    apt.install(_EARLY_PACKAGES)


def _configure(out_dir: Path, own_settings: Mapping[str, str | Path]) -> None:
    directory = out_dir / "cmake"
    settings = {
        "CMAKE_C_COMPILER": "clang-19",
        "CMAKE_CXX_COMPILER": "clang++-19",
        "OUT_DIR": out_dir,
        **own_settings,
        "UAPI_INCLUDE_DIR": linux.source() / "uapi",
    }
    command = ["cmake", "--fresh", "-GNinja", f"-S{paths.ROOT}", f"-B{directory}"]
    command += [f"-D{name}={value}" for name, value in settings.items()]

    def configure() -> None:
        launcher = {_LAUNCHER: os.environ.get(_LAUNCHER, _ccache())}
        run(command, env=launcher, failure="CMake cannot configure the project")

    cache.if_changed(directory / "configured.stamp", cache.digest(command), configure)


def _ccache() -> str:
    """A CMake list that runs ccache so that a checkout in another folder gets the same objects."""
    settings = [f"CCACHE_DIR={paths.cache_dir()}/ccache", f"CCACHE_BASEDIR={paths.ROOT}"]
    # What ccache needs for precompiled headers, and no second pass of the preprocessor on a miss.
    settings += ["CCACHE_SLOPPINESS=pch_defines,time_macros", "CCACHE_DEPEND=1"]
    return ";".join(["env", *settings, "CCACHE_NOHASHDIR=1", "ccache"])


def _ninja(out_dir: Path, targets: Sequence[str]) -> None:
    """Shows ninja's progress on stderr, and nothing when there is no work."""
    with subprocess.Popen(
        ["ninja", f"-j{JOBS}", *targets],
        cwd=out_dir / "cmake",
        env={**os.environ, "NINJA_STATUS": "[%f/%t] "},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as ninja:
        idle = re.compile(r"^ninja: no work to do|\] Re-checking globbed directories")
        for number, line in enumerate(filterfalse(idle.search, ninja.stdout or ())):
            if number == 0:
                say("building the programs...")
            sys.stderr.write(line)
    if ninja.returncode != 0:
        raise DevError("the build failed")
