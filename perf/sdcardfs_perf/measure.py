# SPDX-License-Identifier: Apache-2.0
"""Running the jobs on each file system, in interleaved rounds."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from sdcardfs_perf import disks, mount, profiler, storage
from sdcardfs_perf.catalog import Job, Reading, Step
from sdcardfs_perf.layout import EVERYBODY, GAME_FOLDER, GAME_UID, SHARED_FOLDER, Site
from sdcardfs_perf.mount import MODELS, OVERLAYFS, FileSystem, Mount, Tier
from sdcardfs_perf.options import PLACES, Options
from sdcardfs_perf.process import Command, PerfError, Shell, failing_as, parsing, quote
from sdcardfs_perf.results import Place, Sample, Setup
from sdcardfs_perf.storage import Storage

# Takes the kind of event and its content, as they would be in JSON.
Emit = Callable[[str, Any], None]
T = TypeVar("T")


def measure(shell: Shell, options: Options, emit: Emit) -> None:
    require(shell, "fs-workload", "obb-launch")
    with ExitStack() as stack:
        lowers = [
            stack.enter_context(storage.in_use(each)) for each in _lowers(shell, options, stack)
        ]
        _Run(lowers[0], lowers[-1], options, emit).run()


def _lowers(shell: Shell, options: Options, stack: ExitStack) -> list[Storage]:
    """The lower file system, and if overlayfs would refuse it, a twin without casefolding."""
    is_ours = options.target != "adb" and not options.storage
    wants_twin = OVERLAYFS in (options.places or [OVERLAYFS])
    devices = []
    if is_ours and options.target == "guest":
        devices = disks.guest_partitions(shell, 1 + (wants_twin and options.casefold is not False))
    parent = options.storage or ("/tmp" if options.target == "host" else "/data/local/tmp")
    layout = stack.enter_context(storage.workplace(shell, parent))
    if not is_ours:
        return [Storage(shell, layout, casefold=options.casefold)]

    if devices:
        format_ = disks.Format(options.lower, options.casefold is not False)
    else:
        format_ = disks.host_format(shell, layout, options.lower, options.casefold)
    plans = [(layout, format_)]
    if wants_twin and format_.casefold:
        plans.append((replace(layout, disk_name="twin"), replace(format_, casefold=False)))
    if devices:
        return [
            disks.Partition(shell, *plan, device)
            for plan, device in zip(plans, devices, strict=True)
        ]
    return [disks.RamDisk(shell, *plan) for plan in plans]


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


@dataclass(frozen=True)
class _Column:
    place: Place
    lower: Storage
    # None for the lower file system itself.
    file_system: FileSystem | None = None


class _Run:
    def __init__(self, lower: Storage, twin: Storage, options: Options, emit: Emit) -> None:
        self._lower = lower
        self._twin = twin
        self._shell = lower.shell
        self._options = options
        self._emit = emit
        self._omitted: dict[str, str] = {}
        self._digests: dict[str, str | None] = {}
        self._prepared: dict[Storage, object] = {}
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
        columns = self._columns()
        self._announce(jobs, columns)

        # Profiling slows a workload, so it has a round of its own that gives no figures.
        rounds = self._options.rounds + bool(self._profiler)
        total, done = sum(job.weight for job in jobs) * rounds * len(columns), 0.0
        for job in jobs:
            first, *others = job.workloads
            title = first.name + (f" and {len(others)} more" if others else "")
            for round_ in range(rounds):
                for column in rotated(columns, round_):
                    activity = f"{title}, round {round_ + 1} of {rounds}, {column.place.name}"
                    self._emit("progress", [done / total, activity])
                    with failing_as(activity):
                        self._run_job(job, column, round_)
                    done += job.weight

    def _runnable_jobs(self) -> list[Job]:
        jobs = self._options.jobs()
        others = [job for job in jobs if job.workloads[0].group != "fio"]
        if others == jobs or (self._shell.has("fio") and not self._options.renames):
            return jobs
        reason = "fio cannot run with --renames" if self._options.renames else "fio is not in PATH"
        if self._options.only:
            raise PerfError(reason)
        self._omitted["fio"] = reason
        return others

    def _mountable(self) -> Iterator[tuple[Storage, FileSystem]]:
        self._emit("progress", [0, "trying each file system"])
        for name in self._options.places or mount.CONFIGURATIONS:
            lower = self._twin if name == OVERLAYFS else self._lower
            found = mount.first_that_mounts(PLACES[name], self._shell, lower.layout)
            if isinstance(found, FileSystem):
                yield lower, found
            elif self._options.places:
                raise PerfError(f"cannot mount {name}: {found}")
            else:
                self._omitted[name] = found

    def _columns(self) -> list[_Column]:
        kind = self._lower.identify()[0]
        columns = [_Column(Place(kind), self._lower)]
        for lower, peer in self._mountable():
            place = Place(peer.name, peer.checks_uid, quote(peer.command), peer.note)
            if lower is not self._lower:
                twin = Place(f"{kind}-cs", note=f"the same {kind}, but case-sensitive")
                columns.append(_Column(twin, lower))
                place = replace(place, note=f"on {twin.name}, since it refuses casefolding")
            columns.append(_Column(place, lower, peer))
        if len(columns) == 1:
            raise PerfError(f"no FUSE file system mounts here: {self._omitted['none']}")
        return columns

    def _announce(self, jobs: list[Job], columns: list[_Column]) -> None:
        baseline, device = self._lower.identify()
        case = "casefolded" if self._lower.casefold else "case-sensitive"
        setup = Setup(
            target=self._options.target,
            unit="instructions" if self._options.counting else "ns",
            kernel=kernel_of(self._shell),
            hardware=hardware_of(self._shell),
            storage=f"{case} {baseline} on {device}",
            rounds=self._options.rounds,
            places=[column.place for column in columns],
            workloads=[workload for job in jobs for workload in job.workloads],
            omitted=self._omitted,
            where=self._options.where,
            renames=self._options.renames,
        )
        self._emit("setup", asdict(setup))

    def _prepare(self, job: Job, column: _Column) -> None:
        lower = column.lower
        if self._prepared.get(lower) != job.files:
            space = sum(files.space for files in job.files)
            lower.reset(space, sum(files.count for files in job.files))
            for files in job.files:
                files.create(lower)
        self._prepared[lower] = None if job.consumes else job.files
        # Stock Android's daemon does not serve an app's own directory, so the model never does.
        is_shared = self._options.where != "own" or column.place.name in MODELS
        lower.move_game(SHARED_FOLDER if is_shared else GAME_FOLDER)
        lower.drop_caches()

    def _mounted(self, job: Job, column: _Column) -> AbstractContextManager[Mount]:
        file_system, where = column.file_system, self._options.where
        if isinstance(file_system, Tier):
            covers = job.covers or (SHARED_FOLDER.parts[1],) * (where == "cover")
            file_system = replace(file_system, covers=covers, views=where == "view" and not covers)
        if file_system:
            return file_system.mounted(self._shell, column.lower.layout)
        return nullcontext(Mount(self._shell, column.lower.layout.lower))

    def _run_job(self, job: Job, column: _Column, round_: int) -> None:
        self._prepare(job, column)
        place, lower = column.place.name, column.lower
        gid = EVERYBODY if self._options.where == "view" else GAME_UID
        with self._mounted(job, column) as served:
            site = Site(lower.layout, served.root, lower.folder, gid, self._options.renames)
            before: Counter[str] | None = None
            for step in job.steps:
                if not step.workload:
                    self._shell.run(step.command(site))
                    before = None
                elif self._profiler and round_ == self._options.rounds:
                    self._shell.run(self._profiler.around(step.command(site)))
                    stacks = self._profiler.folded(served.pids)
                    self._emit("profile", [step.workload.name, place, stacks])
                else:
                    before = before or served.requests()
                    sample = self._sample(step, site, served, step.workload.name, place, round_)
                    after = served.requests()
                    if before is not None and after is not None:
                        sample = replace(sample, requests=dict(after - before))
                    before = after
                    self._emit("sample", asdict(sample))

    def _sample(
        self, step: Step, site: Site, served: Mount, name: str, place: str, round_: int
    ) -> Sample:
        command = step.command(site)
        resident = [served.resident_kib()]
        cpu: dict[str, Any] = {}
        if self._options.counting:
            output = self._shell.run(command)
        else:
            output, cpu = watched(self._shell, command, served.pids)
        resident.append(served.resident_kib())
        with parsing(command):
            reading = step.parse(output)
        if reading.remark and name not in self._digests:
            self._emit("note", f"{name}: {reading.remark}")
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
