# SPDX-License-Identifier: Apache-2.0
"""index.html: one page that needs no other file, no script and no network."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape

from sdcardfs_perf import charts, published, summary
from sdcardfs_perf.results import Results, Sample, Workload

# Folded stacks, by workload and place.
Profiles = dict[tuple[str, str], dict[str, int]]

_GROUPS = {
    "operations": "Single operations, warm",
    "tree": "Trees of small files",
    "warm": "A cached tree",
    "launch": "Launching a generated game",
    "saves": "Saving a game",
    "cores": "Warm operations on every core at once",
    "game": "Loading your game's files",
    "replay": "Replaying a recorded launch",
    "app": "Launching an installed game",
    "covers": "Below a cover, quiet and between renames",
    "growth": "Growth with the number of files",
    "fio": "The passthrough series' fio jobs",
    "study": "The Stony Brook study's workloads",
}
# The upper bounds of the ratios that get each shade.
_SHADES = ((1.25, "near"), (2, "fair"), (5, "slow"), (float("inf"), "far"))

_STYLE = """
body { font: 15px/1.45 sans-serif; color: #1c1c1c; background: #fff; max-width: 1200px;
       margin: 2em auto; padding: 0 20px }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ccc }
.scroll { overflow-x: auto; margin: .8em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 4px 8px; text-align: right; border-bottom: 1px solid #e4e4e4;
         white-space: nowrap; vertical-align: top }
