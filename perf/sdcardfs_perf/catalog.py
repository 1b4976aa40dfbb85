# SPDX-License-Identifier: Apache-2.0
"""The workloads: their files, their commands and their sizes."""

import json
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path, PurePath

from sdcardfs_perf.layout import GAME_FOLDER, GAME_UID, MEDIA_RW, Site
from sdcardfs_perf.process import PerfError
from sdcardfs_perf.replay import Script
from sdcardfs_perf.results import Workload
from sdcardfs_perf.storage import Storage

_COMMON_GROUPS = ("operations", "tree", "saves", "launch")
_TIMED_GROUPS = ("fio", "cores")
_KIB, _MIB, _GIB = 1 << 10, 1 << 20, 1 << 30
_BLOCK = 4 * _KIB


@dataclass(frozen=True)
class Reading:
    operations: int
    bytes: int
    elapsed_ns: int
    # The CPU time of the whole system, if the kernel tells.
    busy_ns: int | None = None
    p50_ns: int | None = None
    p99_ns: int | None = None
    # Of what was loaded, which no file system may change.
    digest: str | None = None
    # For the user, once.
    remark: str | None = None


@dataclass(frozen=True)
class Files:
    """A directory, as `fs-workload prepare` fills it for `workload`."""

    name: str
    workload: str
    count: int = 1
    size: int = _BLOCK
    per_directory: int = 100
    # None for the game's folder.
    parent: PurePath | None = None

    def options(self, folder: PurePath) -> list[str]:
        return [
            f"--dir={(self.parent or folder) / self.name}",
            f"--files={self.count}",
            f"--file-size={self.size}",
            f"--files-per-dir={self.per_directory}",
        ]

    @property
    def space(self) -> int:
        # A server appends up to 32 KiB to each file.
        appended = 32 * _KIB if self.workload.endswith("-server") else 0
        return self.count * (self.size + _BLOCK + appended)

    def create(self, storage: Storage) -> None:
        command = ["fs-workload", "prepare", self.workload, f"--root={storage.layout.lower}"]
        storage.shell.run([*command, f"--uid={MEDIA_RW}", *self.options(storage.folder)])


@dataclass(frozen=True)
class Game:
    """A generated OBB, or its assets as loose files."""

    mebibytes: int
    count: int
    loose: bool = False

    @property
    def name(self) -> str:
        return "loose" if self.loose else "main.obb"

    @property
    def space(self) -> int:
        return (1 + self.loose) * (self.mebibytes * _MIB + self.count * _BLOCK)

    def create(self, storage: Storage) -> None:
        path = storage.layout.lower / storage.folder / self.name
        obb = path.with_suffix(".obb")
        sizes = [f"--size={self.mebibytes}", f"--assets={self.count}"]
        storage.shell.run(["obb-launch", "generate", "--obb", obb, *sizes])
        if self.loose:
            storage.shell.run(["obb-launch", "unpack", "--obb", obb, "--loose", path])
        storage.hand_over(path)


@dataclass(frozen=True)
class OwnGame:
    """The user's OBB or folder, as it is."""

    source: Path
    count: int
    size: int
    # An OBB that is no zip archive is read as the only file of a folder.
    loose: bool
    name = "game"

    @staticmethod
    def at(source: Path) -> "OwnGame":
        source.stat()
        sizes = [path.stat().st_size for path in (source, *source.rglob("*")) if path.is_file()]
        if not sizes:
            raise PerfError(f"{source} holds no files")
        return OwnGame(source, len(sizes), sum(sizes), not zipfile.is_zipfile(source))

    @property
    def space(self) -> int:
        return self.size + self.count * _BLOCK

    def create(self, storage: Storage) -> None:
        path = target = storage.layout.lower / storage.folder / self.name
        if self.loose and not self.source.is_dir():
            storage.shell.run(["mkdir", path])
            target = path / "main.obb"
        storage.shell.push(self.source, target)
        storage.hand_over(path)


