# SPDX-License-Identifier: Apache-2.0
"""When the launch of an installed game is over, if not at its first frame."""

import re
from dataclasses import dataclass

from sdcardfs_perf.process import Command, PerfError

_SECONDS = 300
# Takes the patterns of the start's message and of the last, and then the command that launches.
# Both searches see what was logged since the launch, so a quick game is not missed.
_SCRIPT = f"""
start=$1 end=$2 since=$(date +%s.%N)
shift 2
"$@" || exit
echo; echo ---
logcat -d -v epoch -T "$since" -m 1 -e "$start"
echo ---
timeout {_SECONDS} logcat -v epoch -T "$since" -m 1 -e "$end" || [ $? -ge 124 ]
"""
_UNITS = {"h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}


@dataclass(frozen=True)
class LaunchEnd:
    package: str
    # For logcat's -e. None waits for the system to log the game's reportFullyDrawn().
    pattern: str | None = None

    def __str__(self) -> str:
        return f"a message like '{self.pattern}'" if self.pattern else "reportFullyDrawn()"

    def around(self, start: Command) -> Command:
        package = re.escape(self.package)
        patterns = [f"^START u[0-9]+ .*cmp={package}/", self.pattern or f"^Fully drawn {package}/"]
        return ["sh", "-c", _SCRIPT, "sh", *patterns, *start]

    def milliseconds(self, output: str) -> float:
        """From the system's start of the activity, by the output of around()."""
        *_, start, end = map(_entry, ["", "", *re.split(r"^---\r?$", output, flags=re.MULTILINE)])
        if not end:
            raise PerfError(f"logcat showed no sign of {self} within {_SECONDS} s")
        if not self.pattern and (duration := re.search(r": \+((?:\d+[hms]+)+)", end[1])):
            return sum(
                int(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+)(ms|[hms])", duration[1])
            )
        if not start:
            raise PerfError("logcat does not show the game's start: raise its size with logcat -G")
        if end[0] <= start[0]:
            raise PerfError(f"{self} came before the game started: {end[1]!r}")
        return (end[0] - start[0]) * 1000


def _entry(text: str) -> tuple[float, str] | None:
    """The time and the rest of logcat's first entry."""
    found = re.search(r"^ *(\d+\.\d+) (.*)", text, re.MULTILINE)
    return (float(found[1]), found[2].strip()) if found else None
