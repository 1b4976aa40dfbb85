# SPDX-License-Identifier: Apache-2.0
"""A run's figures as text, for the terminal and the page."""

from collections import Counter
from collections.abc import Sequence

from sdcardfs_perf.layout import WHERE
from sdcardfs_perf.results import Results, Setup, Spread, Unit, Workload

_STEPS = {
    "instructions": ((1e9, " G"), (1e6, " M"), (1e3, " k"), (1, "")),
    "ns": ((1e9, " s"), (1e6, " ms"), (1e3, " us"), (1, " ns")),
}


def significant(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def amount(value: float, unit: Unit) -> str:
    steps = _STEPS[unit]
    size, suffix = next((step for step in steps if value >= step[0]), steps[-1])
    return significant(value / size) + suffix


def spread(values: Spread) -> str:
    return f"±{values.relative:.0%}" if values.rounds > 1 else ""


def method(results: Results) -> str:
    setup = results.setup
    # Fewer than planned, if the run ended early.
    counts = Counter((sample.workload, sample.place) for sample in results.samples).values()
    least, most = min(counts, default=0), max(counts, default=0)
    count = most if least == most else f"{least} to {most}"
    rounds = f"Medians of {count} interleaved rounds; ± is half their range."
    if most == 1:
        rounds = "One round, so the spread is unknown."
    if setup.unit == "instructions":
        return (
            "Costs are instructions in an emulated guest, run by app, kernel and daemon together: "
            f"a count, not time, and not a device's. {rounds}"
        )
    machine = {"host": "on the host", "guest": "in the guest, not a device's"}
    return f"Costs are wall time {machine.get(setup.target, 'on the device')}. {rounds}"


def setting(setup: Setup) -> str:
    renames = ", with a rename elsewhere before each operation" * setup.renames
    return WHERE.get(setup.where, setup.where) + renames


def notes(setup: Setup) -> list[str]:
    """What the columns stand for."""
    groups = {workload.group for workload in setup.workloads}
    lines = [] if "app" in groups else [f"On {setup.storage}."]
    if groups - {"app", "covers"}:
        lines.append(f"The tiers are {setting(setup)}.")
    if "covers" in groups:
        lines.append(f"In the group covers, the tiers are {WHERE['cover']}.")
    return lines + [f"{place.name}: {place.note}." for place in setup.places if place.note]


def columns(rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """Aligns the first `left` columns to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def listing(workloads: Sequence[Workload]) -> str:
    rows = [("GROUP", "WORKLOAD", "ONE OPERATION IS")]
    return columns(rows + [(w.group, w.name, w.operation) for w in workloads], left=3)


def table(results: Results) -> str:
    setup = results.setup
    base, *others = setup.places

    def cell(values: Spread | None, text: str) -> str:
        return f"{text} {spread(values):>4}" if values and values.rounds > 1 else text

    rows = [["workload", base.name, *(p.name + "*" * p.checks_uid for p in others)]]
    for workload in results.measured():
        cost = results.cost(workload.name, base.name)
        row = [workload.name, cell(cost, amount(cost.median, setup.unit) if cost else "-")]
        for place in others:
            ratio = results.ratio(workload.name, place.name)
            row.append(cell(ratio, f"{significant(ratio.median)}x" if ratio else "-"))
        rows.append(row)
    return "\n".join(
        [
            columns(rows),
            "",
            f"{base.name}: the cost of one operation. Others: theirs over that; lower is better.",
            method(results).replace(". ", ".\n"),
            "* checks each caller by Android's rules.",
            *notes(setup),
            *(f"Left out {name}: {reason}" for name, reason in setup.omitted.items()),
        ]
    )
