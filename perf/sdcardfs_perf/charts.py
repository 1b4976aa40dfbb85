# SPDX-License-Identifier: Apache-2.0
"""Bar charts and flame graphs, as SVG that needs no script."""

import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape

from sdcardfs_perf.profiler import KERNEL_MARK
from sdcardfs_perf.results import Results
from sdcardfs_perf.summary import significant

_OURS = {"bpf": "#0b5cad", "passthrough": "#5a9bd8", "none": "#a9c9e8"}
_PEER = "#b3b3b3"
_INK = "#1c1c1c"
_ROW = 17

_CHART_WIDTH, _LABELS, _VALUES = 340, 108, 48
_FLAME_WIDTH = 1100
# Narrower frames are left out.
_LEAST_PIXELS = 2
_PIXELS_PER_LETTER = 6.8


def _svg(width: int, height: int, label: str, body: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'role="img" aria-label="{escape(label)}" font-family="sans-serif" font-size="12" '
        f'fill="{_INK}">{body}</svg>'
    )


def ratios(results: Results, workload: str) -> str:
    """A bar for each file system, from the baseline's line on a logarithmic scale."""
    places = [place.name for place in results.setup.places[1:]]
    bars = {place: ratio for place in places if (ratio := results.ratio(workload, place))}
    # At least a factor of 4, or noise would fill the chart.
    low = math.log(min([1, *(ratio.low for ratio in bars.values())]))
    high = math.log(max([4, *(ratio.high for ratio in bars.values())]))

    def x(ratio: float) -> float:
        return _LABELS + (math.log(ratio) - low) / (high - low) * (_CHART_WIDTH - _LABELS - _VALUES)

    parts = [f'<text y="13" font-weight="bold">{escape(workload)}</text>']
    for row, (place, ratio) in enumerate(bars.items()):
        y = 22 + row * _ROW
        start, end = sorted((x(1), x(ratio.median)))
        parts.append(
            f'<text x="{_LABELS - 6}" y="{y + 11}" text-anchor="end">{escape(place)}</text>'
            f'<rect x="{start:.1f}" y="{y}" width="{max(end - start, 1.5):.1f}" height="13" '
            f'fill="{_OURS.get(place, _PEER)}"/>'
            f'<path d="M{x(ratio.low):.1f} {y + 6.5}H{x(ratio.high):.1f}" stroke="{_INK}"/>'
            f'<text x="{max(end, x(ratio.high)) + 4:.1f}" y="{y + 11}">'
            f"{significant(ratio.median)}&#215;</text>"
        )
    height = 24 + len(bars) * _ROW
    parts.append(f'<path d="M{x(1):.1f} 19V{height}" stroke="{_INK}"/>')
    label = f"{workload}: cost relative to {results.baseline}"
    return _svg(_CHART_WIDTH, height + 2, label, "".join(parts))


@dataclass
class _Frame:
    samples: int = 0
    callees: dict[str, "_Frame"] = field(default_factory=dict)


def flame_graph(stacks: Mapping[str, int]) -> str:
    """Callers above their callees, each as wide as its share of the samples."""
    top = _Frame()
    for stack, samples in stacks.items():
        frame = top
        frame.samples += samples
        for name in stack.split(";"):
            frame = frame.callees.setdefault(name, _Frame())
            frame.samples += samples
    scale = _FLAME_WIDTH / max(top.samples, 1)

    def place(frame: _Frame, x: float, depth: int) -> Iterator[tuple[str, int, float, int]]:
        for name, callee in sorted(frame.callees.items()):
            if callee.samples * scale >= _LEAST_PIXELS:
                yield name, callee.samples, x, depth
                yield from place(callee, x, depth + 1)
            x += callee.samples * scale

    boxes = list(place(top, 0, 0))
    parts = []
    for marked, samples, x, depth in boxes:
        name, width, y = marked.removesuffix(KERNEL_MARK), samples * scale, depth * _ROW
        hue = 28 if name != marked else 205
        shade = 68 + zlib.crc32(name.encode()) % 16
        fill = f"hsl({hue},75%,{shade}%)" if depth else "#d9d9d9"
        letters = int((width - 4) / _PIXELS_PER_LETTER)
        parts.append(
            f"<g><title>{escape(name)}: {samples / top.samples:.1%}</title>"
            f'<rect x="{x:.1f}" y="{y}" width="{width - 0.5:.1f}" height="16" fill="{fill}"/>'
            f'<text x="{x + 2:.1f}" y="{y + 12}" font-family="monospace" font-size="11">'
            f"{escape(name[:letters]) if letters > 2 else ''}</text></g>"
        )
    rows = max((depth for *_, depth in boxes), default=0) + 1
    return _svg(_FLAME_WIDTH, rows * _ROW, "Flame graph", "".join(parts))