@dataclass(frozen=True)
class Recorded:
    """The files that a script replays on."""

    script: Script
    name = "replay"

    @property
    def count(self) -> int:
        return self.script.files

    @property
    def space(self) -> int:
        return self.script.size + self.count * _BLOCK

    def options(self, site: Site) -> list[str]:
        paths = [f"--root={site.root}", f"--dir={site.folder / self.name}"]
        return ["replay", *paths, f"--script={site.layout.script}", f"--io-size={4 * _MIB}"]

    def create(self, storage: Storage) -> None:
        layout = storage.layout
        with tempfile.NamedTemporaryFile("w") as file:
            print(self.script.text, end="", file=file, flush=True)
            storage.shell.push(Path(file.name), layout.script)
        options = self.options(Site(layout, layout.lower, storage.folder))
        storage.shell.run(["fs-workload", "prepare", *options, f"--uid={MEDIA_RW}"])


@dataclass(frozen=True)
class Step:
    # None for a step that only warms the caches.
    workload: Workload | None
    command: Callable[[Site], list[str]]
    parse: Callable[[str], Reading]


@dataclass(frozen=True)
class Job:
    """Steps that run in order on one new mount, over a lower file system with empty caches."""

    files: tuple[Files | Game | OwnGame | Recorded, ...]
    steps: tuple[Step, ...]
    # Its running time, relative to other jobs'.
    weight: float
    # The steps leave the files changed.
    consumes: bool = False
    # Top-level folders that the steps reach through covers, where the file system has those.
    covers: tuple[str, ...] = ()

    @property
    def workloads(self) -> list[Workload]:
        return [step.workload for step in self.steps if step.workload]


