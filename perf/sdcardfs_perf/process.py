# SPDX-License-Identifier: Apache-2.0
"""Running programs on the machine under test, and turning their failures into one line."""

import json
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, TypeVar

Command = Sequence[str | PurePath]
T = TypeVar("T")


class PerfError(Exception):
    """A failure whose message is all that the user needs."""


class CommandError(PerfError):
    """A program that failed. `line` is the last that it wrote to stderr."""

    def __init__(self, command: Command, status: int, stderr: str, stdout: str = "") -> None:
        lines = stderr.strip().splitlines()
        self.line = lines[-1] if lines else ""
        self.output = stdout + stderr
        name = PurePath(command[0]).name
        if status < 0:
            super().__init__(f"{name} was killed by signal {-status}")
        else:
            super().__init__(self.line or f"{name} exited with status {status}")


def quote(command: Command) -> str:
    return shlex.join(map(str, command))


class Shell:
    """This machine. AdbShell does the same on a device."""

    def run(self, command: Command) -> str:
        """Returns the command's standard output."""
        status, stdout, stderr = capture(command)
        if status != 0:
            raise CommandError(command, status, stderr, stdout)
        return stdout

    def read(self, path: str | PurePath) -> str:
        """The empty string if the file cannot be read, as when a process has ended."""
        try:
            return Path(path).read_text(errors="replace")
        except OSError:
            return ""

    def write(self, path: str | PurePath, text: str) -> None:
        Path(path).write_text(text)

    def push(self, source: Path, target: PurePath) -> None:
        """Copies a file or a tree of this machine to `target`, which must not exist."""
        self.run(["cp", "-RL", "--", source, target])

    def has(self, program: str) -> bool:
        return shutil.which(program) is not None

    def succeeds(self, command: Command) -> bool:
        try:
            self.run(command)
        except CommandError:
            return False
        return True

    def pids_of(self, *names: str) -> list[int]:
        try:
            return [int(pid) for pid in self.run(["pidof", *names]).split()]
        except CommandError:
            return []

    def run_json(self, command: Command, convert: Callable[[Any], T]) -> T:
        """Returns what `convert` makes of the command's JSON."""
        output = self.run(command)
        with parsing(command):
            return convert(json.loads(output))


def capture(command: Command) -> tuple[int, str, str]:
    """The exit status, stdout and stderr of a program on this machine."""
    # Not pipes, which a daemon that the program leaves behind would hold open.
    with (
        tempfile.TemporaryFile("a+", errors="replace") as stdout,
        tempfile.TemporaryFile("a+", errors="replace") as stderr,
    ):
        try:
            status = subprocess.call(
                command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
        except FileNotFoundError as error:
            raise PerfError(f"{command[0]} is not in PATH") from error
        stdout.seek(0)
        stderr.seek(0)
        return status, stdout.read(), stderr.read()


@contextmanager
def parsing(command: Command) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError) as error:
        raise PerfError(f"unexpected output from {quote(command)}: {error!r}") from error


@contextmanager
def failing_as(subject: str) -> Iterator[None]:
    """Puts `subject` before the message of any failure in the block."""
    try:
        yield
    except PerfError as error:
        raise PerfError(f"{subject}: {error}") from error
    except OSError as error:
        raise PerfError(f"{subject}: {describe(error)}") from error


@contextmanager
def undoing(undo: Callable[[], object]) -> Iterator[None]:
    """Calls `undo` after the block. If both fail, the block's failure is the one reported."""
    try:
        yield
    except BaseException:
        with suppress(PerfError, OSError):
            undo()
        raise
    undo()


def describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def wait_until(condition: Callable[[], object], seconds: float, failure: str) -> None:
    deadline = time.monotonic() + seconds
    pause = 0.01
    while not condition():
        if time.monotonic() > deadline:
            raise PerfError(failure)
        time.sleep(pause)
        pause = min(2 * pause, 1)
