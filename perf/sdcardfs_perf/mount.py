# SPDX-License-Identifier: Apache-2.0
"""The file systems that are compared, each mounted for one `with` block."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import PurePath

from sdcardfs_perf.layout import GAME_UID, MEDIA_RW, VIEWS, Layout
from sdcardfs_perf.process import Command, CommandError, PerfError, Shell, wait_until

TIERS = ("bpf", "passthrough", "none")
MODELS = ("model", "model-cached")
OVERLAYFS = "overlayfs"

# Generous, since a guest that counts instructions skips ahead whenever it is idle.
_EXIT_SECONDS = 120
# A day. Nothing changes the lower tree under a mounted peer, so its caches stay right.
CACHED = 86400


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


@dataclass(frozen=True)
class _ExampleMount(Mount):
    program: str = ""

    def requests(self) -> Counter[str]:
        command = [self.program, "--stats", str(self.path)]
        return self.shell.run_json(command, lambda stats: Counter(dict(stats["requests"])))


@dataclass(frozen=True)
class FileSystem:
    name: str
    # The program and its options, which the source and the mount point follow.
    command: tuple[str, ...]
    # What a reader of its figures must know.
    note: str = ""

    @property
    def checks_uid(self) -> bool:
        """Whether it applies Android's rules to each caller, beyond the modes of the files."""
        return self.name in TIERS

    @contextmanager
    def mounted(self, shell: Shell, layout: Layout) -> Iterator[Mount]:
        """Leaving the block unmounts, and waits for the daemon's end."""
        paths = self._mount_points(layout)
        self._start(shell, layout)
        try:
            mount = self._find(shell, layout)
            yield mount
            shell.run(["umount", *paths])
        except BaseException:
            # The first failure is the one to report.
            with suppress(PerfError):
                shell.run(["umount", "-l", *paths])
            raise
        late = f"the daemon did not end when {paths[0]} was unmounted"
        wait_until(lambda: all(_has_ended(shell, pid) for pid in mount.pids), _EXIT_SECONDS, late)

    def _mount_points(self, layout: Layout) -> list[PurePath]:
        """The first is the one to measure."""
        return [layout.mount_point]

    def _start(self, shell: Shell, layout: Layout) -> None:
        # passthrough_hp holds a descriptor for each file that the kernel knows.
        unlimited = ["sh", "-c", 'ulimit -n 1048576 2>/dev/null; exec "$@"', "sh"]
        shell.run([*unlimited, *self.command, layout.lower, layout.mount_point])

    def _find(self, shell: Shell, layout: Layout) -> Mount:
        path = self._mount_points(layout)[0]
        for pid in shell.pids_of(self.command[0]):
            if str(path) in shell.read(f"/proc/{pid}/cmdline").split("\0"):
                if self.name.startswith(("stackfs", "extfuse-")):
                    return _ExampleMount(shell, path, (pid,), program=self.name)
                return Mount(shell, path, (pid,))
        raise PerfError(f"{self.name} ended as soon as it had mounted")


@dataclass(frozen=True)
class _Model(FileSystem):
    # Mounted for a tier to cover.
    is_covered: bool = False

    def _mount_points(self, layout: Layout) -> list[PurePath]:
        return [layout.covered if self.is_covered else layout.mount_point]

    def _start(self, shell: Shell, layout: Layout) -> None:
        # It stays in the foreground, and its first line says how the start went.
        background = ["sh", "-c", 'trap "" HUP PIPE; ("$@" </dev/null 2>&1 &) | head -n 1', "sh"]
        command: Command = [*self.command, layout.lower, *self._mount_points(layout)]
        if (line := shell.run([*background, *command]).strip()) != "ready":
            raise CommandError(command, 1, line)


class _Overlay(FileSystem):
    """With all files in the upper layer, so that it stacks on one tree as sdcardfs did."""

    def _start(self, shell: Shell, layout: Layout) -> None:
        # Relative, since a comma or colon in a path would end it.
        options = f"noatime,lowerdir=empty,upperdir={layout.lower.name},workdir=work"
        script = 'cd "$1" && shift && mkdir -p empty work && exec "$@"'
        mount: Command = [*self.command, "-o", options, "overlay", layout.mount_point]
        try:
            shell.run(["sh", "-c", script, "sh", layout.disk, *mount])
        except CommandError as error:
            reason = "the kernel lacks overlayfs, or the lower file system has casefolding"
            raise CommandError(mount, 1, reason) from error

    def _find(self, shell: Shell, layout: Layout) -> Mount:
        return Mount(shell, layout.mount_point)


