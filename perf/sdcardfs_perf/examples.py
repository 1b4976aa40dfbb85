# SPDX-License-Identifier: Apache-2.0
"""The file systems of examples/, and Debian's tools for their jobs. Only --places picks these."""

from collections.abc import Iterator
from contextlib import contextmanager

from sdcardfs_perf.layout import GAME_FOLDER, GAME_UID, Layout
from sdcardfs_perf.mount import CACHED, CONFIGURATIONS, FileSystem, Mount
from sdcardfs_perf.process import PerfError, Shell, undoing


class _Union(FileSystem):
    """With the files on the second branch, and the directories above them on both."""

    def _start(self, shell: Shell, layout: Layout) -> None:
        first = layout.top / "first-branch"
        shell.run(["sh", "-c", 'umask 0; mkdir -p "$1"', "sh", first / GAME_FOLDER])
        shell.run([*self.command, f"{first}=NC:{layout.lower}", layout.mount_point])


class _Logger(FileSystem):
    """It logs everything to a file, and mounts over the directory that it mirrors."""

    def _start(self, shell: Shell, layout: Layout) -> None:
        program, *options = self.command
        shell.run([program, "-l", layout.top / "log", layout.mount_point, *options])

    @contextmanager
    def mounted(self, shell: Shell, layout: Layout) -> Iterator[Mount]:
        shell.run(["mount", "--bind", layout.lower, layout.mount_point])
        with (
            undoing(lambda: shell.run(["umount", "-l", layout.mount_point])),
            super().mounted(shell, layout) as mount,
        ):
            yield mount
        script = 'grep -m 1 "Z dropped=" "$1"; rm "$1"'
        if lost := shell.run(["sh", "-c", script, "sh", layout.top / "log"]):
            raise PerfError(f"{self.name} lost events: {lost.strip()}")


def _ours(kind: type[FileSystem], name: str, *options: str) -> FileSystem:
    return kind(name, (name, f"--timeout={CACHED}", *options))


_MERGERFS = CONFIGURATIONS["mergerfs"][0]
_FILE_SYSTEMS = (
    _ours(FileSystem, "extfuse-bindfs", f"--mirror={GAME_UID}", "--force-group=0", "--perms=u+rwX"),
    _ours(_Union, "extfuse-mergerfs", "-o", "minfreespace=0"),
    _ours(_Logger, "extfuse-loggedfs"),
    _Union("mergerfs-2", _MERGERFS.command),
    _Logger("loggedfs", ("loggedfs", "-p", "--", "-o", "big_writes,hard_remove")),
)
EXAMPLES = {each.name: [each] for each in _FILE_SYSTEMS}
