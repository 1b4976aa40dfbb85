# SPDX-License-Identifier: Apache-2.0
"""A per-uid mount of sdcardfs-ext that lasts for one `with` block."""

import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from sdcardfs_perf.process import CommandError, PerfError, run, run_json

TIERS = ("bpf", "passthrough", "none")
MEDIA_RW = 1023

# Generous, since a guest that counts instructions skips ahead whenever it is idle.
_EXIT_SECONDS = 120
_SETTLE_READINGS = 20


@dataclass(frozen=True)
class Mount:
    path: Path

    def daemon_requests(self) -> int:
        """The count so far, once it stands still: releases and forgets trail their cause."""
        previous = None
        for _ in range(_SETTLE_READINGS):
            count = run_json(
                ["sdcardctl", "stats", self.path, "--json"],
                lambda stats: int(stats["daemon_requests"]),
            )
            if count == previous:
                return count
            previous = count
        raise PerfError(f"requests keep arriving at {self.path}: something else is using it")


@contextmanager
def mounted(source: Path, path: Path, *, packages_list: Path, tier: str) -> Iterator[Mount]:
    """Serves `source` at `path`. Leaving the block unmounts and waits for the daemon's end."""
    command: list[str | Path] = ["sdcardfs-ext", "-u", str(MEDIA_RW), "-g", str(MEDIA_RW), "-m"]
    command += [f"--mount={path}", f"--packages-list={packages_list}", f"--accel={tier}"]
    command += [source, "emulated"]
    # Not a pipe, which the background daemon would hold open.
    with tempfile.TemporaryFile("a+", errors="replace") as log:
        status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if status != 0:
            log.seek(0)
            raise CommandError(command, status, log.read())

    try:
        accel, pid = run_json(
            ["sdcardctl", "status", path, "--json"],
            lambda reply: (str(reply["accel"]), int(reply["pid"])),
        )
        if accel != tier:
            raise PerfError(f"asked for the {tier} tier, but {path} is served by {accel}")
        with open(os.pidfd_open(pid), "rb", buffering=0) as daemon:
            yield Mount(path)
            run(["umount", path])
            if not select.select([daemon], [], [], _EXIT_SECONDS)[0]:
                signal.pidfd_send_signal(daemon.fileno(), signal.SIGKILL)
                raise PerfError(f"the daemon did not end when {path} was unmounted")
    except BaseException:
        # The first failure is the one to report.
        with suppress(PerfError):
            run(["umount", "--lazy", path])
        raise
