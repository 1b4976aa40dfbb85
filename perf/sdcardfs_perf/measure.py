# SPDX-License-Identifier: Apache-2.0
"""Running the jobs on each file system, in interleaved rounds."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from typing import Any, TypeVar

from sdcardfs_perf import mount, profiler, storage
from sdcardfs_perf.catalog import Job, Reading, Step
from sdcardfs_perf.mount import FileSystem, Mount
from sdcardfs_perf.options import Options
from sdcardfs_perf.process import Command, PerfError, Shell, failing_as, parsing, quote
from sdcardfs_perf.results import Place, Sample, Setup

# Takes the kind of event and its content, as they would be in JSON.
Emit = Callable[[str, Any], None]
T = TypeVar("T")


def measure(shell: Shell, options: Options, emit: Emit) -> None:
    require(shell, "fs-workload", "obb-launch")
    parent = options.storage or ("/tmp" if options.target == "host" else "/data/local/tmp")
    in_ram = options.target == "host" and not options.storage
    kind = storage.RamDisk if in_ram else storage.Storage
    with storage.created(kind, shell, parent, casefold=options.casefold) as lower:
        _Run(lower, options, emit).run()


def require(shell: Shell, *programs: str) -> None:
    for program in programs:
        if not shell.has(program):
            raise PerfError(
                f"{program} is not in PATH: on a device, flash a userdebug build with "
                "sdcardfs_ext.mk, and elsewhere use ./dev bench"
            )


def rotated(items: Sequence[T], by: int) -> list[T]:
    """So that no file system always comes first in its round."""
    by %= len(items)
    return [*items[by:], *items[:by]]


def watched(shell: Shell, command: Command, pids: Sequence[int]) -> tuple[str, dict[str, Any]]:
    """The command's output, and the CPU time that it and those daemons used."""
    watch = ["fs-workload", "watch", *(f"--pid={pid}" for pid in pids), "--", *command]
    output, _, last = shell.run(watch).rstrip("\n").rpartition("\n")
    with parsing(watch):
        return output, dict(json.loads(last))


def kernel_of(shell: Shell) -> str:
    return shell.run(["uname", "-srm"]).strip()


def hardware_of(shell: Shell) -> str:
    cpuinfo = shell.read("/proc/cpuinfo")
    models = re.findall(r"^(?:model name|Hardware)\s*: (.*)", cpuinfo, re.MULTILINE)
    cpus = len(re.findall(r"^processor\s*:", cpuinfo, re.MULTILINE))
    memory = re.findall(r"MemTotal:\s*(\d+)", shell.read("/proc/meminfo"))
    facts = [*models[:1], f"{cpus} CPU{'s' * (cpus != 1)}"]
    facts += [f"{int(kib) / (1 << 20):.1f} GiB" for kib in memory]
    if shell.has("getprop"):
        facts.insert(0, shell.run(["getprop", "ro.build.fingerprint"]).strip())
    return ", ".join(facts)


