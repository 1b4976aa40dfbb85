# SPDX-License-Identifier: Apache-2.0
"""The table of launch costs, with one group of columns for each file system."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_COLUMN_GAP = "  "
_GROUP_GAP = " | "


@dataclass(frozen=True)
class Cost:
    instructions: int
    # None where there is no daemon.
    requests: int | None = None


def side_by_side(costs: Mapping[str, Mapping[str, Cost]], baseline: str) -> str:
    """Formats costs[file system][workload], with ratios to the file system `baseline`."""
    base = costs[baseline]
    groups = [
        _group("", [["workload", *base]], left=True),
        _group(baseline, [_instructions(list(base.values()))]),
    ]
    for name, by_workload in costs.items():
        if name == baseline:
            continue
        own = [by_workload[workload] for workload in base]
        ratios = [
            f"{cost.instructions / reference.instructions:.2f}x"
            for cost, reference in zip(own, base.values(), strict=True)
        ]
        requests = ["-" if cost.requests is None else f"{cost.requests:,}" for cost in own]
        groups.append(_group(name, [_instructions(own), ["ratio", *ratios], ["reqs", *requests]]))
    return "\n".join(_GROUP_GAP.join(row).rstrip() for row in zip(*groups, strict=True))


def legend(baseline: str) -> str:
    return (
        "Minstr: millions of guest instructions run by game, kernel and daemon. A count, not time."
        "\n        It includes the game's CRC checks and inflating, the same in every column."
        f"\nratio:  instructions relative to {baseline}."
        "\nreqs:   requests that reached the daemon."
    )


def _instructions(costs: Sequence[Cost]) -> list[str]:
    return ["Minstr", *(f"{cost.instructions / 1e6:,.1f}" for cost in costs)]


def _group(title: str, columns: Sequence[Sequence[str]], *, left: bool = False) -> list[str]:
    """Lines of one width: the title, the columns' headings, a rule and their other cells."""
    align = str.ljust if left else str.rjust
    padded = [[align(cell, max(map(len, column))) for cell in column] for column in columns]
    rows = [_COLUMN_GAP.join(row) for row in zip(*padded, strict=True)]
    width = max(len(title), len(rows[0]))
    heading, *body = (align(row, width) for row in rows)
    return [title.ljust(width), heading, "-" * width, *body]
