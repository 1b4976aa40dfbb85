# SPDX-License-Identifier: Apache-2.0
"""Debian's Linux sources and its prebuilt 6.12, unpacked into the cache and never installed."""

import lzma
import shutil
from collections.abc import Sequence
from pathlib import Path

from tools import apt, cache
from tools.process import pipeline, run

VERSIONS = ("6.1", "6.12")
# The prebuilt one. Its sources also give libbpf, checkpatch and the headers for user space.
DEFAULT_VERSION = "6.12"

# In load order.
GUEST_MODULES = (
    *("virtio_blk", "crc16", "crc32c_generic", "mbcache", "jbd2", "ext4", "quota_tree", "quota_v2"),
    *("netfs", "9pnet", "9pnet_virtio", "9p", "overlay"),
    *("loop", "fat", "vfat", "nls_cp437", "nls_ascii", "nls_utf8"),
)

# What the patches in kernel/ may change.
PATCHABLE = (
    "Documentation/filesystems/index.rst",
    "Documentation/userspace-api/ioctl/ioctl-number.rst",
    "MAINTAINERS",
    "fs/fuse",
    "fs/notify/fsnotify.c",
    "fs/notify/inotify/inotify_user.c",
    "include/linux/bpf.h",
    "include/linux/dcache.h",
    "include/linux/fsnotify.h",
    "include/uapi/linux/fuse.h",
    "kernel/bpf",
)

_SOURCE_TOOLS = (
    *("scripts/checkpatch.pl", "scripts/const_structs.checkpatch", "scripts/spelling.txt"),
    *("scripts/bpf_doc.py", "tools/arch/x86/include", "tools/build"),
    *("tools/include", "tools/lib/bpf", "tools/scripts"),
)

_UAPI_HEADERS = tuple(
    f"include/uapi/linux/{name}.h" for name in ("bpf", "bpf_common", "btf", "fuse")
)


def packages() -> Path:
    """The .deb files, all of the version that was current when the cache was filled."""

    def names() -> list[str]:
        image_package = apt.dependencies("linux-image-6.12-amd64")[0]
        abi = image_package.removeprefix("linux-image-").removesuffix("-amd64")
        return [
            image_package,
            f"linux-headers-{abi}-amd64",
            f"linux-headers-{abi}-common",
            f"linux-kbuild-{abi}",
            "linux-source-6.12",
            "busybox-static",
        ]

    def produce(directory: Path) -> None:
        apt.download(names, directory)

    return cache.step("linux-packages", "downloading Linux 6.12", produce)


def _deb(pattern: str) -> Path:
    return next(packages().glob(f"{pattern}_*.deb"))


def source_package(version: str = DEFAULT_VERSION) -> Path:
    name = f"linux-source-{version}"
    if version == DEFAULT_VERSION:
        return _deb(name)

    def produce(directory: Path) -> None:
        apt.download(lambda: [name], directory)

    downloaded = cache.step("linux-source-package", f"downloading Linux {version}", produce, name)
    return next(downloaded.glob("*.deb"))


def unpack_source(version: str, directory: Path, parts: Sequence[str] = ()) -> None:
    """Unpacks `parts` of the source tree, or all of it."""
    name = f"linux-source-{version}"
    pipeline(
        ["dpkg-deb", "--fsys-tarfile", source_package(version)],
        ["tar", "-xO", f"./usr/src/{name}.tar.xz"],
        ["xz", "-dT0"],
        ["tar", "-x", "--no-same-owner", "--strip-components=1", *(f"{name}/{p}" for p in parts)],
        cwd=directory,
    )


def source(version: str = DEFAULT_VERSION) -> Path:
    """The few parts of the source tree that we use, and in uapi/ headers for user space."""
    deb = source_package(version)
    parts = sorted({*PATCHABLE, *_SOURCE_TOOLS, *_UAPI_HEADERS})

    def produce(directory: Path) -> None:
        unpack_source(version, directory, parts)
        (directory / "uapi/linux").mkdir(parents=True)
        for header in _UAPI_HEADERS:
            shutil.copy(directory / header, directory / "uapi/linux")

    return cache.step("linux-source", f"unpacking Linux {version}", produce, deb.name, parts)


def headers() -> Path:
    """The directory to give to `make -C` for an external module."""
    debs = [_deb(f"linux-{part}") for part in ("headers-*-amd64", "headers-*-common", "kbuild-*")]

    def produce(directory: Path) -> None:
        for deb in debs:
            run(["dpkg-deb", "--extract", deb, directory])
        makefile = next(directory.glob("usr/src/*-amd64/Makefile"))
        makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {directory}/usr/src/"))

    unpacked = cache.step("linux-headers", "unpacking kernel headers", produce, debs)
    return next(unpacked.glob("usr/src/*-amd64"))


def boot_files() -> Path:
    """A directory with vmlinux, busybox and NAME.ko for each of GUEST_MODULES."""
    image, busybox = _deb("linux-image-*"), _deb("busybox-static")

    def produce(directory: Path) -> None:
        flatten = ["tar", "-x", "--no-same-owner", "--wildcards", "--transform=s,.*/,,"]
        members = ["./boot/vmlinuz-*", *(f"*/{name}.ko.xz" for name in GUEST_MODULES)]
        pipeline(["dpkg-deb", "--fsys-tarfile", image], [*flatten, *members], cwd=directory)
        pipeline(["dpkg-deb", "--fsys-tarfile", busybox], [*flatten, "*bin/busybox"], cwd=directory)
        # Decompressing here saves doing it under emulation at every boot.
        for module in directory.glob("*.ko.xz"):
            module.with_suffix("").write_bytes(lzma.decompress(module.read_bytes()))
            module.unlink()
        vmlinuz = next(directory.glob("vmlinuz-*"))
        (directory / "vmlinux.zst").write_bytes(_payload(vmlinuz.read_bytes()))
        run(["zstd", "-d", "--rm", directory / "vmlinux.zst"])
        vmlinuz.unlink()

    inputs = (image.name, busybox.name, GUEST_MODULES)
    return cache.step("linux-boot", "unpacking the guest kernel", produce, inputs)


def _payload(bzimage: bytes) -> bytes:
    """The compressed vmlinux in a bzImage; see Documentation/arch/x86/boot.rst."""
    setup_size = (bzimage[0x1F1] + 1) * 512
    start = setup_size + int.from_bytes(bzimage[0x248:0x24C], "little")
    length = int.from_bytes(bzimage[0x24C:0x250], "little")
    return bzimage[start : start + length - 4]  # The last word is the uncompressed size.
