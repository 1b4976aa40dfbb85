# SPDX-License-Identifier: Apache-2.0
"""The sysroot and the libraries for Arm. Nothing for Arm is installed on the host."""

import os
import shutil
from pathlib import Path

from tools import apt, cache, libraries, linux, whole_kernel
from tools.arch import ARM64, ARMHF, Arch
from tools.process import JOBS, run

_COMPILER_PACKAGES = ("libc6-dev", "libelf-dev", "libstdc++-12-dev", "zlib1g-dev")
_GUEST_PACKAGES = (
    *("busybox-static", "coreutils", "dash", "e2fsprogs", "findutils", "grep", "mount", "sed"),
    "util-linux",
)


def sysroot() -> Path:
    """Debian's arm64 and armhf packages in one tree, which is also the guest's /usr and /lib."""
    common = (*_COMPILER_PACKAGES, *libraries.PACKAGES)
    # arm64 is last, so that its programs replace any of armhf's.
    wanted = {ARMHF.name: common, ARM64.name: (*common, *_GUEST_PACKAGES)}

    def produce(root: Path) -> None:
        for architecture, packages in wanted.items():
            apt.unpack_foreign(architecture, packages, root)
        for path in root.rglob("*"):
            if path.is_symlink() and (target := path.readlink()).is_absolute():
                path.unlink()
                path.symlink_to(os.path.relpath(root / target.relative_to("/"), path.parent))

    return cache.step("sysroot", "downloading Debian for arm64 and armhf", produce, wanted)


def cmake_settings(arch: Arch) -> dict[str, str | Path]:
    return {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": arch.cpu_family,
        "CMAKE_SYSROOT": sysroot(),
        "CMAKE_C_COMPILER_TARGET": arch.triplet,
        "CMAKE_CXX_COMPILER_TARGET": arch.triplet,
        "CMAKE_EXE_LINKER_FLAGS": "-fuse-ld=lld",
        "CMAKE_FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
        **{
            f"CMAKE_FIND_ROOT_PATH_MODE_{kind}": "ONLY"
            for kind in ("INCLUDE", "LIBRARY", "PACKAGE")
        },
        "LIBBPF_PREFIX": _libbpf(arch),
        "LIBFUSE_PREFIX": _libfuse(arch),
    }


def _compiler(arch: Arch) -> list[str]:
    return ["clang-19", f"--target={arch.triplet}", f"--sysroot={sysroot()}"]


def _libfuse(arch: Arch) -> Path:
    source = libraries.libfuse_source()
    machine = f"""\
[binaries]
c = {_compiler(arch)}
c_ld = 'lld'
ar = 'llvm-ar-19'
strip = 'llvm-strip-19'
[host_machine]
system = 'linux'
cpu_family = '{arch.cpu_family}'
cpu = '{arch.cpu_family}'
endian = 'little'
"""

    def produce(prefix: Path) -> None:
        (prefix / "machine.ini").write_text(machine)
        options = ["--cross-file=machine.ini", "--default-library=static", f"--prefix={prefix}"]
        options += ["--libdir=lib", "-Dutils=false", "-Dexamples=false", "-Dtests=false"]
        options += ["-Ddisable-libc-symbol-version=true"]
        run(["meson", "setup", *options, "build", source], cwd=prefix)
        run(["meson", "install", "-C", "build"], cwd=prefix)
        shutil.rmtree(prefix / "build")

    activity = f"building libfuse for {arch.name}"
    return cache.step(f"libfuse-{arch.name}", activity, produce, source, machine)


def _libbpf(arch: Arch) -> Path:
    source = whole_kernel.arm64(linux.DEFAULT_VERSION).source_tree()
    compiler = " ".join(_compiler(arch))

    def produce(prefix: Path) -> None:
        (prefix / "lib").mkdir()
        make = ["make", f"-j{JOBS}", "-C", f"{source}/tools/lib/bpf", f"OUTPUT={prefix}/lib/"]
        make += [f"CC={compiler}", "LD=ld.lld-19", "AR=llvm-ar-19", "HOSTCC=gcc-12"]
        make += ["EXTRA_CFLAGS=-O1 -fPIC", f"prefix={prefix}"]
        run([*make, prefix / "lib/libbpf.a", "install_headers"])

    activity = f"building libbpf for {arch.name}"
    return cache.step(f"libbpf-{arch.name}", activity, produce, source, compiler)
