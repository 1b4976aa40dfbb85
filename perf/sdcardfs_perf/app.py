# SPDX-License-Identifier: Apache-2.0
"""Launching an installed game on a device, on stock Android and in each tier."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import PurePath

from sdcardfs_perf import measure, profiler
from sdcardfs_perf.adb import AdbShell
from sdcardfs_perf.launch_end import LaunchEnd
from sdcardfs_perf.measure import Emit
from sdcardfs_perf.mount import TIERS, SdcardMount, status_of
from sdcardfs_perf.options import Options
from sdcardfs_perf.process import (
    Command,
    CommandError,
    PerfError,
    failing_as,
    quote,
    undoing,
    wait_until,
)
from sdcardfs_perf.results import Place, Sample, Setup, Workload
from sdcardfs_perf.storage import mount_table

STOCK = "stock"
PROPERTY = "persist.sys.sdcardfs_ext.accel"

_SOURCE = "sdcardfs-ext:"
_DAEMON_MOUNTS = PurePath("/mnt/sdcardfs_ext")
_MEDIA_PROVIDERS = (
    "com.android.providers.media.module",
    "com.google.android.providers.media.module",
)
_STORAGE_SECONDS = 120
_STATES = ("cold", "warm")


def parse_start(output: str) -> int:
    """The milliseconds of a launch, from what `am start -W` printed."""
    if refusal := re.search(r"^(Error: |Warning: Activity not|\S*Exception: ).*", output, re.M):
        raise PerfError(f"am start: {refusal[0].strip()}")
    fields = dict(re.findall(r"^(\w+): (.*?)\s*$", output, re.MULTILINE))
    if fields.get("Status") == "timeout":
        raise PerfError("am start timed out before the game drew a frame: is the screen unlocked?")
    if fields.get("LaunchState") in ("WARM", "HOT", "RELAUNCH"):
        raise PerfError(f"the game was already running: am start says {fields['LaunchState']}")
    # TotalTime is missing or 0 if the activity handed over to another without drawing.
    for name in ("TotalTime", "WaitTime"):
        if fields.get("Status") == "ok" and fields.get(name, "").isdecimal() and int(fields[name]):
            return int(fields[name])
    raise PerfError(f"am start gave no launch time: {' '.join(output.split())!r}")


def check_mounts(table: Sequence[tuple[PurePath, str, str]], package: str) -> None:
    """Raises unless a process with these mounts reaches the folders that we cover through us."""
    covers = [p for p, _, source in table if source.startswith(_SOURCE) and p.parts[1] == "storage"]
    if not covers:
        raise PerfError("the game's files bypassed sdcardfs-ext: it has none of our mounts")
    for path, _, source in table:
        is_obb = path.parts[-3:] == ("Android", "obb", package)
        if is_obb and not source.startswith(_SOURCE) and set(path.parents) & set(covers):
            raise PerfError(
                f"the game's files bypassed sdcardfs-ext: app data isolation binds {source} "
                f"over {path}"
            )


def measure_app(shell: AdbShell, options: Options, emit: Emit) -> None:
    assert options.app
    measure.require(shell, "fs-workload", "sdcardctl")
    is_later = options.fully_drawn or options.until_log
    end = LaunchEnd(options.app, options.until_log) if is_later else None
    game = _Game(shell, options.app, end, emit)
    with _accel_restored(shell, emit):
        game.run(options)


@contextmanager
def _accel_restored(shell: AdbShell, emit: Emit) -> Iterator[None]:
    original = shell.property(PROPERTY)
    command = ["setprop", PROPERTY, original]

    def restore() -> None:
        try:
            if shell.property(PROPERTY) != original:
                emit("note", "restoring the device's setting, and rebooting it")
                shell.run(command)
                shell.reboot()
        except (PerfError, KeyboardInterrupt):
            by_hand = quote(["adb", "-s", shell.serial, "shell", quote(command) + " && reboot"])
            emit("note", f"the device's setting may not be restored; as root, run: {by_hand}")
            raise

    with undoing(restore):
        yield


class _Game:
    def __init__(self, shell: AdbShell, package: str, end: LaunchEnd | None, emit: Emit) -> None:
        self._shell = shell
        self._end = end
        self._package = package
        self._emit = emit
        if not shell.succeeds(["pm", "path", package]):
            raise PerfError(f"the package {package} is not installed on {shell.serial}")
        intent = ["-a", "android.intent.action.MAIN", "-c", "android.intent.category.LAUNCHER"]
        found = shell.run(["cmd", "package", "resolve-activity", "--brief", *intent, package])
        component = found.strip().rpartition("\n")[2]
        if "/" not in component:
            raise PerfError(f"the package {package} has no launcher activity")
        self._start: Command = ["am", "start", "-W", *intent, "-n", component]
        if end:
            self._start = end.around(self._start)

    def run(self, options: Options) -> None:
        places, omitted = [STOCK, *(options.places or TIERS)], dict[str, str]()
        recorder = None
        if options.profile:
            recorder = profiler.create(self._shell, PurePath("/data/local/tmp"), android=True)
        rounds = options.rounds + bool(recorder)
        self._announce(options, places, omitted)
        for round_ in range(rounds):
            order = measure.rotated(places, round_)
            for index, place in enumerate(order):
                activity = f"{self._package}, round {round_ + 1} of {rounds}, {place}"
                self._emit("progress", [(round_ + index / len(order)) / rounds, activity])
                with failing_as(activity):
                    served, mounts = self._switch(place)
                    if served != place:
                        omitted[place] = f"the device serves {served} when asked for {place}"
                        if options.places or round_ > 0:
                            raise PerfError(omitted[place])
                        places.remove(place)
                        self._announce(options, places, omitted)
                    elif recorder and round_ == options.rounds:
                        self._profile(recorder, place, mounts)
                    else:
                        for state in _STATES:
                            self._launch(state, place, round_, mounts)

    def _announce(self, options: Options, places: list[str], omitted: dict[str, str]) -> None:
        end = str(self._end or "")
        setup = Setup(
            target=options.target,
            unit="ns",
            kernel=measure.kernel_of(self._shell),
            hardware=measure.hardware_of(self._shell),
            storage="the device's shared storage",
            rounds=options.rounds,
            places=[Place(name, True, f"setprop {PROPERTY} {_accel(name)}") for name in places],
            workloads=[
                Workload(
                    self._name(state),
                    "app",
                    f"a {state} launch, to {end or 'the first frame'}",
                    end,
                )
                for state in _STATES
            ],
            omitted=omitted,
        )
        self._emit("setup", asdict(setup))

    def _name(self, state: str) -> str:
        return f"{self._package}-{state}"

    def _switch(self, place: str) -> tuple[str, list[SdcardMount]]:
        """Reboots into `place`. Returns what serves the storage then, and our daemons."""
        shell = self._shell
        shell.run(["setprop", PROPERTY, _accel(place)])
        shell.reboot()
        shell.run(["input", "keyevent", "KEYCODE_WAKEUP"])
        shell.run(["wm", "dismiss-keyguard"])
        wait_until(
            lambda: re.search(r"^emulated\S* mounted", shell.run(["sm", "list-volumes"]), re.M),
            _STORAGE_SECONDS,
            "shared storage was not mounted after the reboot: remove the screen lock",
        )
        paths = {path for path, _, source in mount_table(shell, 1) if source.startswith(_SOURCE)}
        served = [status_of(shell, p) for p in sorted(paths) if _DAEMON_MOUNTS in p.parents]
        if not served and place != STOCK:
            raise PerfError("vold started no sdcardfs-ext: see 'adb logcat -s sdcardfs-ext vold'")
        return served[0][0] if served else STOCK, [mount for _, mount in served]

    def _daemons(self, mounts: list[SdcardMount]) -> list[int]:
        ours = [pid for mount in mounts for pid in mount.pids]
        return ours or self._shell.pids_of(*_MEDIA_PROVIDERS)

    def _stop(self, state: str) -> None:
        self._shell.run(["am", "force-stop", self._package])
        if state == "cold":
            self._shell.run(["sync"])
            self._shell.write("/proc/sys/vm/drop_caches", "3")

    def _counters(self, mounts: list[SdcardMount]) -> tuple[Counter[str], int]:
        """The requests that reached the daemons, and the files opened wherever that was served."""
        requests: Counter[str] = Counter()
        opens = 0
        for mount in mounts:
            requests += mount.requests()
            opens += self._shell.run_json(
                ["sdcardctl", "stats", mount.path, "--json"],
                lambda stats: sum(
                    int(stats["operations"]["open"].get(way, 0))
                    for way in ("daemon", "kernel", "passthrough")
                ),
            )
        return requests, opens

    def _milliseconds(self, output: str) -> float:
        first_frame = parse_start(output.partition("\n---")[0])
        return self._end.milliseconds(output) if self._end else first_frame

    def _launch(self, state: str, place: str, round_: int, mounts: list[SdcardMount]) -> None:
        self._stop(state)
        requests_before, opens_before = self._counters(mounts)
        try:
            output, cpu = measure.watched(self._shell, self._start, self._daemons(mounts))
        except CommandError as error:
            parse_start(error.output)
            raise
        milliseconds = self._milliseconds(output)
        requests, opens = self._counters(mounts)
        if not (pids := self._shell.pids_of(self._package)):
            raise PerfError("the game ended during its launch: see 'adb logcat -b crash'")
        if mounts:
            check_mounts(mount_table(self._shell, pids[0]), self._package)
            if opens == opens_before:
                raise PerfError(
                    "the game's files bypassed sdcardfs-ext: nothing was opened through it "
                    "during the launch. Is the game's folder among the covers?"
                )
        sample = Sample(
            self._name(state),
            place,
            round_,
            operations=1,
            cost=milliseconds * 1e6,
            requests=dict(requests - requests_before) if mounts else None,
            daemon_cpu_ns=cpu.get("daemon_cpu_ns"),
            daemon_peak_percent=cpu.get("daemon_peak_percent"),
        )
        self._emit("sample", asdict(sample))

    def _profile(self, recorder: profiler.Profiler, place: str, mounts: list[SdcardMount]) -> None:
        with undoing(recorder.remove_recording):
            for state in _STATES:
                self._stop(state)
                self._milliseconds(self._shell.run(recorder.around(self._start)))
                stacks = recorder.folded(self._daemons(mounts), self._shell.pids_of(self._package))
                self._emit("profile", [self._name(state), place, stacks])


def _accel(place: str) -> str:
    return "off" if place == STOCK else place
