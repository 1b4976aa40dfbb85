# SPDX-License-Identifier: Apache-2.0
"""A game's launch on ext4 and in each tier. ./dev demo runs this in the counting guest."""

import argparse
import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sdcardfs_perf import launcher, table
from sdcardfs_perf.launcher import Content, Launch, Mode
from sdcardfs_perf.mount import MEDIA_RW, TIERS, Mount, mounted
from sdcardfs_perf.process import PerfError, run

BASELINE = "ext4"
GAME, GAME_UID = "com.example.game", 10057
OTHER, OTHER_UID = "com.example.other", 10058

LOWER = Path("/data/media")
MOUNT_POINT = Path("/mnt/demo")
PACKAGES_LIST = Path("/data/system/packages.list")
OBB = Path(f"0/Android/obb/{GAME}/main.1.{GAME}.obb")
LOOSE = OBB.with_name("loose")
MODES: tuple[tuple[Mode, str, Path], ...] = (("obb", "OBB", OBB), ("loose", "loose", LOOSE))

# Small, since every byte is checked sixteen times under emulation.
MEBIBYTES = 32
ASSETS = 600


@dataclass
class Results:
    content: Content | None = None
    costs: dict[str, dict[str, table.Cost]] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)

    def add(self, place: str, workload: str, launch: Launch, requests: int | None) -> None:
        self.content = self.content or launch.content
        if launch.content != self.content:
            raise PerfError(f"{workload} loaded {launch.content}, not {self.content}")
        # Not elapsed_ns: that also holds the clock's skips while the guest waits for its disk.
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


@contextmanager
def failing_as(subject: str) -> Iterator[None]:
    """Puts `subject` before the message of any failure in the block."""
    try:
        yield
    except PerfError as error:
        raise PerfError(f"{subject}: {error}") from error
    except OSError as error:
        reason = f"{error.filename}: {error.strerror}" if error.filename else error
        raise PerfError(f"{subject}: {reason}") from error


def install_game(own_obb: Path | None) -> None:
    MOUNT_POINT.mkdir()
    PACKAGES_LIST.parent.mkdir(exist_ok=True)
    PACKAGES_LIST.write_text(
        "".join(
            f"{package} {uid} 0 /data/user/0/{package} default none\n"
            for package, uid in ((GAME, GAME_UID), (OTHER, OTHER_UID))
        )
    )
    # Readable by all, so that the game can also launch from ext4 itself.
    os.umask(0o002)
    LOWER.mkdir()
    run(["chattr", "+F", LOWER])
    obb = LOWER / OBB
    obb.parent.mkdir(parents=True)
    if own_obb:
        say(f"copying {own_obb}")
        shutil.copyfile(own_obb, obb)
    else:
        say(f"generating an OBB of {MEBIBYTES} MiB with {ASSETS} assets")
        launcher.generate(obb, mebibytes=MEBIBYTES, assets=ASSETS)
    say("unpacking it into loose files")
    launcher.unpack(obb, LOWER / LOOSE)
    run(["chown", "-R", f"{MEDIA_RW}:{MEDIA_RW}", LOWER])


@contextmanager
def serving(place: str) -> Iterator[Mount | None]:
    if place == BASELINE:
        yield None
    else:
        with mounted(LOWER, MOUNT_POINT, packages_list=PACKAGES_LIST, tier=place) as mount:
            yield mount


def measure(place: str, results: Results) -> None:
    for mode, label, relative in MODES:
        say(f"{place}: {label} launch, cold then warm")
        # A mount for each mode, since dropping caches empties neither the daemon nor the maps.
        with serving(place) as mount:
            path = (mount.path if mount else LOWER) / relative
            launcher.drop_caches()
            counted = mount.daemon_requests() if mount else 0
            for state in ("cold", "warm"):
                launch = launcher.launch(mode, path, GAME_UID)
                requests = None
                if mount:
                    requests = mount.daemon_requests() - counted
                    counted += requests
                results.add(place, f"{label}, {state}", launch, requests)
            if mount and mode == "obb":
                results.refusals[place] = launcher.refusal(path, OTHER_UID)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--obb", type=Path, metavar="FILE", help="your own OBB, in zip format")
    arguments = parser.parse_args()
    if "SDCARDFS_EXT_GUEST" not in os.environ:
        say("this writes to /data and drops caches, so it runs only in the guest: use ./dev demo")
        return 1
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    results = Results()
    try:
        with failing_as("installing the game"):
            install_game(arguments.obb)
        for place in (BASELINE, *TIERS):
            with failing_as(place if place == BASELINE else f"tier {place}"):
                measure(place, results)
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
