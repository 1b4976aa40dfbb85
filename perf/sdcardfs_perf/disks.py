# SPDX-License-Identifier: Apache-2.0
"""Lower file systems that the benchmark makes itself, as a phone's /data is made.

Mounting one again empties its caches and nobody else's.
"""

import os
import re
from dataclasses import dataclass
from pathlib import PurePath

from sdcardfs_perf.layout import GAME_FOLDER, GAME_PROJECT, Layout
from sdcardfs_perf.process import PerfError, Shell, failing_as
from sdcardfs_perf.storage import HEADROOM, MIB, Storage, check_room

_EXT4_FEATURES = (
    "none,sparse_super,large_file,filetype,dir_index,ext_attr,has_journal,extent,huge_file,"
    "dir_nlink,extra_isize,uninit_bg"
)
# Sets SB_ENC_NO_COMPAT_FALLBACK_FL in s_encoding_flags, which e2fsprogs 1.47.0 cannot. Without it
# Linux 6.12 reads all of a casefolded directory for each miss. 6.1's ext4 never does, and Android
# turns that off in f2fs.
_STOP_SCANS = rf"""printf '\2' | dd of="$0" bs=1 seek={1024 + 0x27E} conv=notrunc status=none"""
# These keep background work out of the counts.
_EXT4_OPTIONS = "noinit_itable,no_prefetch_block_bitmaps"

_GUEST_DISK = "vda"


@dataclass(frozen=True)
class Format:
    kind: str
    casefold: bool
    quotas: bool = True

    def create(self, shell: Shell, device: PurePath, files: int) -> None:
        """The device must read as zeros, or have held a file system with no files."""
        features = ["casefold"] * self.casefold + ["quota"] * self.quotas
        if self.kind == "f2fs":
            features += ["extra_attr", *["project_quota"] * self.quotas]
            encoding = ["-C", "utf8"] * self.casefold
            shell.run(["mkfs.f2fs", "-fq", "-t0", "-O", ",".join(features), *encoding, device])
            return
        features += ["project"] * self.quotas
        extended = ["nodiscard", "assume_storage_prezeroed=1"]
        extended += ["quotatype=usrquota:grpquota:prjquota"] * self.quotas
        mkfs = ["mkfs.ext4", "-Fq", "-b4096", "-I512", "-m0", f"-N{files + files // 4 + 4096}"]
        mkfs += ["-O", ",".join([_EXT4_FEATURES, *features]), "-E", ",".join(extended)]
        shell.run([*mkfs, device])
        if self.casefold:
            shell.run(["sh", "-c", _STOP_SCANS, device])

    def mount(self, shell: Shell, device: PurePath, path: PurePath, *more: str) -> None:
        options = ["noatime,nosuid,nodev", *more, *["usrquota,grpquota,prjquota"] * self.quotas]
        options.append(_EXT4_OPTIONS if self.kind == "ext4" else "fsync_mode=nobarrier")
        shell.run(["mkdir", "-p", path])
        shell.run(["mount", "-t", self.kind, "-o", ",".join(options), device, path])


class _Disk(Storage):
    _medium = ""
    _mount_options: tuple[str, ...] = ()

    def __init__(self, shell: Shell, layout: Layout, format_: Format, device: PurePath) -> None:
        super().__init__(shell, layout, casefold=format_.casefold)
        self._format = format_
        self._device = device
        self._is_mounted = False

    def identify(self) -> tuple[str, str]:
        quotas = "project quotas" if self._format.quotas else "no quotas"
        return self._format.kind, f"{self._medium}, with {quotas} and no metadata checksums"

    def reset(self, size: int = 0, files: int = 0) -> None:
        super().reset(size, files)
        if self._format.quotas:
            # vold gives a package's directory a project, which what is made in it inherits.
            self.shell.run(
                ["chattr", "-p", str(GAME_PROJECT), "+P", self.layout.lower / GAME_FOLDER]
            )

    def move_game(self, folder: PurePath) -> None:
        moves = folder != self.folder
        super().move_game(folder)
        if moves and self._format.quotas:
            # In a shared folder each file has a project by its kind.
            inherit = ["-exec", "chattr", "+P" if folder == GAME_FOLDER else "-P", "{}", "+"]
            self.shell.run(["find", self.layout.lower / folder, "-type", "d", *inherit])

    def drop_caches(self) -> None:
        self._unmount()
        self._mount()

    def _mount(self) -> None:
        self._format.mount(self.shell, self._device, self.layout.disk, *self._mount_options)
        self._is_mounted = True

    def _unmount(self, *options: str) -> None:
        if self._is_mounted:
            self.shell.run(["umount", *options, self.layout.disk])
            self._is_mounted = False


