# SPDX-License-Identifier: Apache-2.0
"""What a run measured, and its file, results.json."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from sdcardfs_perf.process import PerfError, describe

# Raised when a field changes its meaning or goes away.
FORMAT = 1

Unit = Literal["instructions", "ns"]


@dataclass(frozen=True)
class Place:
    name: str
    checks_uid: bool = False
    command: str = ""
    # What a reader of its figures must know.
    note: str = ""


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    # What a cost is for.
    operation: str
    # Two runs can be compared only where these are equal.
    parameters: str = ""


@dataclass(frozen=True)
class Setup:
    target: str
    unit: Unit
    kernel: str
    hardware: str
    storage: str
    rounds: int
    # The first is the baseline.
    places: list[Place]
    workloads: list[Workload]
    # What could not be measured here, and why.
    omitted: dict[str, str] = field(default_factory=dict)
    # The values of --where and --renames.
    where: str = "own"
    renames: bool = False


@dataclass(frozen=True)
class Sample:
    workload: str
    place: str
    round: int
    operations: int
    # For each operation, in the run's unit.
    cost: float
    bytes: int = 0
    requests: dict[str, int] | None = None
    # The daemon's resident memory before and after.
    resident_kib: list[int] | None = None
    # The rest are only for runs that measure time.
    p50_ns: int | None = None
    p99_ns: int | None = None
    app_cpu_ns: int | None = None
    daemon_cpu_ns: int | None = None
    daemon_peak_percent: float | None = None


@dataclass(frozen=True)
class Spread:
    median: float
    low: float
    high: float
    rounds: int

    @staticmethod
    def of(values: list[float]) -> "Spread | None":
        if not values:
            return None
        return Spread(statistics.median(values), min(values), max(values), len(values))

    @property
    def relative(self) -> float:
        """Half the range, as a share of the median."""
        return (self.high - self.low) / 2 / self.median


@dataclass
class Results:
    setup: Setup
    command: str
    commit: str
    started: str
    samples: list[Sample] = field(default_factory=list)
    # Why the run ended early, if it did.
    stopped: str | None = None

    @property
    def baseline(self) -> str:
        return self.setup.places[0].name

    def of(self, workload: str, place: str) -> list[Sample]:
        return [s for s in self.samples if s.workload == workload and s.place == place]

    def measured(self) -> list[Workload]:
        names = {sample.workload for sample in self.samples}
        return [workload for workload in self.setup.workloads if workload.name in names]

    def cost(self, workload: str, place: str) -> Spread | None:
        return Spread.of([sample.cost for sample in self.of(workload, place)])

    def ratio(self, workload: str, place: str) -> Spread | None:
        """To the baseline's cost in the same round, so that a slow spell cancels out."""
        base = {sample.round: sample.cost for sample in self.of(workload, self.baseline)}
        own = self.of(workload, place)
        return Spread.of([s.cost / base[s.round] for s in own if s.round in base])

    def save(self, path: Path) -> None:
        replace(path, json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n")


def replace(path: Path, text: str) -> None:
    """Writes the file so that a full disk or an interrupt leaves the earlier version."""
    partial = path.with_name(path.name + ".new")
    try:
        partial.write_text(text, encoding="utf-8", errors="replace")
        partial.replace(path)
    except OSError as error:
        raise PerfError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def _record(kind: Any, fields: dict[str, Any]) -> Any:
    """Ignores fields that a later version has added."""
    return kind(**{name: fields[name] for name in kind.__dataclass_fields__ if name in fields})


def parse_setup(fields: dict[str, Any]) -> Setup:
    places = [_record(Place, place) for place in fields["places"]]
    workloads = [_record(Workload, workload) for workload in fields["workloads"]]
    setup: Setup = _record(Setup, {**fields, "places": places, "workloads": workloads})
    if not places or setup.unit not in ("instructions", "ns"):
        raise ValueError("no places, or an unknown unit")
    return setup


def parse_sample(fields: dict[str, Any]) -> Sample:
    sample: Sample = _record(Sample, fields)
    if not sample.cost > 0:
        raise ValueError(f"{sample.workload} has the cost {sample.cost}")
    return sample


def load(path: Path) -> Results:
    """Reads a results.json, or the one in a directory."""
    path = path / "results.json" if path.is_dir() else path
    try:
        fields = json.loads(path.read_text(encoding="utf-8"))
        if fields["format"] != FORMAT:
            raise PerfError(f"{path} has format {fields['format']}; this version reads {FORMAT}")
        fields["setup"] = parse_setup(fields["setup"])
        fields["samples"] = [parse_sample(sample) for sample in fields["samples"]]
        results: Results = _record(Results, fields)
    except OSError as error:
        raise PerfError(describe(error)) from error
    except (LookupError, TypeError, ValueError) as error:
        raise PerfError(f"{path} is not a benchmark's results.json: {error!r}") from error
    return results
