# SPDX-License-Identifier: Apache-2.0
"""Running the stages of ./dev test side by side, with a line of output for each."""

import json
import queue
import re
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools import paths
from tools.process import JOBS, DevError, report, say
from tools.results import Results

# Each may run a guest, of 2 GiB.
WORKERS = min(JOBS, 4)


@dataclass(frozen=True)
class Stage:
    name: str
    # Keeps about one core busy. It counts its tests in the results, writes their output to the
    # path, and returns what a reader needs to see of its failures.
    run: Callable[[Results, Path], str]
    # Starts before the others, since it is quick and what it finds is quickly mended.
    early: bool = False


@dataclass(frozen=True)
class _Outcome:
    stage: Stage
    results: Results
    details: str
    seconds: float


def check(name: str, action: Callable[[], None], *, early: bool = False) -> Stage:
    """A stage that counts as one test, and fails by raising DevError."""

    def run(results: Results, _: Path) -> str:
        action()
        results.passed += 1
        return ""

    return Stage(name, run, early)


def run_all(stages: Sequence[Stage], results: Results, workers: int) -> None:
    """Starts those first that took longest last time, so that none is left to run alone."""
    record = paths.cache_dir() / "stage-seconds.json"
    seconds = _read_record(record)
    waiting: queue.SimpleQueue[Stage | None] = queue.SimpleQueue()
    for stage in sorted(stages, key=lambda s: (not s.early, -seconds.get(s.name, float("inf")))):
        waiting.put(stage)
    finished: queue.SimpleQueue[_Outcome] = queue.SimpleQueue()

    def work() -> None:
        while stage := waiting.get():
            finished.put(_run_one(stage))

    for _ in range(workers):
        waiting.put(None)
        # An interrupt must not wait for them. Their processes die with this one.
        threading.Thread(target=work, daemon=True).start()
    for number in range(1, len(stages) + 1):
        outcome = finished.get()
        _show(outcome, f"[{number}/{len(stages)}]")
        results.passed += outcome.results.passed
        results.failures += outcome.results.failures
        seconds[outcome.stage.name] = round(outcome.seconds, 1)
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(seconds, indent=0))


def _read_record(record: Path) -> dict[str, float]:
    try:
        return dict(json.loads(record.read_text()))
    except (FileNotFoundError, ValueError):
        return {}


def _log_of(stage: Stage) -> Path:
    return paths.out_dir() / "logs" / (re.sub(r"[^\w.]+", "-", stage.name) + ".log")


def _run_one(stage: Stage) -> _Outcome:
    results = Results()
    start = time.monotonic()
    log = _log_of(stage)
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.unlink(missing_ok=True)
        details = stage.run(results, log)
    except DevError as error:
        details = error.output
        results.failures.append(f"{stage.name}: {error}")
    except Exception as error:
        details = traceback.format_exc()
        results.failures.append(f"{stage.name}: {error!r}")
    return _Outcome(stage, results, details, time.monotonic() - start)


def _show(outcome: _Outcome, position: str) -> None:
    stage, results = outcome.stage, outcome.results
    line = f"{position} {stage.name}: {results.passed} passed"
    if not results.failures:
        say(f"{line} in {outcome.seconds:.0f} s")
        return
    line += f", {len(results.failures)} FAILED in {outcome.seconds:.0f} s"
    log = _log_of(stage)
    report(DevError(f"{line}; see {log}" if log.exists() else line, outcome.details))
