# SPDX-License-Identifier: Apache-2.0
"""The lower file system: making room in it, and emptying its caches."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from sdcardfs_perf.layout import (
    GAME,
    GAME_FOLDER,
    GAME_UID,
    MEDIA_RW,
    OTHER,
    OTHER_UID,
    RENAMES_FOLDER,
    SHARED_FOLDER,
    Layout,
)
from sdcardfs_perf.process import PerfError, Shell, failing_as, parsing, undoing

MIB = 1 << 20
HEADROOM = 64 * MIB


class Storage:
    """A directory of a file system that is already mounted."""

    def __init__(self, shell: Shell, layout: Layout, *, casefold: bool | None) -> None:
        """With None, it ignores case if it can."""
        self.shell = shell
        self.layout = layout
        self.casefold = casefold
        # Where the game's files are now.
        self.folder = GAME_FOLDER

    def identify(self) -> tuple[str, str]:
        """The file system's type, and the device that it is on."""
        top = self.layout.top
        mounts = [m for m in mount_table(self.shell, "self") if top.is_relative_to(m[0])]
        _, kind, source = max(reversed(mounts), key=lambda mount: len(mount[0].parts))
        return kind, source

    def reset(self, size: int = 0, files: int = 0) -> None:
        """Leaves only the game's empty folder, with room for that many bytes and files."""
        self._clear(size + HEADROOM, files)
        lower = self.layout.lower
        self.shell.run(["mkdir", "-p", lower])
        if self.casefold is None:
            self.casefold = self.shell.has("chattr") and self.shell.succeeds(
                ["chattr", "+F", lower]
            )
        elif self.casefold:
            with failing_as("--casefold needs a kernel and a file system with that feature"):
                self.shell.run(["chattr", "+F", lower])
        self.folder = GAME_FOLDER
        self.shell.run(["mkdir", "-p", lower / GAME_FOLDER, lower / SHARED_FOLDER.parent])
        self.shell.run(["mkdir", "-m777", lower / RENAMES_FOLDER])
        self.hand_over(lower)

    def move_game(self, folder: PurePath) -> None:
        if folder != self.folder:
            self.shell.run(["mv", self.layout.lower / self.folder, self.layout.lower / folder])
            self.folder = folder

    def hand_over(self, path: PurePath) -> None:
        """Gives a tree to the daemon's user, and lets the game read it without the daemon."""
        script = f'chown -R {MEDIA_RW}:{MEDIA_RW} "$1" && chmod -R a+rX "$1"'
        self.shell.run(["sh", "-c", script, "sh", path])

    def drop_caches(self) -> None:
        self.shell.run(["sync"])
        self.shell.write("/proc/sys/vm/drop_caches", "3")

    def release(self) -> None:
        """Undoes what removing the benchmark's directory would not."""

    def _clear(self, size: int, files: int) -> None:
        self.shell.run(["rm", "-rf", self.layout.lower])
        self.shell.run(["mkdir", "-p", "-m755", self.layout.disk])
        command = ["stat", "-f", "-c", "%a %S", str(self.layout.disk)]
        with parsing(command):
            blocks, block_size = map(int, self.shell.run(command).split())
        check_room(self.layout.top.parent, size, blocks * block_size)


def check_room(where: str | PurePath, needed: int, free: int) -> None:
    if needed > free:
        raise PerfError(
            f"no space in {where}: this needs {needed // MIB:,} MiB, and {free // MIB:,} are free"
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
def workplace(shell: Shell, parent: str) -> Iterator[Layout]:
    """A directory of our own in `parent`, which is removed after the block."""
    with failing_as(f"cannot work in {parent}"):
        parent = shell.run(["realpath", "--", parent]).removesuffix("\n")
        top = shell.run(["mktemp", "-d", f"{parent}/sdcardfs-bench.XXXXXX"]).removesuffix("\n")
    layout = Layout(PurePath(top))
    with undoing(lambda: shell.run(["rm", "-rf", layout.top])):
        shell.run(["mkdir", "-p", layout.mount_point, layout.covered, layout.view("write")])
        shell.write(layout.packages_list, f"{GAME} {GAME_UID}\n{OTHER} {OTHER_UID}\n")
        shell.run(["chmod", "-R", "a+rX", layout.top])
        yield layout


@contextmanager
def in_use(storage: Storage) -> Iterator[Storage]:
    with undoing(storage.release):
        storage.reset()
        yield storage
