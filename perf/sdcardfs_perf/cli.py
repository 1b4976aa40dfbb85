# SPDX-License-Identifier: Apache-2.0
"""sdcardfs-bench: starting a run on its target, and keeping what it finds."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sdcardfs_perf import adb, app, compare, measure, options, page, replay, results, summary
from sdcardfs_perf.options import Options
from sdcardfs_perf.process import PerfError, Shell, describe, quote, undoing
from sdcardfs_perf.results import Results

_GUEST_SECONDS = 7 * 24 * 3600
_MOST_GUEST_CPUS = 8
# Set by ./dev bench, to a shell command that loads the modules that the guest needs.
MODULES_VARIABLE = "SDCARDFS_EXT_MODULES"
_PACKAGE = Path(__file__).resolve().parent


def say(message: str) -> None:
    # What a device prints must not steer the terminal.
    text = "".join(c if c.isprintable() else "?" for c in message)
    print(f"bench: {text}", file=sys.stderr, flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if argv and argv[0] == "compare":
            return compare.main(argv[1:])
        chosen = options.parse(argv)
        workloads = [workload for job in chosen.jobs() for workload in job.workloads]
        if chosen.list_only:
            print(summary.listing(workloads))
        else:
            _run(chosen, argv)
    except BrokenPipeError:
        # Or Python complains again when it flushes stdout at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (PerfError, OSError) as error:
        say(describe(error))
        return 1
    except KeyboardInterrupt:
        say("interrupted")
        return 128 + signal.SIGINT
    return 0


def _run(chosen: Options, argv: Sequence[str]) -> None:
    chosen.out.mkdir(parents=True, exist_ok=True)
    recorder = Recorder(chosen.out, f"{options.program()} {quote(argv)}".strip())
    with undoing(recorder.finish):
        try:
            if chosen.target != "adb":
                with _compiled_replay(chosen) as more:
                    _run_worker(chosen, [*argv, *more], recorder.handle)
            elif chosen.app:
                app.measure_app(adb.connect(chosen.serial), chosen, recorder.handle)
            else:
                measure.measure(adb.connect(chosen.serial), chosen, recorder.handle)
        except (PerfError, OSError, KeyboardInterrupt) as error:
            recorder.stopped = describe(error) if isinstance(error, Exception) else "interrupted"
            raise
        recorder.stopped = None


@contextmanager
def _compiled_replay(chosen: Options) -> Iterator[list[str]]:
    """The option that spares an emulated guest from reading the log."""
    if not chosen.replay:
        yield []
        return
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as file:
        print(replay.load(chosen.replay, chosen.replay_root).text, end="", file=file, flush=True)
        yield [f"--replay={file.name}"]


def _run_worker(chosen: Options, argv: Sequence[str], emit: measure.Emit) -> None:
    start = "import sys; sys.path.insert(0, sys.argv.pop(1)); import sdcardfs_perf.worker as w; "
    worker = [sys.executable, "-IS", "-c", start + "sys.exit(w.main())", str(_PACKAGE.parent)]
    worker += [*argv, f"--target={chosen.target}"]
    if chosen.target == "host":
        if os.geteuid() != 0:
            raise PerfError("--target host mounts file systems, so run it as root")
        command = ["unshare", "--mount", "--propagation=private", *worker]
    elif dev := os.environ.get(options.DEV_VARIABLE):
        cpus = min(os.cpu_count() or 1, _MOST_GUEST_CPUS)
        clock = "--count" if chosen.counting else f"--cpus={cpus}"
        if load := os.environ.get(MODULES_VARIABLE):
            worker = ["sh", "-c", f'{load}; exec "$@"', "sh", *worker]
        command = [dev, "vm", "--no-build", clock, f"--timeout={_GUEST_SECONDS}", "--", *worker]
    else:
        raise PerfError("the guest belongs to a checkout: run ./dev bench there")

    failure = None
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        try:
            for line in process.stdout or ():
                # A guest that is stopped may leave half a line.
                if line.endswith(b"\n"):
                    kind, content = json.loads(line)
                    if kind == "failure":
                        failure = content
                    else:
                        emit(kind, content)
        except BaseException:
            process.terminate()
            process.communicate()
            raise
    if failure or process.returncode != 0:
        raise PerfError(failure or f"the run in the {chosen.target} ended early")


def _commit() -> str:
    """Of the checkout that this runs from or, once installed, that it is run in."""
    for directory in (_PACKAGE.parent.parent, Path.cwd()):
        if (directory / "perf/sdcardfs_perf").is_dir():
            with suppress(PerfError):
                describe_head = ["describe", "--always", "--dirty", "--abbrev=12"]
                return Shell().run(["git", "-C", directory, *describe_head]).strip()
    return "unknown"


class Recorder:
    """Takes a run's events. Saves the samples at each step, so that any ending keeps them."""

    def __init__(self, out: Path, command: str) -> None:
        self.stopped: str | None = "still running, or killed"
        self._out = out
        self._command = command
        self._results: Results | None = None
        self._profiles: page.Profiles = {}
        self._since = time.monotonic()

    def handle(self, kind: str, content: Any) -> None:
        if kind == "setup":
            self._begin(results.parse_setup(content))
        elif kind == "sample" and self._results:
            self._results.samples.append(results.parse_sample(content))
        elif kind == "profile":
            workload, place, stacks = content
            self._profiles[workload, place] = stacks
        elif kind == "progress":
            self._save()
            self._show_progress(*content)
        else:
            say(content)

    def finish(self) -> None:
        # A run that measured nothing leaves an earlier one's files alone.
        if not self._results or not self._results.samples:
            return
        table = summary.table(self._results)
        with undoing(lambda: print(f"\n{table}\n", flush=True)):
            self._save()
            results.replace(self._out / "index.html", page.render(self._results, self._profiles))
            for (workload, place), stacks in self._profiles.items():
                (self._out / "profiles").mkdir(exist_ok=True)
                lines = "".join(f"{stack} {count}\n" for stack, count in sorted(stacks.items()))
                results.replace(self._out / "profiles" / f"{workload}.{place}.folded", lines)
        kept = "the finished rounds are in" if self.stopped else "wrote"
        say(f"{kept} {self._out}/results.json and {self._out}/index.html")

    def _begin(self, setup: results.Setup) -> None:
        if self._results:
            self._results.setup = setup
            return
        started = datetime.now(UTC).isoformat(timespec="seconds")
        self._results = Results(setup, self._command, _commit(), started)
        self._since = time.monotonic()

    def _save(self) -> None:
        if self._results and self._results.samples:
            self._results.stopped = self.stopped
            self._results.save(self._out / "results.json")

    def _show_progress(self, done: float, activity: str) -> None:
        left = ""
        if done > 0:
            minutes, seconds = divmod(round((time.monotonic() - self._since) * (1 / done - 1)), 60)
            left = f", {minutes}:{seconds:02} left"
        say(f"[{done:3.0%}{left}] {activity}")