class _Run:
    def __init__(self, lower: storage.Storage, options: Options, emit: Emit) -> None:
        self._lower = lower
        self._shell = lower.shell
        self._options = options
        self._emit = emit
        self._omitted: dict[str, str] = {}
        self._digests: dict[str, str | None] = {}
        self._prepared: object = None
        self._profiler = None
        if options.profile:
            self._profiler = profiler.create(
                self._shell,
                lower.layout.top,
                android=options.target == "adb",
                counting=options.counting,
            )

    def run(self) -> None:
        jobs = self._runnable_jobs()
        baseline, device = self._lower.identify()
        peers = list(self._mountable())
        self._announce(jobs, baseline, device, peers)

        places: dict[str, FileSystem | None] = {baseline: None, **{p.name: p for p in peers}}
        # Profiling slows a workload, so it has a round of its own that gives no figures.
        rounds = self._options.rounds + bool(self._profiler)
        total, done = sum(job.weight for job in jobs) * rounds * len(places), 0.0
        for job in jobs:
            first, *others = job.workloads
            title = first.name + (f" and {len(others)} more" if others else "")
            for round_ in range(rounds):
                for place in rotated(list(places), round_):
                    activity = f"{title}, round {round_ + 1} of {rounds}, {place}"
                    self._emit("progress", [done / total, activity])
                    with failing_as(activity):
                        self._run_job(job, place, places[place], round_)
                    done += job.weight

    def _runnable_jobs(self) -> list[Job]:
        jobs = self._options.jobs()
        others = [job for job in jobs if job.workloads[0].group != "fio"]
        if others == jobs or self._shell.has("fio"):
            return jobs
        if self._options.only:
            raise PerfError("fio is not in PATH")
        self._omitted["fio"] = "fio is not in PATH"
        return others

    def _mountable(self) -> Iterator[FileSystem]:
        self._emit("progress", [0, "trying each file system"])
        for name in self._options.places or mount.CONFIGURATIONS:
            found = mount.first_that_mounts(name, self._shell, self._lower.layout)
            if isinstance(found, FileSystem):
                yield found
            elif self._options.places:
                raise PerfError(f"cannot mount {name}: {found}")
            else:
                self._omitted[name] = found

    def _announce(
        self, jobs: list[Job], baseline: str, device: str, peers: list[FileSystem]
    ) -> None:
        if not peers:
            raise PerfError(f"no FUSE file system mounts here: {self._omitted['none']}")
        case = "casefolded" if self._options.casefold else "case-sensitive"
        setup = Setup(
            target=self._options.target,
            unit="instructions" if self._options.counting else "ns",
            kernel=kernel_of(self._shell),
            hardware=hardware_of(self._shell),
            storage=f"{case} {baseline} on {device}",
            rounds=self._options.rounds,
            places=[
                Place(baseline),
                *(Place(peer.name, peer.checks_uid, quote(peer.command)) for peer in peers),
            ],
            workloads=[workload for job in jobs for workload in job.workloads],
            omitted=self._omitted,
        )
        self._emit("setup", asdict(setup))

    def _prepare(self, job: Job) -> None:
        if self._prepared != job.files:
            space = sum(files.space for files in job.files)
            self._lower.reset(space, sum(files.count for files in job.files))
            for files in job.files:
                files.create(self._lower)
        self._prepared = None if job.consumes else job.files
        self._lower.drop_caches()

    def _mounted(self, file_system: FileSystem | None) -> AbstractContextManager[Mount]:
        if file_system:
            return file_system.mounted(self._shell, self._lower.layout)
        return nullcontext(Mount(self._shell, self._lower.layout.lower))

    def _run_job(self, job: Job, place: str, file_system: FileSystem | None, round_: int) -> None:
        self._prepare(job)
        if job.covers and file_system:
            self._lower.prepare_covers(job.covers)
            file_system = replace(file_system, covering=True)
        with self._mounted(file_system) as served:
            before: Counter[str] | None = None
            for step in job.steps:
                if not step.workload:
                    self._shell.run(step.command(served.root))
                    before = None
                elif self._profiler and round_ == self._options.rounds:
                    self._shell.run(self._profiler.around(step.command(served.root)))
                    stacks = self._profiler.folded(served.pids)
                    self._emit("profile", [step.workload.name, place, stacks])
                else:
                    before = before or served.requests()
                    sample = self._sample(step, served, step.workload.name, place, round_)
                    after = served.requests()
                    if before is not None and after is not None:
                        sample = replace(sample, requests=dict(after - before))
                    before = after
                    self._emit("sample", asdict(sample))

    def _sample(self, step: Step, served: Mount, name: str, place: str, round_: int) -> Sample:
        command = step.command(served.root)
        resident = [served.resident_kib()]
        cpu: dict[str, Any] = {}
        if self._options.counting:
            output = self._shell.run(command)
        else:
            output, cpu = watched(self._shell, command, served.pids)
        resident.append(served.resident_kib())
        with parsing(command):
            reading = step.parse(output)
        if self._digests.setdefault(name, reading.digest) != reading.digest:
            raise PerfError(f"{name} loaded {reading.digest}, and earlier {self._digests[name]}")
        return Sample(
            name,
            place,
            round_,
            reading.operations,
            cost_of(reading, counting=self._options.counting),
            reading.bytes,
            resident_kib=[kib for kib in resident if kib] or None,
            p50_ns=reading.p50_ns,
            p99_ns=reading.p99_ns,
            app_cpu_ns=cpu.get("command_cpu_ns"),
            daemon_cpu_ns=cpu.get("daemon_cpu_ns"),
            daemon_peak_percent=cpu.get("daemon_peak_percent"),
        )


def cost_of(reading: Reading, *, counting: bool) -> float:
    # Where the clock counts instructions, elapsed_ns also holds its skips during disk waits.
    total = reading.busy_ns if counting else reading.elapsed_ns
    if total is None:
        raise PerfError("cannot count instructions: the kernel has no /proc/schedstat")
    if total <= 0 or reading.operations <= 0:
        raise PerfError("it ended too soon to be measured: raise --scale")
    return total / reading.operations