@dataclass(frozen=True)
class Catalog:
    # The clock counts instructions.
    counting: bool
    quick: bool
    # The share of the papers' sizes for the fio and study groups.
    scale: float
    game: OwnGame | None = None
    script: Script | None = None

    def select(self, patterns: Sequence[str]) -> list[Job]:
        """The jobs of those groups and workloads. Steps that lead up to a chosen one still run."""
        jobs = self._jobs()
        names = {name for job in jobs for w in job.workloads for name in (w.name, w.group)}
        for pattern in patterns:
            if self.counting and pattern.startswith(_TIMED_GROUPS):
                raise PerfError(f"{pattern} reports only time: give it --time, or another --target")
            if not any(fnmatchcase(name, pattern) for name in names):
                raise PerfError(f"no workload or group matches '{pattern}': see --list")

        def is_chosen(step: Step) -> bool:
            own = (step.workload.name, step.workload.group) if step.workload else ()
            return any(fnmatchcase(name, pattern) for name in own for pattern in patterns)

        chosen = []
        for job in jobs:
            steps = [s if is_chosen(s) else replace(s, workload=None) for s in job.steps]
            while steps and not steps[-1].workload:
                steps.pop()
            if steps:
                chosen.append(replace(job, steps=tuple(steps)))
        return _on_one_mount(chosen) if self.quick else chosen

    def default_groups(self, *, emulated: bool) -> list[str]:
        if self.game or self.script:
            return ["game"] * bool(self.game) + ["replay"] * bool(self.script)
        timed = [] if self.counting or self.quick else ["cores"]
        return [*_COMMON_GROUPS, *timed, *([] if emulated or self.quick else ["fio", "study"])]

    def _jobs(self) -> list[Job]:
        if self.quick:
            games = [Game(2, 40), Game(1, 100, loose=True)]
            jobs = [self._operations(), self._walk("tree", 500), self._unpack(100)]
        else:
            # The OBBs of the ExtFUSE paper's Table 7 have 374 MB and 1.1 GB.
            games = [Game(32, 600), Game(357, 6000), Game(1049, 18000), Game(64, 20000, loose=True)]
            jobs = [self._operations(), self._walk("tree", 20_000), self._unpack(6000)]
        jobs += [self._saves(), *map(_launch, games), self._covers()]
        jobs += [self._walk("growth", count) for count in (20_000, 200_000)]
        jobs.append(self._warm_walk(500 if self.quick else 1000))
        jobs += [] if self.counting else [self._cores(), *self._fio()]
        jobs += [_own_launch(self.game)] if self.game else []
        jobs += [self._replay(self.script)] if self.script else []
        return jobs + self._study()

    def _run(self, arguments: list[str], site: Site) -> list[str]:
        return [
            "fs-workload",
            "run",
            *arguments,
            *site.options,
            *["--latency"] * (not self.counting),
        ]

    def _driver(self, workload: Workload | None, names: str, files: Files, *more: str) -> Step:
        def arguments(folder: PurePath) -> list[str]:
            return [*names.split(), *files.options(folder), *more]

        return Step(
            workload and replace(workload, parameters=" ".join(arguments(GAME_FOLDER))),
            lambda site: self._run([*arguments(site.folder), f"--root={site.root}"], site),
            _parse_driver,
        )

    def _repeated(self, workload: Workload, name: str, files: Files, *more: str) -> Step:
        millis = (5 if self.quick else 20) * (1 if self.counting else 10)
        return self._driver(workload, name, files, f"--millis={millis}", *more)

    def _operations(self) -> Job:
        operations = {
            "stat": "stat",
            "stat-missing": "stat of a missing name",
            "open-read": "open, read 4 KiB, close",
            "random-read": "random 4 KiB read",
            "read-fstat": "read, then fstat",
            "list": "list 500 names",
            "create": "create, write 4 KiB, unlink",
        }
        files = Files("operations", "stat", size=256 * _KIB)
        # Each once, with reads of the whole file. A listing may be cached only the second time.
        once = ("--millis=0", f"--io-size={files.size}")
        steps = [self._driver(None, "create stat stat-missing open-read list list", files, *once)]
        # "create" comes last, since it ends what the caches know about the directory.
        for name, operation in operations.items():
            steps.append(self._repeated(Workload(name, "operations", operation), name, files))
        return Job((files,), tuple(steps), weight=3)

    def _cores(self) -> Job:
        operations = {
            "stat": "stat",
            "open-read": "open, read 4 KiB, close",
            "random-read": "random 4 KiB read",
        }
        files = Files("cores", "stat", size=256 * _KIB)
        once = ("--millis=0", f"--io-size={files.size}")
        steps = [self._driver(None, "stat open-read", files, *once)]
        for name, operation in operations.items():
            workload = Workload(f"cores-{name}", "cores", f"{operation}, all on one file")
            steps.append(self._repeated(workload, name, files, "--threads=0"))
        return Job((files,), tuple(steps), weight=2)

    def _saves(self) -> Job:
        operations = {
            "save": "write 4 KiB, fsync, rename, fsync of the folder",
            "sqlite": "an SQLite commit, with a rollback journal",
        }
        folders = tuple(Files(name, name) for name in operations)
        steps = []
        for files in folders:
            workload = Workload(files.name, "saves", operations[files.name])
            steps.append(self._driver(None, files.name, files, "--count=2"))
            steps.append(
                self._driver(workload, files.name, files, f"--count={20 if self.quick else 100}")
            )
        return Job(folders, tuple(steps), weight=3)

    def _covers(self) -> Job:
        # Only the daemon can tell what a name that is not plain ASCII stands for.
        names = {"ascii": "Games", "unicode": "Jeux vidéo"}
        folders = {
            kind: Files(name, "stat-nested", parent=PurePath("0")) for kind, name in names.items()
        }
        steps = [self._driver(None, "fstat-nested", f, "--millis=0") for f in folders.values()]
        # The quiet ones come first, so that they inherit no work from a rename.
        for state, kind, call in product(("quiet", "renames"), folders, ("stat", "fstat")):
            when = "quiet" if state == "quiet" else "after a rename"
            operation = f"{call} below {names[kind]}, {when}"
            workload = Workload(f"cover-{kind}-{call}-{state}", "covers", operation)
            step = self._repeated(workload, f"{call}-nested", folders[kind])
            steps.append(_with_renames(step, state == "renames"))
        return Job(tuple(folders.values()), tuple(steps), weight=3, covers=tuple(names.values()))

    def _replay(self, script: Script) -> Job:
        files = Recorded(script)
        steps = tuple(
            Step(
                Workload(
                    f"replay-{state}", "replay", f"a {state} replay of the log", script.digest
                ),
                lambda site: self._run(files.options(site), site),
                _parse_first_replay if state == "cold" else _parse_replay,
            )
            for state in ("cold", "warm")
        )
        return Job((files,), steps, weight=1 + files.space / (10 * _MIB), consumes=True)

    def _walk(self, group: str, count: int) -> Job:
        files = Files("tree", "walk", count, size=0)
        prefix = "growth-" if group == "growth" else ""
        walk = Workload(f"{prefix}walk-{count}", group, "an entry of a cold walk, with stat")
        steps = [self._driver(walk, "walk", files)]
        if group == "growth":
            for call in ("stat", "open"):
                workload = Workload(f"growth-{call}-{count}", group, f"{call} of a random file")
                steps.append(self._repeated(workload, f"{call}-any", files))
        return Job((files,), tuple(steps), weight=1 + count / 2000)

    def _warm_walk(self, count: int) -> Job:
        files = Files("warm", "walk", count, size=0)
        walk = Workload(f"warm-walk-{count}", "warm", "an entry of a warm walk, with stat")
        # A listing may be cached only the second time.
        steps = (self._driver(None, "walk walk", files), self._driver(walk, "walk", files))
        return Job((files,), steps, weight=1 + count / 2000)

    def _unpack(self, count: int) -> Job:
        files = Files("unpack", "unpack", count)
        workload = Workload(f"unpack-{count}", "tree", "a 4 KiB file, written and later removed")
        return Job((files,), (self._driver(workload, "unpack", files),), weight=1 + count / 500)

    def _fio(self) -> list[Job]:
        """The jobs in the cover letter of the FUSE passthrough series, v11."""
        files = Files("fio", "seq-rd", size=self._whole_mebibytes(35 * _GIB))
        return [
            Job((files,), (_fio(mode, files),), weight=1 + files.size / (32 * _MIB))
            for mode in ("read", "write", "randread", "randwrite")
        ]

    def _study(self) -> list[Job]:
        """Table 5 of the Stony Brook study, in the order of its Table 6."""
        jobs = []
        for kind, threads, count in (
            *(("seq-rd", 1, 1), ("seq-rd", 32, 1), ("seq-rd", 32, 32)),
            *(("rnd-rd", 1, 1), ("rnd-rd", 32, 1)),
            *(("seq-wr", 1, 1), ("seq-wr", 32, 32), ("rnd-wr", 1, 1), ("rnd-wr", 32, 1)),
        ):
            size = self._whole_mebibytes((60 if count == 1 else 2) * _GIB)
            for kib in (4, 32, 128, 1024):
                name = f"{kind}-{threads}th-{count}f-{kib}k"
                operation = f"a {'read' if kind.endswith('rd') else 'write'} of {kib} KiB"
                files = Files("data", kind, count, size)
                jobs.append(self._study_job(name, operation, files, threads, kib * _KIB))
        for kind, count, operation in (
            ("files-cr", 4_000_000, "a 4 KiB file created"),
            ("files-rd", 1_000_000, "a 4 KiB file read"),
            ("files-del", 4_000_000, "a 4 KiB file removed"),
        ):
            for threads in (1, 32):
                files = Files("files", kind, self._at_least(32, count), per_directory=count // 1000)
                jobs.append(
                    self._study_job(f"{kind}-{threads}th", operation, files, threads, _BLOCK)
                )
        # Threads, file sizes and directory widths are Filebench's defaults.
        for kind, count, threads, kib, width, operation in (
            ("file-server", 200_000, 50, 128, 20, "a file written; one read, grown and removed"),
            ("mail-server", 1_500_000, 16, 16, 1_000_000, "a mailbox made, synced twice and read"),
            ("web-server", 1_250_000, 100, 16, 20, "a page read; every tenth is logged"),
        ):
            files = Files("server", kind, self._at_least(threads, count), kib * _KIB, width)
            jobs.append(self._study_job(kind, operation, files, threads, _MIB))
        return jobs

    def _study_job(self, name: str, operation: str, files: Files, threads: int, io: int) -> Job:
        options = (f"--threads={threads}", f"--io-size={io}")
        step = self._driver(Workload(name, "study", operation), files.workload, files, *options)
        weight = 1 + files.space / (128 * _MIB) + files.count / 2000
        return Job(
            (files,), (step,), weight, consumes=not files.workload.endswith(("-rd", "rnd-wr"))
        )

    def _at_least(self, minimum: int, full: int) -> int:
        return max(minimum, round(full * self.scale))

    def _whole_mebibytes(self, full: int) -> int:
        return self._at_least(1, full // _MIB) * _MIB


def _on_one_mount(jobs: list[Job]) -> list[Job]:
    """Joins the jobs whose files are distinct, so that each is still cold when its turn comes."""
    small = [job for job in jobs if job.workloads[0].group in _COMMON_GROUPS]
    if not small:
        return jobs
    files = tuple(each for job in small for each in job.files)
    steps = tuple(step for job in small for step in job.steps)
    return [Job(files, steps, sum(job.weight for job in small)), *jobs[len(small) :]]


def _with_renames(step: Step, renames: bool) -> Step:
    """Whatever the run's own setting."""
    return replace(step, command=lambda site: step.command(replace(site, renames=renames)))


def _launch(game: Game) -> Job:
    name = f"loose-{game.count}" if game.loose else f"obb-{game.mebibytes}m"
    content = f"{game.mebibytes:,} MiB in {game.count:,} {'files' if game.loose else 'assets'}"
    return _cold_and_warm(game, Workload(name, "launch", "", content))


def _own_launch(game: OwnGame) -> Job:
    content = f"{game.size:,} bytes in {f'{game.count:,} files' if game.loose else 'an OBB'}"
    return _cold_and_warm(game, Workload("game", "game", "", content))


def _cold_and_warm(game: Game | OwnGame, workload: Workload) -> Job:
    def command(site: Site) -> list[str]:
        source = f"--{'loose' if game.loose else 'obb'}={site.root / site.folder / game.name}"
        return ["obb-launch", "run", source, *site.options, "--json"]

    def step(state: str) -> Step:
        operation = f"a {state} launch, {workload.parameters}"
        named = replace(workload, name=f"{workload.name}-{state}", operation=operation)
        return Step(named, command, _parse_launch)

    weight = 1 + game.space / (10 * _MIB) + game.loose * game.count / 1000
    return Job((game,), (step("cold"), step("warm")), weight)


def _fio(mode: str, files: Files) -> Step:
    options = [f"--rw={mode}", "--bs=4k", f"--size={files.size}", "--ioengine=sync"]
    options += ["--fsync_on_close=1", "--randseed=0"]
    # Plain passthrough drops fio's hints, so with them only the baseline would lose its readahead.
    options.append("--fadvise_hint=0")
    direction = mode.removeprefix("rand")

    def command(site: Site) -> list[str]:
        # To fio, a colon separates file names.
        path = str(site.root / site.folder / files.name / "d00000000/f00000000").replace(":", "\\:")
        ids = [f"--uid={GAME_UID}", f"--gid={site.gid}"]
        return ["fio", "--output-format=json", "--name=job", f"--filename={path}", *ids, *options]

    def parse(output: str) -> Reading:
        # Notes may come first.
        report = json.loads(output[output.index("{") :])["jobs"][0][direction]
        percentiles = report["clat_ns"]["percentile"]
        return Reading(
            report["total_ios"],
            report["io_bytes"],
            report["runtime"] * 1_000_000,
            p50_ns=percentiles["50.000000"],
            p99_ns=percentiles["99.000000"],
        )

    workload = Workload(f"fio-{mode}", "fio", f"a {direction} of 4 KiB", " ".join(options))
    return Step(workload, command, parse)


def _parse_driver(output: str) -> Reading:
    report = json.loads(output)
    optional = {name: report.get(name) for name in ("busy_ns", "p50_ns", "p99_ns")}
    return Reading(report["operations"], report["bytes"], report["elapsed_ns"], **optional)


def _parse_replay(output: str) -> Reading:
    report = json.loads(output)
    diverged = report.get("diverged", 0)
    digest = f"{report['bytes']:,} bytes, with {diverged:,} calls unlike the log's"
    return replace(_parse_driver(output), operations=1, digest=digest)


def _parse_first_replay(output: str) -> Reading:
    """A later one finds what this one wrote, so only this one should be like the log."""
    reading, line = _parse_replay(output), json.loads(output).get("first_diverged")
    return replace(reading, remark=line and f"{reading.digest}, the first on its line {line}")


def _parse_launch(output: str) -> Reading:
    report = json.loads(output)
    return Reading(
        1, report["bytes"], report["elapsed_ns"], report.get("busy_ns"), digest=report["digest"]
    )
