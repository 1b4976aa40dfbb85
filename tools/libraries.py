# SPDX-License-Identifier: Apache-2.0
"""The libraries that we link, with static builds of those that are too old in Debian 12."""

import shutil
from pathlib import Path

from tools import apt, cache, linux
from tools.process import JOBS, DevError, run

PACKAGES = (
    *(f"android-lib{name}-dev" for name in ("base", "cutils", "log", "ziparchive")),
    *("libcap-dev", "libfmt-dev", "libgmock-dev", "libgtest-dev", "libjsoncpp-dev"),
    "libsqlite3-dev",
)


def libfuse_source() -> Path:
    def produce(directory: Path) -> None:
        apt.unpack_source("fuse3", "trixie", directory)

    return cache.step("libfuse-source", "downloading libfuse", produce) / "fuse3"


def libfuse() -> Path:
    """The prefix of libfuse 3.17, the version in AOSP. Debian 12's has no passthrough."""

    def produce(prefix: Path) -> None:
        source = apt.unpack_source("fuse3", "trixie", prefix)
        options = ["--default-library=static", f"--prefix={prefix}", "--libdir=lib"]
        options += ["-Dutils=false", "-Dexamples=false", "-Dtests=false"]
        options += ["-Ddisable-libc-symbol-version=true"]
        run(["meson", "setup", *options, "build"], cwd=source, env={"CC": "gcc-12"})
        run(["meson", "install", "-C", "build"], cwd=source)
        if "Version: 3.17." not in (prefix / "lib/pkgconfig/fuse3.pc").read_text():
            raise DevError("trixie's libfuse is no longer 3.17: update tools/libraries.py")
        shutil.rmtree(source)

    return cache.step("libfuse", "building libfuse", produce)


def libbpf() -> Path:
    """The prefix of the kernel tree's libbpf. Debian 12's cannot link struct_ops."""
    source = linux.source()

    def produce(prefix: Path) -> None:
        objects = prefix / "objects"
        objects.mkdir()
        make = ["make", f"-j{JOBS}", "-C", f"{source}/tools/lib/bpf", f"OUTPUT={objects}/"]
        make += ["CC=gcc-12", "HOSTCC=gcc-12", "EXTRA_CFLAGS=-O1 -fPIC", f"prefix={prefix}"]
        run([*make, objects / "libbpf.a", "install_headers"])
        (prefix / "lib").mkdir()
        (objects / "libbpf.a").rename(prefix / "lib/libbpf.a")
        shutil.rmtree(objects)

    return cache.step("libbpf", "building libbpf", produce, source.name)
