# SPDX-License-Identifier: Apache-2.0
"""The file systems that are compared, each mounted for one `with` block."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import PurePath

from sdcardfs_perf.process import CommandError, PerfError, Shell, wait_until

TIERS = ("bpf", "passthrough", "none")
MEDIA_RW = 1023

# Generous, since a guest that counts instructions skips ahead whenever it is idle.
_EXIT_SECONDS = 120
# A day. Nothing changes the lower tree under a mounted peer, so its caches stay right.
_CACHED = 86400


@dataclass(frozen=True)
class Layout:
    """The benchmark's directory on the machine under test."""

    top: PurePath

    # At the same depth, so that a path costs the baseline as many components as the others.
    @property
    def lower(self) -> PurePath:
        return self.top / "disk/media"

    @property
    def mount_point(self) -> PurePath:
        return self.top / "fuse/media"

    @property
    def covered(self) -> PurePath:
        """Stands for MediaProvider's mount. It holds only the empty folders that get covers."""
        return self.top / "covered/media"

    @property
    def packages_list(self) -> PurePath:
        return self.top / "packages.list"

    @property
    def covers(self) -> PurePath:
        return self.top / "covers"

    @property
    def grants(self) -> PurePath:
        return self.top / "grants"


@dataclass(frozen=True)
class Mount:
    shell: Shell
    path: PurePath
    # The daemon's processes. The lower file system has none.
    pids: tuple[int, ...] = ()
    # The tree that has this mount's covers, if there are any.
    covered: PurePath | None = None

    @property
    def root(self) -> PurePath:
        """Where an app's paths start."""
        return self.covered or self.path

    def requests(self) -> Counter[str] | None:
        """Those that have reached the daemon, by type, if it counts them."""
        return None

    def resident_kib(self) -> int | None:
        """Pages that the processes share count for each."""
        status = "".join(self.shell.read(f"/proc/{pid}/status") for pid in self.pids)
        return sum(map(int, re.findall(r"^VmRSS:\s*(\d+)", status, re.MULTILINE))) or None


class SdcardMount(Mount):
    def requests(self) -> Counter[str]:
        return self.shell.run_json(
            ["sdcardctl", "stats", self.path, "--json"],
            lambda stats: Counter({op: int(n["daemon"]) for op, n in stats["operations"].items()}),
        )


class _StackfsMount(Mount):
    def requests(self) -> Counter[str]:
        command = ["stackfs", "--stats", str(self.path)]
        return self.shell.run_json(command, lambda stats: Counter(dict(stats["requests"])))


@dataclass(frozen=True)
class FileSystem:
    name: str
    # The program and its options, which the source and the mount point follow.
    command: tuple[str, ...]
    # Whether to place the layout's covers, which only the tiers can.
    covering: bool = False

    @property
    def checks_uid(self) -> bool:
        """Whether it applies Android's rules to each caller, beyond the modes of the files."""
        return self.name in TIERS

    @contextmanager
    def mounted(self, shell: Shell, layout: Layout) -> Iterator[Mount]:
        """Leaving the block unmounts, and waits for the daemon's end."""
        path = layout.mount_point
        self._start(shell, layout)
        try:
            mount = self._find(shell, layout)
            yield mount
            shell.run(["umount", path])
        except BaseException:
            # The first failure is the one to report.
            with suppress(PerfError):
                shell.run(["umount", "-l", path])
            raise
        late = f"the daemon did not end when {path} was unmounted"
        wait_until(lambda: all(_has_ended(shell, pid) for pid in mount.pids), _EXIT_SECONDS, late)

    def _start(self, shell: Shell, layout: Layout) -> None:
        # passthrough_hp holds a descriptor for each file that the kernel knows.
        unlimited = ["sh", "-c", 'ulimit -n 1048576 2>/dev/null; exec "$@"', "sh"]
        shell.run([*unlimited, *self.command, layout.lower, layout.mount_point])

    def _find(self, shell: Shell, layout: Layout) -> Mount:
        path = layout.mount_point
        for pid in shell.pids_of(self.command[0]):
            if str(path) in shell.read(f"/proc/{pid}/cmdline").split("\0"):
                return (_StackfsMount if self.name == "stackfs" else Mount)(shell, path, (pid,))
        raise PerfError(f"{self.name} ended as soon as it had mounted")


class _Tier(FileSystem):
    def _start(self, shell: Shell, layout: Layout) -> None:
        options = [f"--mount={layout.mount_point}", f"--packages-list={layout.packages_list}"]
        options.append(f"--state-dir={layout.top}/state")
        if self.covering:
            options += [f"--covers={layout.covers}", f"--cover-root={layout.covered}/0"]
            options.append(f"--grants={layout.grants}")
        shell.run([*self.command, *options, layout.lower, "emulated"])

    def _find(self, shell: Shell, layout: Layout) -> Mount:
        path = layout.mount_point
        accel, mount = status_of(shell, path)
        if accel != self.name:
            raise PerfError(f"asked for the {self.name} tier, but {path} is served by {accel}")
        return replace(mount, covered=layout.covered) if self.covering else mount


def status_of(shell: Shell, path: PurePath) -> tuple[str, SdcardMount]:
    """The tier that serves `path`, and the mount."""
    return shell.run_json(
        ["sdcardctl", "status", path, "--json"],
        lambda reply: (
            str(reply["accel"]),
            SdcardMount(shell, path, (int(reply["pid"]), int(reply["supervisor_pid"]))),
        ),
    )


def tier(name: str) -> FileSystem:
    ids = ("-u", str(MEDIA_RW), "-g", str(MEDIA_RW))
    return _Tier(name, ("sdcardfs-ext", *ids, "-m", f"--accel={name}"))


def _peer(program: str, *options: str) -> FileSystem:
    return FileSystem(program, (program, *options))


# The configurations of each, fastest first.
CONFIGURATIONS = {
    **{name: [tier(name)] for name in TIERS},
    "stackfs": [
        _peer("stackfs", "--config=allopt"),
        _peer("stackfs", "--config=opt", f"--timeout={_CACHED}"),
    ],
    "passthrough_hp": [_peer("passthrough_hp", "-o", "allow_other")],
    "bindfs": [
        _peer(
            *("bindfs", "--multithreaded", "--create-as-mounter", "--xattr-none"),
            *("-o", "kernel_cache,big_writes"),
            *("-o", ",".join(f"{x}_timeout={_CACHED}" for x in ("entry", "attr", "negative"))),
        )
    ],
    "mergerfs": [
        _peer(
            *("mergerfs", "-o", "allow_other,use_ino,xattr=nosys,minfreespace=0"),
            # With cache.writeback, fsync can give EPERM to a writer who does not own the file.
            *("-o", "cache.files=full,cache.readdir=true"),
            *("-o", ",".join(f"cache.{x}={_CACHED}" for x in ("entry", "attr", "negative_entry"))),
        )
    ],
}


def first_that_mounts(name: str, shell: Shell, layout: Layout) -> FileSystem | str:
    """The fastest configuration that works here, or why none does."""
    reason = ""
    for candidate in CONFIGURATIONS[name]:
        if not shell.has(candidate.command[0]):
            return f"{candidate.command[0]} is not in PATH"
        try:
            with candidate.mounted(shell, layout):
                return candidate
        except CommandError as error:
            reason = str(error)
    return reason


def _has_ended(shell: Shell, pid: int) -> bool:
    # A zombie has, once its other threads are gone too.
    status = shell.read(f"/proc/{pid}/status")
    return not status or ("\nState:\tZ" in status and "\nThreads:\t1\n" in status)