.text, thead th:first-child { text-align: left }
.text, thead th { white-space: normal }
small, .note { color: #555 }
.text small { display: block; min-width: 13em }
.near { background: #dff1df } .fair { background: #f6f6d8 }
.slow { background: #fbe6cd } .far { background: #f8d4d0 }
.charts { display: flex; flex-wrap: wrap; gap: 16px 36px; margin: 1em 0; align-items: start }
svg { max-width: 100% }
summary { cursor: pointer; margin: .4em 0 }
.method, .stopped { padding: 8px 12px; border-left: 4px solid #0b5cad; background: #eef4fb }
.stopped { border-color: #b3261e; background: #f8d4d0 }
"""


def render(results: Results, profiles: Profiles) -> str:
    parts = [
        '<!DOCTYPE html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>sdcardfs-ext benchmark</title><style>{_STYLE}</style>",
        "<h1>sdcardfs-ext benchmark</h1>",
        *_introduction(results),
    ]
    measured = results.measured()
    for group in dict.fromkeys(workload.group for workload in measured):
        parts += _group(results, group, [w for w in measured if w.group == group])
    parts += _flame_graphs(profiles)
    parts += _setup(results)
    return "\n".join([*parts, "</html>\n"])


def _table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(row)}</tr>\n" for row in rows)
    head = f"<thead><tr>{head}</tr></thead>" if headings else ""
    return f'<div class="scroll"><table>{head}\n{body}</table></div>'


def _cell(text: str, style: str = "", small: str = "") -> str:
    aside = f" <small>{escape(small)}</small>" if small else ""
    return f'<td class="{style}">{escape(text)}{aside}</td>'


def _introduction(results: Results) -> Iterator[str]:
    if results.stopped:
        yield f'<p class="stopped">This run ended early: {escape(results.stopped)}</p>'
    base = escape(results.baseline)
    yield f'<p class="method">{escape(summary.method(results))}</p>'
    yield (
        f"<p>Under <b>{base}</b> is the cost of one operation. The other columns give theirs "
        "divided by that, so lower is better. A * marks those that check each caller by Android's "
        f"rules: the tiers of sdcardfs-ext, blue in the charts. Bars start at {base}, on a "
        "logarithmic scale, and their thin lines span the rounds.</p>"
    )
    yield f'<p class="note">{"<br>".join(map(escape, summary.notes(results.setup)))}</p>'


def _group(results: Results, group: str, workloads: list[Workload]) -> Iterator[str]:
    base, *others = results.setup.places
    unit = results.setup.unit
    theirs = published.RATIOS.get(group, {})

    def row(workload: Workload) -> Iterator[str]:
        name = workload.name
        yield _cell(name, "text", workload.operation if workload.operation != name else "")
        if cost := results.cost(name, base.name):
            yield _cell(summary.amount(cost.median, unit), "", summary.spread(cost))
        else:
            yield _cell("-")
        for place in others:
            if ratio := results.ratio(name, place.name):
                shade = next(shade for bound, shade in _SHADES if ratio.median <= bound)
                yield _cell(_times(ratio.median), shade, summary.spread(ratio))
            else:
                yield _cell("-")
        for column in theirs.values():
            yield _cell(_times(column[name]), "note")

    yield f"<h2>{escape(_GROUPS[group])}</h2>"
    first = f"{base.name}, instr." if unit == "instructions" else base.name
    names = [place.name + "*" * place.checks_uid for place in others]
    yield _table(["Workload", first, *names, *theirs], map(row, workloads))
    if theirs:
        source = published.SOURCES[group]
        yield f'<p class="note">In grey, wall time as published: {escape(source)}.</p>'
    drawn = "".join(charts.ratios(results, workload.name) for workload in workloads)
    drawn = f'<div class="charts">{drawn}</div>'
    yield _folded("Charts", drawn) if group == "study" else drawn
    if group in ("launch", "app"):
        yield from _beside_the_paper(results, workloads)
    title = (
        "Requests and memory" if unit == "instructions" else "Throughput, latency, CPU, requests"
    )
    yield _folded(title, _details(results, workloads))


def _times(ratio: float) -> str:
    return f"{summary.significant(ratio)}\N{MULTIPLICATION SIGN}"


def _folded(title: str, content: str) -> str:
    return f"<details><summary>{escape(title)}</summary>{content}</details>"


def _median(samples: list[Sample], value: Callable[[Sample], float | None]) -> float | None:
    values = [found for sample in samples if (found := value(sample)) is not None]
    return statistics.median(values) if values else None


def _beside_the_paper(results: Results, workloads: list[Workload]) -> Iterator[str]:
    rows = []
    for game, (plain_ms, plain_cpu), (fast_ms, fast_cpu) in published.LAUNCHES:
        figures = [f"{plain_ms:,} ms", f"{fast_ms:,} ms", _times(fast_ms / plain_ms)]
        figures += [f"{plain_cpu}%", f"{fast_cpu}%"]
        rows.append([_cell(f"Paper: {game}", "text note"), *(_cell(f, "note") for f in figures)])

    names = [place.name for place in results.setup.places]
    plain = "stock" if "stock" in names else "none"
    fast = next((tier for tier in ("bpf", "passthrough") if tier in names), "")
    for workload in workloads:
        slow, quick = (results.cost(workload.name, place) for place in (plain, fast))
        if slow and quick:
            suffix = " instructions" if results.setup.unit == "instructions" else ""
            cells = [summary.amount(c.median, results.setup.unit) + suffix for c in (slow, quick)]
            cells.append(_times(quick.median / slow.median))
            for place in (plain, fast):
                peak = _median(results.of(workload.name, place), lambda s: s.daemon_peak_percent)
                cells.append("-" if peak is None else f"{peak:.1f}%")
            title = f"{workload.name}: {plain}, then {fast}"
            rows.append([_cell(title, "text"), *map(_cell, cells)])
    yield "<h3>Beside the ExtFUSE paper</h3>"
    peaks = ["Daemon's peak CPU, plain", "accelerated"]
    yield _table(["Launch", "Plain FUSE", "Accelerated", "Ratio", *peaks], rows)
    yield (
        f'<p class="note">In grey, wall time as published: {escape(published.EXTFUSE)}. Our peak '
        "is the most of one CPU in any tenth of a second, where time is measured.</p>"
    )


def _details(results: Results, workloads: list[Workload]) -> str:
    def time(value: float) -> str:
        return summary.amount(value, "ns")

    def each(total: int | None, sample: Sample) -> float | None:
        return None if total is None else total / sample.operations

    Column = tuple[Callable[[Sample], float | None], Callable[[float], str]]
    columns: dict[str, Column] = {}
    if results.setup.unit == "ns":
        columns = {
            "Ops/s": (lambda s: 1e9 / s.cost, summary.significant),
            "MiB/s": (
                lambda s: s.bytes / (1 << 20) * 1e9 / (s.cost * s.operations) or None,
                summary.significant,
            ),
            "Median": (lambda s: s.p50_ns, time),
            "99th centile": (lambda s: s.p99_ns, time),
            "App CPU/op": (lambda s: each(s.app_cpu_ns, s), time),
            "Daemon CPU/op": (lambda s: each(s.daemon_cpu_ns, s), time),
        }
    columns["Daemon's memory"] = (
        lambda s: s.resident_kib[-1] / 1024 if s.resident_kib else None,
        lambda mebibytes: f"{mebibytes:.1f} MiB",
    )

    rows = []
    for workload in workloads:
        for place in results.setup.places:
            if samples := results.of(workload.name, place.name):
                row = [_cell(workload.name, "text"), _cell(place.name)]
                for value, show in columns.values():
                    found = _median(samples, value)
                    row.append(_cell("-" if found is None else show(found)))
                rows.append([*row, _cell(_requests(samples), "text")])
    return _table(["Workload", "File system", *columns, "Requests to the daemon, per op"], rows)


def _requests(samples: list[Sample]) -> str:
    if any(sample.requests is None for sample in samples):
        return "-"
    totals: dict[str, int] = {}
    for sample in samples:
        for kind, count in (sample.requests or {}).items():
            totals[kind] = totals.get(kind, 0) + count
    operations = sum(sample.operations for sample in samples)
    shares = sorted(((count / operations, kind) for kind, count in totals.items()), reverse=True)
    listed = [f"{kind} {n:.2g}" if n < 10 else f"{kind} {n:,.0f}" for n, kind in shares]
    return ", ".join(listed) or "none"


def _flame_graphs(profiles: Profiles) -> Iterator[str]:
    if profiles:
        yield "<h2>Profiles</h2>"
        yield (
            "<p>From a round of their own. The top row divides the samples among the app, the "
            "daemon and the kernel's threads. Kernel code is orange, and user code blue.</p>"
        )
    for (workload, place), stacks in sorted(profiles.items()):
        title = f"{workload} on {place}: {sum(stacks.values()):,} samples"
        yield _folded(title, charts.flame_graph(stacks))


def _setup(results: Results) -> Iterator[str]:
    setup = results.setup
    facts = {
        "Command": results.command,
        "Started": results.started,
        "Commit": results.commit,
        "Kernel": setup.kernel,
        "Hardware": setup.hardware,
        "Storage": setup.storage,
        **{place.name: place.command for place in setup.places if place.command},
        **{name: f"Left out: {reason}" for name, reason in setup.omitted.items()},
    }
    yield "<h2>Machine and method</h2>"
    yield _table([], ([_cell(name, "text"), _cell(fact, "text")] for name, fact in facts.items()))