@dataclass(frozen=True)
class Tier(FileSystem):
    # Top-level folders to cover on the model.
    covers: tuple[str, ...] = ()
    # In place of the per-uid mount.
    views: bool = False

    @contextmanager
    def mounted(self, shell: Shell, layout: Layout) -> Iterator[Mount]:
        if not self.covers:
            with super().mounted(shell, layout) as mount:
                yield mount
            return
        shell.write(layout.covers, "".join(f"{folder}\n" for folder in self.covers))
        model = replace(_model(MODELS[0]), is_covered=True)
        with model.mounted(shell, layout), super().mounted(shell, layout) as mount:
            # Or the figures would be the model's.
            table = shell.read("/proc/self/mounts").splitlines()
            if sum(
                line.startswith("sdcardfs-ext:") and f"/{layout.top.name}/covered/" in line
                for line in table
            ) < len(self.covers):
                raise PerfError(f"the daemon did not cover {', '.join(self.covers)}")
            yield replace(mount, covered=layout.covered)

    def _mount_points(self, layout: Layout) -> list[PurePath]:
        if self.views:
            return [layout.view(name) for name in sorted(VIEWS, key=lambda name: name != "write")]
        return [layout.mount_point]

    def _start(self, shell: Shell, layout: Layout) -> None:
        options = (
            [f"--runtime-root={layout.top}", "-w"]
            if self.views
            else [f"--mount={layout.mount_point}"]
        )
        options += [f"--packages-list={layout.packages_list}", f"--state-dir={layout.top}/state"]
        if self.covers:
            options += [f"--covers={layout.covers}", f"--cover-root={layout.covered}/0"]
        shell.run([*self.command, *options, layout.lower, "emulated"])

    def _find(self, shell: Shell, layout: Layout) -> Mount:
        path = self._mount_points(layout)[0]
        accel, mount = status_of(shell, path)
        if accel != self.name:
            raise PerfError(f"asked for the {self.name} tier, but {path} is served by {accel}")
        return mount


def status_of(shell: Shell, path: PurePath) -> tuple[str, SdcardMount]:
    """The tier that serves `path`, and the mount."""
    return shell.run_json(
        ["sdcardctl", "status", path, "--json"],
        lambda reply: (
            str(reply["accel"]),
            SdcardMount(shell, path, (int(reply["pid"]), int(reply["supervisor_pid"]))),
        ),
    )


def tier(name: str) -> Tier:
    ids = ("-u", str(MEDIA_RW), "-g", str(MEDIA_RW))
    return Tier(name, ("sdcardfs-ext", *ids, "-m", f"--accel={name}"))


def _model(name: str, *options: str) -> _Model:
    command = ("mediaprovider-model", *options, f"--uid={MEDIA_RW}", f"--all-files={GAME_UID}")
    note = "a model of stock Android's daemon, without its Java, in a shared folder"
    return _Model(name, command, note + (", with no passthrough" if options else ""))


def _peer(program: str, *options: str) -> FileSystem:
    return FileSystem(program, (program, *options))


# The configurations of each, fastest first.
CONFIGURATIONS: dict[str, list[FileSystem]] = {
    **{name: [tier(name)] for name in TIERS},
    MODELS[0]: [_model(MODELS[0])],
    MODELS[1]: [_model(MODELS[1], "--no-passthrough")],
    OVERLAYFS: [_Overlay(OVERLAYFS, ("mount", "-t", "overlay"))],
    "stackfs": [
        _peer("stackfs", "--config=allopt"),
        _peer("stackfs", "--config=opt", f"--timeout={CACHED}"),
    ],
    "passthrough_hp": [_peer("passthrough_hp", "-o", "allow_other")],
    "bindfs": [
        _peer(
            *("bindfs", "--multithreaded", "--create-as-mounter", "--xattr-none"),
            *("-o", "kernel_cache,big_writes,hard_remove"),
            *("-o", ",".join(f"{x}_timeout={CACHED}" for x in ("entry", "attr", "negative"))),
        )
    ],
    "mergerfs": [
        _peer(
            *("mergerfs", "-o", "allow_other,use_ino,xattr=nosys,minfreespace=0"),
            # With cache.writeback, fsync can give EPERM to a writer who does not own the file.
            *("-o", "cache.files=full,cache.readdir=true"),
            *("-o", ",".join(f"cache.{x}={CACHED}" for x in ("entry", "attr", "negative_entry"))),
        )
    ],
}


def first_that_mounts(
    candidates: list[FileSystem], shell: Shell, layout: Layout
) -> FileSystem | str:
    """The fastest configuration that works here, or why none does."""
    reason = ""
    for candidate in candidates:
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
