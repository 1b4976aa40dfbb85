# SPDX-License-Identifier: Apache-2.0
"""sdcardfs-bench compare: what changed between two runs, beyond their noise."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sdcardfs_perf import options, results, summary
from sdcardfs_perf.mount import TIERS
from sdcardfs_perf.process import PerfError
from sdcardfs_perf.results import Results, Spread

# A few rounds can agree by chance, so nothing smaller than this is a change.
_LEAST_CHANGE = {"instructions": 0.02, "ns": 0.10}


@dataclass(frozen=True)
class Pair:
    workload: str
    place: str
    before: Spread
    after: Spread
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


def pairs(before: Results, after: Results) -> Iterator[Pair]:
    unit = after.setup.unit
    if before.setup.unit != unit:
        raise PerfError("one run counted instructions and the other measured time")
    sizes = {workload.name: workload.parameters for workload in before.setup.workloads}
    for workload in after.measured():
        if sizes.get(workload.name) == workload.parameters:
            for place in after.setup.places:
                old, new = (run.cost(workload.name, place.name) for run in (before, after))
                if old and new:
                    yield Pair(workload.name, place.name, old, new, _LEAST_CHANGE[unit])


def report(before: Results, after: Results, compared: Sequence[Pair]) -> str:
    lines = []
    for fact in ("hardware", "kernel", "storage"):
        if (old := getattr(before.setup, fact)) != (new := getattr(after.setup, fact)):
            lines.append(f"The {fact} differs: {old}, then {new}.")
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


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog=f"{options.program()} compare",
        description="Exits with 1 if a tier got slower, and with 2 if the runs cannot be compared.",
    )
    for name in ("before", "after"):
        parser.add_argument(name, type=Path, help="a results.json, or its directory")
    arguments = parser.parse_args(argv)
    try:
        before, after = results.load(arguments.before), results.load(arguments.after)
        if not (compared := list(pairs(before, after))):
            raise PerfError("the runs have no workload of the same size in common")
    except PerfError as error:
        parser.exit(2, f"bench: {error}\n")
    print(report(before, after, compared))
    return int(any(pair.is_regression for pair in compared))
