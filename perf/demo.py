# SPDX-License-Identifier: Apache-2.0
"""A game's launch on ext4 and in each tier. ./dev demo runs this in the counting guest."""

import argparse
import errno
import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from sdcardfs_perf import disks, mount, storage, table
from sdcardfs_perf.layout import GAME, GAME_FOLDER, GAME_UID, OTHER, OTHER_UID
from sdcardfs_perf.mount import TIERS, Mount
from sdcardfs_perf.process import CommandError, PerfError, Shell, failing_as
from sdcardfs_perf.storage import Storage

BASELINE = "ext4"
OBB = GAME_FOLDER / f"main.1.{GAME}.obb"
LOOSE = GAME_FOLDER / "loose"
MODES = (("obb", "OBB", OBB), ("loose", "loose", LOOSE))

# Small, since every byte is checked sixteen times under emulation.
MEBIBYTES = 8
ASSETS = 150


@dataclass(frozen=True)
class Content:
    """What a launch loaded, which no mode or file system may change."""

    assets: int
    size: int
    digest: str


@dataclass(frozen=True)
class Launch:
    content: Content
    # The CPU time of the whole system during the launch, if the kernel tells. The elapsed time
    # would also hold the clock's skips while the guest waits for its disk.
    busy_ns: int | None


@dataclass
class Results:
    content: Content | None = None
    costs: dict[str, dict[str, table.Cost]] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)

    def add(self, place: str, workload: str, launch: Launch, requests: int | None) -> None:
        self.content = self.content or launch.content
        if launch.content != self.content:
            raise PerfError(f"{workload} loaded {launch.content}, not {self.content}")
        if not launch.busy_ns:
            raise PerfError("cannot count instructions: the kernel has no /proc/schedstat")
        self.costs.setdefault(place, {})[workload] = table.Cost(launch.busy_ns, requests)

    def report(self) -> str:
        assert self.content
        size = f"{self.content.assets:,} assets, {self.content.size / (1 << 20):,.1f} MiB"
        width = max(map(len, self.refusals), default=0)
        return "\n".join(
            [
                f"{GAME} (uid {GAME_UID}) loads {size}.",
                f"Every launch gave the digest {self.content.digest}.",
                "",
                table.side_by_side(self.costs, BASELINE),
                "",
                table.legend(BASELINE),
                "",
                f"{OTHER} (uid {OTHER_UID}) tries the same OBB just after the game:",
                *(f"  {tier:{width}}  {line}" for tier, line in self.refusals.items()),
            ]
        )


def say(message: str) -> None:
    print(f"demo: {message}", file=sys.stderr, flush=True)


def launch(mode: str, path: PurePath, uid: int) -> Launch:
    return Shell().run_json(
        ["obb-launch", "run", f"--{mode}", path, f"--uid={uid}", "--json"],
        lambda report: Launch(
            Content(report["assets"], report["bytes"], report["digest"]), report.get("busy_ns")
        ),
    )


def refusal(obb: PurePath, uid: int) -> str:
    """The error line of a launch that must not find `obb`."""
    try:
        launch("obb", obb, uid)
    except CommandError as error:
        if error.line.endswith(f"stat {obb}: {os.strerror(errno.ENOENT)}"):
            return error.line
        raise PerfError(f"uid {uid} should get ENOENT from stat, but got: {error}") from error
    raise PerfError(f"uid {uid} was not refused {obb}")


@contextmanager
def phone_storage() -> Iterator[Storage]:
    shell = Shell()
    (device,) = disks.guest_partitions(shell, 1)
    with storage.workplace(shell, "/data") as layout:
        disk = disks.Partition(shell, layout, disks.Format(BASELINE, casefold=True), device)
        with storage.in_use(disk):
            yield disk


def install_game(lower: Storage, own_obb: Path | None) -> None:
    obb, loose = (lower.layout.lower / path for path in (OBB, LOOSE))
    if own_obb:
        say(f"copying {own_obb}")
        shutil.copyfile(own_obb, obb)
    else:
        say(f"generating an OBB of {MEBIBYTES} MiB with {ASSETS} assets")
        sizes = [f"--size={MEBIBYTES}", f"--assets={ASSETS}"]
        lower.shell.run(["obb-launch", "generate", "--obb", obb, *sizes])
    say("unpacking it into loose files")
    lower.shell.run(["obb-launch", "unpack", "--obb", obb, "--loose", loose])
    lower.hand_over(obb.parent)


def measure(lower: Storage, place: str, results: Results) -> None:
    shell, layout = lower.shell, lower.layout
    lower.drop_caches()
    with (
        nullcontext(Mount(shell, layout.lower))
        if place == BASELINE
        else mount.tier(place).mounted(shell, layout)
    ) as served:
        before = served.requests()
        # The two modes share no file, so the first leaves the second cold.
        for mode, label, relative in MODES:
            say(f"{place}: {label} launch, cold then warm")
            for state in ("cold", "warm"):
                launched = launch(mode, served.path / relative, GAME_UID)
                after = served.requests()
                requests = None if before is None or after is None else (after - before).total()
                results.add(place, f"{label}, {state}", launched, requests)
                before = after
        if place != BASELINE:
            line = refusal(served.path / OBB, OTHER_UID)
            results.refusals[place] = line.replace(f"{served.path}/", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--obb", type=Path, metavar="FILE", help="your own OBB, in zip format")
    arguments = parser.parse_args()
    if "SDCARDFS_EXT_GUEST" not in os.environ:
        say("this formats the disk of /data, so it runs only in the guest: use ./dev demo")
        return 1
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    results = Results()
    try:
        with phone_storage() as lower:
            with failing_as("installing the game"):
                install_game(lower, arguments.obb)
            for place in (BASELINE, *TIERS):
                with failing_as(place if place == BASELINE else f"tier {place}"):
                    measure(lower, place, results)
    except PerfError as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 128 + signal.SIGINT
    print(f"\n{results.report()}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
