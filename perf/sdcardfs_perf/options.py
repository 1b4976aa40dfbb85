# SPDX-License-Identifier: Apache-2.0
"""The command line."""

import argparse
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sdcardfs_perf import replay
from sdcardfs_perf.catalog import Catalog, Job, OwnGame
from sdcardfs_perf.examples import EXAMPLES
from sdcardfs_perf.layout import WHERE
from sdcardfs_perf.mount import CONFIGURATIONS, TIERS

# Set by ./dev bench, to the path of ./dev.
DEV_VARIABLE = "SDCARDFS_EXT_DEV"
PLACES = CONFIGURATIONS | EXAMPLES


@dataclass(frozen=True)
class Options:
    target: str
    out: Path
    quick: bool
    only: list[str]
    places: list[str]
    rounds: int
    scale: float
    # None for wherever it can be had.
    casefold: bool | None
    lower: str
    where: str
    renames: bool
    time: bool
    game: Path | None
    replay: Path | None
    replay_root: str | None
    storage: str | None
    profile: bool
    serial: str | None
    app: str | None
    fully_drawn: bool
    until_log: str | None
    list_only: bool

    @property
    def counting(self) -> bool:
        return self.target == "guest" and not self.time

    def jobs(self) -> list[Job]:
        game = OwnGame.at(self.game) if self.game else None
        script = replay.load(self.replay, self.replay_root) if self.replay else None
        catalog = Catalog(self.counting, self.quick, self.scale, game, script)
        default = catalog.default_groups(emulated=self.target == "guest")
        return catalog.select(self.only or (["*"] if self.list_only else default))


def program() -> str:
    return "./dev bench" if DEV_VARIABLE in os.environ else "sdcardfs-bench"


def parse(argv: Sequence[str]) -> Options:
    parser = _parser()
    given = parser.parse_args(argv)
    on_device = given.app or given.serial or DEV_VARIABLE not in os.environ
    given.target = given.target or ("adb" if on_device else "guest")
    in_guest = given.target == "guest"
    given.rounds = given.rounds or (2 if given.quick else 3 if in_guest and not given.time else 5)
    given.scale = given.scale or (0.0001 if in_guest or given.quick else 0.005)
    given.places = list(dict.fromkeys(given.places))

    if (given.app or given.serial) and given.target != "adb":
        parser.error("--app and --serial are for --target adb")
    for_workloads = (
        "only",
        "storage",
        "casefold",
        "list_only",
        "where",
        "renames",
        "game",
        "replay",
    )
    if given.app and any(
        getattr(given, name) != parser.get_default(name) for name in for_workloads
    ):
        parser.error("--app launches one game as it is installed, and no workloads")
    if (given.fully_drawn or given.until_log) and not given.app:
        parser.error("--fully-drawn and --until-log are for --app")
    if given.replay_root and not (given.replay and given.replay_root.startswith("/")):
        parser.error("--replay-root takes an absolute path, and is for --replay")
    if given.lower and (given.storage or given.target == "adb"):
        parser.error("--lower is for a disk that the benchmark formats, in the guest or the host")
    given.lower = given.lower or "ext4"
    # ./dev acts on these two.
    kernel = [vars(given).pop(name) for name in ("linux", "kernel_image")]
    if any(kernel) and not in_guest:
        parser.error("--linux and --kernel-image are for --target guest")
    known = TIERS if given.app else tuple(PLACES)
    if unknown := [place for place in given.places if place not in known]:
        parser.error(f"--places takes {', '.join(known)}, not '{unknown[0]}'")
    return Options(**vars(given))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program(),
        usage="%(prog)s [OPTIONS]\n       %(prog)s compare [OPTIONS] BEFORE AFTER",
        description="Measure sdcardfs-ext beside its lower file system and other FUSE daemons. "
        "See docs/performance.md.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "--target",
        choices=("guest", "host", "adb"),
        help="the guest, the default of ./dev bench, counts instructions; the others measure time",
    )
    kernel = parser.add_mutually_exclusive_group().add_argument
    kernel("--linux", choices=("6.1", "6.12"), help="the guest's kernel; default: 6.12")
    kernel("--kernel-image", metavar="FILE", help="boot your own kernel in the guest")
    add("--out", type=Path, default=Path("out/bench"), metavar="DIR", help="default: %(default)s")
    add("--quick", action="store_true", help="small sizes and two rounds")
    add("--list", action="store_true", dest="list_only", help="print the workloads, and run none")
    names: dict[str, Any] = {
        "type": lambda text: text.split(","),
        "action": "extend",
        "default": [],
    }
    add("--only", metavar="NAME,...", help="groups, workloads or patterns", **names)
    add("--places", metavar="NAME,...", help=f"some of {', '.join(PLACES)}", **names)
    add("--rounds", type=_rounds, metavar="N", help="default: 5, or 3 in the guest")
    add(
        "--scale",
        type=_scale,
        metavar="SHARE",
        help="of the papers' sizes for fio and study; default: 0.005, or 0.0001 in the guest",
    )
    add("--time", action="store_true", help="measure time in the guest too, on several CPUs")
    add("--where", choices=WHERE, default="own", help="how the app reaches a tier; default: own")
    add("--renames", action="store_true", help="rename a file elsewhere before each operation")
    add("--lower", choices=("ext4", "f2fs"), help="the lower file system; default: ext4")
    add(
        "--casefold",
        action=argparse.BooleanOptionalAction,
        help="the lower tree ignores case; default: if it can",
    )
    add("--storage", metavar="DIR", help="default: a new disk, or /data/local/tmp on a device")
    add("--game", type=Path, metavar="PATH", help="load every file of your OBB or folder")
    add("--replay", type=Path, metavar="LOG", help="replay the file calls that strace -f recorded")
    add("--replay-root", metavar="DIR", help="replay those below this; default: shared storage")
    add("--profile", action="store_true", help="add a round that records flame graphs")
    add("--serial", help="the device, if adb sees several")
    add("--app", type=_package, metavar="PACKAGE", help="launch this game; reboots the device")
    end = parser.add_mutually_exclusive_group().add_argument
    end("--fully-drawn", action="store_true", help="time --app up to its reportFullyDrawn()")
    end("--until-log", metavar="REGEX", help="time --app up to a message in logcat")
    return parser


def _rounds(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def _scale(text: str) -> float:
    try:
        share = float(text)
    except ValueError:
        share = math.nan
    if not 0 < share <= 10:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0 and up to 10")
    return share


def _package(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*(\.[A-Za-z]\w*)*", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a package name")
    return text
