# SPDX-License-Identifier: Apache-2.0
"""sdcardfs-bench compare: what changed between two runs, beyond their noise."""

import argparse
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from sdcardfs_perf import options, results, summary
from sdcardfs_perf.mount import TIERS
from sdcardfs_perf.process import PerfError
from sdcardfs_perf.results import Results, Spread, Unit

# A few rounds can agree by chance, so nothing smaller than this is a change.
_LEAST_CHANGE = {"instructions": 0.02, "ns": 0.10}
_SUITE = "sdcardfs-bench"


@dataclass(frozen=True)
class Pair:
    workload: str
    place: str
    before: Spread
    after: Spread
    unit: Unit
    least_change: float

    @property
    def change(self) -> float:
        return self.after.median / self.before.median - 1

    @property
    def is_beyond_noise(self) -> bool:
        """The ranges are apart, and the medians further apart than the ranges are wide."""
        before, after = self.before, self.after
        apart = before.high < after.low or after.high < before.low
        widest = max(before.high - before.low, after.high - after.low)
        moved = abs(after.median - before.median) > widest
        return apart and moved and abs(self.change) > self.least_change

    @property
    def is_regression(self) -> bool:
        """The baseline and the peers are not ours to regress."""
        return self.is_beyond_noise and self.change > 0 and self.place in TIERS


def pairs(before: Results, after: Results, threshold: float | None = None) -> Iterator[Pair]:
    unit = after.setup.unit
    least_change = _LEAST_CHANGE[unit] if threshold is None else threshold
    if before.setup.unit != unit:
        raise PerfError("one run counted instructions and the other measured time")
    sizes = {workload.name: workload.parameters for workload in before.setup.workloads}
    for workload in after.measured():
        if sizes.get(workload.name) == workload.parameters:
            for place in after.setup.places:
                old, new = (run.cost(workload.name, place.name) for run in (before, after))
                if old and new:
                    yield Pair(workload.name, place.name, old, new, unit, least_change)


def report(before: Results, after: Results, compared: Sequence[Pair]) -> str:
    lines = []
    for fact in ("hardware", "kernel", "storage"):
        if (old := getattr(before.setup, fact)) != (new := getattr(after.setup, fact)):
            lines.append(f"The {fact} differs: {old}, then {new}.")
    if (old := summary.setting(before.setup)) != (new := summary.setting(after.setup)):
        lines.append(f"The setting differs: {old}, then {new}.")
    for name, run in (("first", before), ("second", after)):
        if run.stopped:
            lines.append(f"The {name} run ended early: {run.stopped}.")
        if alone := len({(s.workload, s.place) for s in run.samples}) - len(compared):
            lines.append(f"{alone} figures of the {name} run have no match of the same size.")

    rows = [["workload", "place", "before", "after", "change", ""]]
    for pair in compared:
        if pair.is_beyond_noise:
            costs = [
                f"{summary.amount(cost.median, after.setup.unit)} {summary.spread(cost)}"
                for cost in (pair.before, pair.after)
            ]
            verdict = "REGRESSION" if pair.is_regression else ""
            rows.append([pair.workload, pair.place, *costs, f"{pair.change:+.1%}", verdict])
    if len(rows) > 1:
        lines.append(summary.columns(rows, left=2))
    what = "instruction counts" if after.setup.unit == "instructions" else "times"
    worse = sum(pair.is_regression for pair in compared)
    lines.append(
        f"Of {len(compared)} {what}, {len(rows) - 1} changed beyond the noise. "
        f"Regressions in sdcardfs-ext: {worse}."
    )
    return "\n".join(lines)


def junit(compared: Sequence[Pair], problem: str | None) -> str:
    """A test case for each figure of a tier, and one for the runs as a whole."""
    ours = [pair for pair in compared if pair.place in TIERS]
    failures = sum(pair.is_regression for pair in ours)
    counts = {"tests": len(ours) + 1, "failures": failures, "errors": int(bool(problem))}
    suite = ElementTree.Element("testsuite", {k: str(n) for k, n in counts.items()}, name=_SUITE)
    whole = ElementTree.SubElement(suite, "testcase", classname=_SUITE, name="comparable")
    if problem:
        printable = "".join(c if c.isprintable() else "?" for c in problem)
        ElementTree.SubElement(whole, "error", message=printable)
    for pair in ours:
        names = {"classname": f"{_SUITE}.{pair.place}", "name": pair.workload}
        case = ElementTree.SubElement(suite, "testcase", names)
        old, new = (summary.amount(c.median, pair.unit) for c in (pair.before, pair.after))
        figures = f"{old}, then {new}: {pair.change:+.1%}"
        if pair.is_regression:
            ElementTree.SubElement(
                case, "failure", message=f"{figures}, over {pair.least_change:.1%}"
            )
        ElementTree.SubElement(case, "system-out").text = figures
    ElementTree.indent(suite)
    return ElementTree.tostring(suite, encoding="unicode", xml_declaration=True) + "\n"


def _percentage(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / 100
    except ValueError:
        share = math.nan
    if not 0 <= share < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a percentage of 0 or more")
    return share


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"{options.program()} compare",
        description="Exits with 1 if a tier got slower, and with 2 if the runs cannot be compared.",
    )
    for name in ("before", "after"):
        parser.add_argument(name, type=Path, help="a results.json, or its directory")
    parser.add_argument(
        "--threshold",
        type=_percentage,
        metavar="PERCENT",
        help="the least change that counts; default: 2 for counts and 10 for times",
    )
    parser.add_argument("--junit", type=Path, metavar="FILE", help="write JUnit XML there")
    arguments = parser.parse_args(argv)

    compared: list[Pair] = []
    problem = None
    try:
        before, after = results.load(arguments.before), results.load(arguments.after)
        if not (compared := list(pairs(before, after, arguments.threshold))):
            raise PerfError("the runs have no workload of the same size in common")
        print(report(before, after, compared))
        # What it did not reach may have got slower.
        if after.stopped:
            raise PerfError(f"the second run ended early: {after.stopped}")
    except PerfError as error:
        problem = str(error)
    try:
        if arguments.junit:
            results.replace(arguments.junit, junit(compared, problem))
    except PerfError as error:
        parser.exit(2, f"bench: {error}\n")
    if any(pair.is_regression for pair in compared):
        return 1
    if problem:
        parser.exit(2, f"bench: {problem}\n")
    return 0
