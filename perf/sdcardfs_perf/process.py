# SPDX-License-Identifier: Apache-2.0
"""Running programs, and turning their failures into one line."""

import json
import shlex
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

Command = Sequence[str | Path]
T = TypeVar("T")


class PerfError(Exception):
    """A failure whose message is all that the user needs."""


class CommandError(PerfError):
    """A program that failed. `line` is the last that it wrote to stderr."""

    def __init__(self, command: Command, status: int, stderr: str) -> None:
        lines = stderr.strip().splitlines()
        self.line = lines[-1] if lines else ""
        name = Path(command[0]).name
        if status < 0:
            super().__init__(f"{name} was killed by signal {-status}")
        else:
            super().__init__(self.line or f"{name} exited with status {status}")


def run(command: Command) -> str:
    """Returns the command's standard output."""
    result = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        raise CommandError(command, result.returncode, result.stderr)
    return result.stdout


def run_json(command: Command, convert: Callable[[Any], T]) -> T:
    """Returns what `convert` makes of the command's JSON."""
    output = run(command)
    try:
        return convert(json.loads(output))
    except (KeyError, TypeError, ValueError) as error:
        quoted = shlex.join(map(str, command))
        raise PerfError(f"unexpected output from {quoted}: {error!r}") from error