class Partition(_Disk):
    """Of the guest's own disk, since a loop device would add to the baseline's count."""

    _medium = "the guest's disk"
    _MOST_FILES = 400_000

    def release(self) -> None:
        self._unmount("-l")

    def _clear(self, size: int, files: int) -> None:
        if not self._is_mounted:
            self._format.create(self.shell, self._device, self._MOST_FILES)
            with failing_as(f"the guest cannot mount {self._format.kind}"):
                self._mount()
        super()._clear(size, files)


def guest_partitions(shell: Shell, count: int) -> list[PurePath]:
    """Takes the disk from the guest's /data, which must be empty, and divides it."""
    if "SDCARDFS_EXT_GUEST" not in os.environ:
        raise PerfError("only the guest's disk may be formatted")
    shell.run(["sh", "-c", "rmdir /data/local/tmp /data/local && umount /data"])
    shell.run(["mkdir", "-p", "/data/local/tmp"])
    sectors = int(shell.read(f"/sys/block/{_GUEST_DISK}/size")) // count
    for index in range(count):
        numbers = (index + 1, index * sectors, sectors)
        shell.run(["addpart", f"/dev/{_GUEST_DISK}", *map(str, numbers)])
    return [PurePath(f"/dev/{_GUEST_DISK}{index + 1}") for index in range(count)]


class RamDisk(_Disk):
    """A new image for each set of files. The process must have a mount namespace of its own."""

    _medium = "a loop device in RAM"
    _mount_options = ("loop",)

    def __init__(self, shell: Shell, layout: Layout, format_: Format) -> None:
        self._ram = layout.top / f"{layout.disk_name}-ram"
        self._has_ram = False
        super().__init__(shell, layout, format_, self._ram / "image")

    def release(self) -> None:
        self._unmount("-l")
        if self._has_ram:
            self.shell.run(["umount", "-l", self._ram])
            self._has_ram = False

    def _clear(self, size: int, files: int) -> None:
        self.release()
        # Room for the journal and the inodes, which in f2fs take a block each.
        is_f2fs = self._format.kind == "f2fs"
        size += size // 8 + (4096 if is_f2fs else 1024) * files + (1 + 2 * is_f2fs) * HEADROOM
        available = re.findall(r"MemAvailable:\s*(\d+)", self.shell.read("/proc/meminfo"))
        # The files are in the image and in the page cache.
        check_room("memory (--storage names a disk instead)", 2 * size, int(available[0]) << 10)
        self.shell.run(["mkdir", "-p", self._ram])
        self.shell.run(["mount", "-t", "tmpfs", "-o", f"size={size + MIB}", "ram", self._ram])
        self._has_ram = True
        self.shell.run(["truncate", f"--size={size >> 12 << 12}", self._device])
        self._format.create(self.shell, self._device, files)
        with failing_as("cannot mount the RAM disk (--storage names a disk instead)"):
            self._mount()


def host_format(shell: Shell, layout: Layout, kind: str, casefold: bool | None) -> Format:
    """The nearest to a phone's that the host's kernel mounts."""
    foldings = (True, False) if casefold is None else (casefold,)
    failure = None
    for candidate in (Format(kind, f, quotas) for f in foldings for quotas in (True, False)):
        disk = RamDisk(shell, layout, candidate)
        try:
            disk.reset()
            return candidate
        except PerfError as error:
            failure = error
        finally:
            disk.release()
    raise PerfError(f"{'casefolded ' * bool(casefold)}{kind}: {failure}")
