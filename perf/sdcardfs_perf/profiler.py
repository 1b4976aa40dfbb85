# SPDX-License-Identifier: Apache-2.0
"""Sampling call stacks with perf or simpleperf, and folding them by app, daemon and kernel."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from sdcardfs_perf.process import Command, PerfError, Shell

# The usual mark of a kernel frame in folded stacks.
KERNEL_MARK = "_[k]"
_WORKLOAD_PROGRAMS = ("fs-workload", "obb-launch", "fio")


@dataclass(frozen=True)
class Stack:
    thread: int
    thread_name: str
    # Innermost first.
    frames: list[str]


@dataclass(frozen=True)
class Profiler:
    shell: Shell
    recording: PurePath
    record: Command
    report: Command
    parse: Callable[[str], Iterator[Stack]]

    def around(self, command: Command) -> Command:
        return [*self.record, "--", *command]

    def folded(self, daemons: Sequence[int], apps: Sequence[int] = ()) -> dict[str, int]:
        """The last recording as samples by "root;outer;inner", without other programs."""
        roots = dict.fromkeys(self._threads(apps), "app")
        roots |= dict.fromkeys(self._threads(daemons), "daemon")
        folded: Counter[str] = Counter()
        for stack in self.parse(self.shell.run(self.report)):
            root = roots.get(stack.thread)
            if stack.thread_name in _WORKLOAD_PROGRAMS:
                root = "app"
            elif f"kthread{KERNEL_MARK}" in stack.frames:
                root = "kernel"
            if root:
                folded[";".join([root, *reversed(stack.frames)])] += 1
        return dict(folded)

    def remove_recording(self) -> None:
        self.shell.run(["rm", "-f", self.recording])

    def _threads(self, pids: Sequence[int]) -> list[int]:
        listings = (self.shell.run(["ls", f"/proc/{pid}/task"]) for pid in pids)
        return [int(thread) for listing in listings for thread in listing.split()]


def create(shell: Shell, directory: PurePath, *, android: bool, counting: bool = False) -> Profiler:
    data = directory / "sdcardfs-bench.perf.data"
    program = "simpleperf" if android else "perf"
    if not shell.has(program):
        raise PerfError(f"--profile needs {program} in PATH")
    # cpu-clock needs no PMU, and where the clock counts instructions it samples by them.
    # Primes, so as not to keep step with a loop.
    rate = ["-c", "100003"] if counting else ["-f" if android else "-F", "3989"]
    record: Command = [program, "record", "-a", "-g", "-e", "cpu-clock", *rate, "-o", data]
    if android:
        report: Command = [program, "report-sample", "--show-callchain", "-i", data]
        return Profiler(shell, data, [*record, "--exclude-perf"], report, parse_simpleperf)
    record = [*record, "--quiet", "--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
    report = [program, "script", "--no-inline", "-F", "comm,tid,ip,sym,dso", "-i", data]
    return Profiler(shell, data, record, report, parse_perf)


def parse_perf(text: str) -> Iterator[Stack]:
    for block in text.split("\n\n"):
        heading, _, body = block.strip("\n").partition("\n")
        if thread := re.fullmatch(r"\s*(.*?)\s+(\d+)\s*", heading):
            frames = re.findall(r"^\s*([0-9a-f]+) (.*) \((.*)\)$", body, re.MULTILINE)
            yield Stack(int(thread[2]), thread[1], [_frame(*frame) for frame in frames])


def parse_simpleperf(text: str) -> Iterator[Stack]:
    for block in re.split(r"^sample:$", text, flags=re.MULTILINE)[1:]:
        if thread := re.search(r"thread_id: (\d+)\n\s*thread_name: (.*)", block):
            found = re.findall(r"vaddr_in_file: (\w+)\n\s*file: (.*)\n\s*symbol: (.*)", block)
            frames = [_frame(address, symbol, file) for address, file, symbol in found]
            yield Stack(int(thread[1]), thread[2], frames)


def _frame(address: str, symbol: str, file: str) -> str:
    # Without a symbol, perf prints "[unknown]" and simpleperf the file and an offset.
    if symbol == "[unknown]" or re.search(r"\[\+[0-9a-f]+\]$", symbol):
        symbol = f"[{PurePath(file).name.strip('[]')}]"
    in_kernel = int(address, 16) >> 63 or file == "[kernel.kallsyms]" or file.endswith(".ko")
    return symbol.replace(";", ":") + (KERNEL_MARK if in_kernel else "")
