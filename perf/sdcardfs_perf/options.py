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

from sdcardfs_perf.catalog import Catalog, Job
from sdcardfs_perf.mount import CONFIGURATIONS, TIERS

# Set by ./dev bench, to the path of ./dev.
DEV_VARIABLE = "SDCARDFS_EXT_DEV"


@dataclass(frozen=True)
class Options:
    target: str
    out: Path
    quick: bool
    only: list[str]
    places: list[str]
    rounds: int
    scale: float
    casefold: bool
    storage: str | None
    profile: bool
    serial: str | None
    app: str | None
    list_only: bool

    @property
    def counting(self) -> bool:
        return self.target == "guest"

    def jobs(self) -> list[Job]:
        catalog = Catalog(self.counting, self.quick, self.scale)
        return catalog.select(self.only or (["*"] if self.list_only else catalog.default_groups()))


def program() -> str:
    return "./dev bench" if DEV_VARIABLE in os.environ else "sdcardfs-bench"


def parse(argv: Sequence[str]) -> Options:
    parser = _parser()
    given = parser.parse_args(argv)
    on_device = given.app or given.serial or DEV_VARIABLE not in os.environ
    given.target = given.target or ("adb" if on_device else "guest")
    counting = given.target == "guest"
    given.rounds = given.rounds or (2 if given.quick else 3 if counting else 5)
    given.scale = given.scale or (0.0001 if counting or given.quick else 0.005)
    given.places = list(dict.fromkeys(given.places))

    if (given.app or given.serial) and given.target != "adb":
        parser.error("--app and --serial are for --target adb")
    if given.app and (given.only or given.storage or given.casefold or given.list_only):
        parser.error("--app launches one game as it is installed, and no workloads")
    # ./dev acts on these two.
    kernel = [vars(given).pop(name) for name in ("linux", "kernel_image")]
    if any(kernel) and not counting:
        parser.error("--linux and --kernel-image are for --target guest")
    known = TIERS if given.app else tuple(CONFIGURATIONS)
    if unknown := [place for place in given.places if place not in known]:
        parser.error(f"--places takes {', '.join(known)}, not '{unknown[0]}'")
    return Options(**vars(given))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=program(),
        usage="%(prog)s [OPTIONS]\n       %(prog)s compare BEFORE AFTER",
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
    add("--places", metavar="NAME,...", help=f"some of {', '.join(CONFIGURATIONS)}", **names)
    add("--rounds", type=_rounds, metavar="N", help="default: 5, or 3 in the guest")
    add(
        "--scale",
        type=_scale,
        metavar="SHARE",
        help="of the papers' sizes for fio and study; default: 0.005, or 0.0001 in the guest",
    )
    add("--casefold", action="store_true", help="let the lower tree ignore case")
    add("--storage", metavar="DIR", help="default: /data/local/tmp, or a RAM disk on the host")
    add("--profile", action="store_true", help="add a round that records flame graphs")
    add("--serial", help="the device, if adb sees several")
    add("--app", type=_package, metavar="PACKAGE", help="launch this game; reboots the device")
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
