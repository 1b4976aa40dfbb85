# SPDX-License-Identifier: Apache-2.0
"""The lower file system: making room in it, and emptying its caches."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePath

from sdcardfs_perf.mount import MEDIA_RW, Layout
from sdcardfs_perf.process import PerfError, Shell, failing_as, parsing, undoing

GAME, GAME_UID = "com.example.game", 10057
OTHER, OTHER_UID = "com.example.other", 10058
# From the top of the lower tree or of a mount.
GAME_FOLDER = PurePath("0/Android/obb", GAME)

_MIB = 1 << 20
_HEADROOM = 64 * _MIB


class Storage:
    """A directory of a file system that is already mounted."""

    def __init__(self, shell: Shell, layout: Layout, *, casefold: bool) -> None:
        self.shell = shell
        self.layout = layout
        self.casefold = casefold

    def identify(self) -> tuple[str, str]:
        """The file system's type, and the device that it is on."""
        top = self.layout.top
        mounts = [m for m in mount_table(self.shell, "self") if top.is_relative_to(m[0])]
        _, kind, source = max(reversed(mounts), key=lambda mount: len(mount[0].parts))
        return kind, source

    def reset(self, size: int = 0, files: int = 0) -> None:
        """Leaves only the game's empty folder, with room for that many bytes and files."""
        self._clear(size + _HEADROOM, files)
        lower = self.layout.lower
        self.shell.run(["mkdir", "-p", lower])
        if self.casefold:
            with failing_as("--casefold needs a kernel and a file system with that feature"):
                self.shell.run(["chattr", "+F", lower])
        self.shell.run(["mkdir", "-p", lower / GAME_FOLDER])
        self.hand_over(self.layout.top / "disk")

    def hand_over(self, path: PurePath) -> None:
        """Gives a tree to the daemon's user, and lets the game read it without the daemon."""
        script = f'chown -R {MEDIA_RW}:{MEDIA_RW} "$1" && chmod -R a+rX "$1"'
        self.shell.run(["sh", "-c", script, "sh", path])

    def prepare_covers(self, folders: Sequence[str]) -> None:
        """Lets a tier cover these top-level folders, and the game read them."""
        layout = self.layout
        self.shell.write(layout.covers, "".join(f"{folder}\n" for folder in folders))
        self.shell.write(layout.grants, "".join(f"{GAME} read {folder}\n" for folder in folders))
        self.shell.run(["mkdir", "-p", *(layout.covered / "0" / folder for folder in folders)])
        self.hand_over(layout.covered.parent)

    def drop_caches(self) -> None:
        self.shell.run(["sync"])
        self.shell.write("/proc/sys/vm/drop_caches", "3")

    def release(self) -> None:
        self.shell.run(["rm", "-rf", self.layout.top])

    def _clear(self, size: int, files: int) -> None:
        self.shell.run(["rm", "-rf", self.layout.lower])
        command = ["stat", "-f", "-c", "%a %S", str(self.layout.top)]
        with parsing(command):
            blocks, block_size = map(int, self.shell.run(command).split())
        _check_room(self.layout.top.parent, size, blocks * block_size)


class RamDisk(Storage):
    """A new ext4 for each set of files. Mounting it again empties its caches and nobody else's.

    The process must have a mount namespace of its own.
    """

    _mounts: tuple[PurePath, ...] = ()

    def identify(self) -> tuple[str, str]:
        return "ext4", "a loop device in RAM"

    def drop_caches(self) -> None:
        self.shell.run(["umount", self._mounts[1]])
        self._mounts = self._mounts[:1]
        self._mount_image()

    def release(self) -> None:
        self._unmount()
        super().release()

    def _clear(self, size: int, files: int) -> None:
        self._unmount()
        # Room for the journal and the inode tables.
        size += size // 8 + 256 * files + _HEADROOM
        available = re.findall(r"MemAvailable:\s*(\d+)", self.shell.read("/proc/meminfo"))
        # The files are in the image and in the page cache.
        _check_room("memory (--storage names a disk instead)", 2 * size, int(available[0]) << 10)
        ram = self.layout.top / "ram"
        self.shell.run(["mkdir", "-p", ram, self.layout.top / "disk"])
        self.shell.run(["mount", "-t", "tmpfs", "-o", f"size={size + _MIB}", "ram", ram])
        self._mounts = (ram,)
        mkfs = ["mkfs.ext4", "-q", "-b4096", "-m0", f"-N{files + files // 4 + 4096}"]
        mkfs += ["-Elazy_itable_init=0,lazy_journal_init=0"] + ["-Ocasefold"] * self.casefold
        self.shell.run([*mkfs, ram / "image", f"{size >> 10}k"])
        with failing_as("cannot mount the RAM disk (--storage names a disk instead)"):
            self._mount_image()

    def _mount_image(self) -> None:
        disk = self.layout.top / "disk"
        self.shell.run(["mount", "-o", "loop,noatime", self._mounts[0] / "image", disk])
        self._mounts += (disk,)

    def _unmount(self) -> None:
        for path in reversed(self._mounts):
            self.shell.run(["umount", "-l", path])
        self._mounts = ()


def _check_room(where: str | PurePath, needed: int, free: int) -> None:
    if needed > free:
        raise PerfError(
            f"no space in {where}: this needs {needed // _MIB:,} MiB, and {free // _MIB:,} are free"
        )


def mount_table(shell: Shell, pid: int | str) -> list[tuple[PurePath, str, str]]:
    """The path, type and source of each mount that the process sees, oldest first."""
    table = []
    for line in shell.read(f"/proc/{pid}/mounts").splitlines():
        source, path, kind = (
            re.sub(r"\\([0-7]{3})", lambda escape: chr(int(escape[1], 8)), field)
            for field in line.split(" ")[:3]
        )
        table.append((PurePath(path), kind, source))
    return table


@contextmanager
def created(kind: type[Storage], shell: Shell, parent: str, *, casefold: bool) -> Iterator[Storage]:
    """A directory of our own in `parent`, which is removed after the block."""
    with failing_as(f"cannot work in {parent}"):
        parent = shell.run(["realpath", "--", parent]).removesuffix("\n")
        top = shell.run(["mktemp", "-d", f"{parent}/sdcardfs-bench.XXXXXX"]).removesuffix("\n")
    layout = Layout(PurePath(top))
    storage = kind(shell, layout, casefold=casefold)
    with undoing(storage.release):
        shell.run(["mkdir", "-p", layout.mount_point])
        shell.write(layout.packages_list, f"{GAME} {GAME_UID}\n{OTHER} {OTHER_UID}\n")
        shell.run(["chmod", "-R", "a+rX", layout.top])
        storage.reset()
        yield storage
