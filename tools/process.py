# SPDX-License-Identifier: Apache-2.0
"""Running commands, and telling the user about progress and failure."""

import io
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import TextIO

Command = Sequence[str | Path]

JOBS = len(os.sched_getaffinity(0))


class DevError(Exception):
    """A failure to report as one line, after the output of the command that failed, if any."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


def say(message: str) -> None:
    """Writes to stderr, since stdout belongs to the command that the user ran."""
    sys.stderr.write(f"dev: {message}\n")
    sys.stderr.flush()


def report(error: DevError) -> None:
    if error.output.strip():
        sys.stderr.write(error.output.rstrip() + "\n")
    say(str(error))


@contextmanager
def progress(activity: str) -> Iterator[None]:
    say(f"{activity}...")
    start = time.monotonic()
    yield
    say(f"{activity}: done in {time.monotonic() - start:.0f} s")


class _StepsOnly(io.StringIO):
    def __init__(self, log: TextIO, shown: TextIO) -> None:
        super().__init__()
        self._log, self._shown = log, shown

    def write(self, text: str) -> int:
        if text.startswith("dev: ") and text.endswith("...\n"):
            print(text, end="", file=self._shown, flush=True)
        return self._log.write(text)


@contextmanager
def steps_only(log: Path) -> Iterator[None]:
    """Sends stderr to `log`, and shows only the start of each step. A DevError shows it all."""
    log.parent.mkdir(parents=True, exist_ok=True)
    try:
        with log.open("w", buffering=1) as file, redirect_stderr(_StepsOnly(file, sys.stderr)):
            yield
    except DevError as error:
        raise DevError(f"{error}; see {log}", log.read_text() + error.output) from error


def capture(
    command: Command, *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, with stderr merged into stdout. `env` adds to the environment."""
    return subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    failure: str = "",
) -> str:
    """Returns a command's output, or raises DevError with `failure` as its message."""
    result = capture(command, cwd=cwd, env=env)
    if result.returncode != 0:
        raise DevError(failure or f"failed: {quote(command)}", result.stdout)
    return result.stdout


def pipeline(*commands: Command, cwd: Path) -> None:
    run(["bash", "-o", "pipefail", "-c", " | ".join(map(quote, commands))], cwd=cwd)


def quote(command: Command) -> str:
    return shlex.join(map(str, command))
