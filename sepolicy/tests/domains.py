# SPDX-License-Identifier: Apache-2.0
"""Acting as one of Android's processes, in the guest."""

import ctypes
import os
import pickle
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

libc = ctypes.CDLL(None, use_errno=True)

_PR_CAPBSET_DROP = 24
_CAP_SYS_ADMIN = 21
_EVERYBODY = 9997


class StepError(Exception):
    """A step of the scenario went wrong."""


def expect(actual: object, expected: object, what: str) -> None:
    if actual != expected:
        raise StepError(f"{what}: {actual!r}, not {expected!r}")


def check_call(result: int, what: object) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), str(what))


@dataclass(frozen=True)
class Process:
    context: str
    uid: int = 0
    # What a "capabilities" line in an .rc file would leave.
    capabilities: frozenset[int] | None = None
    groups: tuple[int, ...] = ()

    def become(self) -> None:
        if self.capabilities is not None:
            last = int(Path("/proc/sys/kernel/cap_last_cap").read_text())
            for capability in set(range(last + 1)) - self.capabilities:
                check_call(libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0), "prctl")
        os.setgroups([_EVERYBODY, *self.groups] if self.uid else [])
        os.setgid(self.uid)
        os.setuid(self.uid)
        fd = os.open("/proc/self/attr/current", os.O_WRONLY)
        os.write(fd, self.context.encode())
        os.close(fd)

    def start(self, *command: str | Path) -> "subprocess.Popen[str]":
        """The policy, not the test, decides which domain the program runs in."""
        return subprocess.Popen(
            command,
            preexec_fn=self.become,  # noqa: PLW1509 (the scenario has one thread)
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *command: str | Path) -> str:
        process = self.start(*command)
        output, errors = process.communicate()
        if process.returncode != 0:
            raise StepError(f"{command[0]} ended with {process.returncode}: {errors.strip()}")
        return output

    def call(self, function: Callable[[], T]) -> T:
        """Returns what `function` returns in a child, or raises what it raises."""
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                self.become()
                os.write(writer, pickle.dumps(function()))
            except Exception as error:
                os.write(writer, pickle.dumps(error))
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            data = pipe.read()
        _, status = os.waitpid(child, 0)
        expect(status, 0, f"the wait status of {self.context}")
        result: T = pickle.loads(data)
        if isinstance(result, Exception):
            raise result
        return result


def _app(uid: int) -> Process:
    return Process(f"u:r:untrusted_app:s0:c{uid - 10000},c256,c512,c768", uid)


ADBD = Process("u:r:adbd:s0", 2000)
DUMPSTATE = Process("u:r:dumpstate:s0", 2000)
GAME = _app(10057)
OTHER_APP = _app(10058)
INIT_FOR_LOADER = Process("u:r:init:s0", capabilities=frozenset({_CAP_SYS_ADMIN}))
INIT_AS_SYSTEM = Process("u:r:init:s0", 1000)
VOLD = Process("u:r:vold:s0")


def pids_in(domain: str) -> list[int]:
    found = []
    for path in Path("/proc").glob("[0-9]*/attr/current"):
        try:
            if path.read_text().split(":")[2] == domain:
                found.append(int(path.parts[2]))
        except OSError:
            continue  # It has ended.
    return found
