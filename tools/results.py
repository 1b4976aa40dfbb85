# SPDX-License-Identifier: Apache-2.0
"""Counting passes and failures."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from xml.etree import ElementTree

from tools.process import DevError, report, say


def gtest_failures(output: str) -> str:
    """The output of GoogleTest programs without the tests that passed."""
    passing = r"\[ RUN +\] (\S+)\n(?:(?!\[ RUN ).*\n)*?.*\[ +OK \] \1 .*\n"
    return re.sub(r"^(\[-{10}\].*)?\n", "", re.sub(passing, "", output), flags=re.M)


@dataclass
class Results:
    passed: int = 0
    failures: list[str] = field(default_factory=list)

    def check(self, name: str, action: Callable[[], None]) -> bool:
        """Counts an action that fails by raising DevError."""
        start = time.monotonic()
        try:
            action()
        except DevError as error:
            report(DevError(f"{name}: {error}", error.output))
            self.failures.append(name)
            return False
        say(f"{name}: passed in {time.monotonic() - start:.0f} s")
        self.passed += 1
        return True

    def add_gtest(self, run: str, output: str, status: int) -> None:
        """Counts the tests in the output of GoogleTest programs. A skip is a failure."""
        verdicts = re.findall(r"\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+).* \(\d+ ms\)$", output, re.M)
        unfinished = re.findall(r"\[ RUN +\] (\S+)", output)
        failures = []
        for verdict, name in verdicts:
            if name in unfinished:
                unfinished.remove(name)
            if verdict != "OK":
                failures.append(f"{name} was skipped" if verdict == "SKIPPED" else name)
        passed = len(verdicts) - len(failures)
        self._add(run, passed, failures + [f"{name} did not finish" for name in unfinished], status)

    def add_junit(self, run: str, xml: str, status: int) -> None:
        """Counts the tests in pytest's report. A skip is a failure."""
        cases = list(ElementTree.fromstring(xml).iter("testcase"))
        failures = [
            f"{case.get('classname')}.{case.get('name')}"
            for case in cases
            if any(child.tag in ("failure", "error", "skipped") for child in case)
        ]
        self._add(run, len(cases) - len(failures), failures, status)

    def _add(self, run: str, passed: int, failures: list[str], status: int) -> None:
        if not failures and status != 0:
            failures = [f"exit status {status}"]
        elif not failures and not passed:
            failures = ["no test ran"]
        self.passed += passed
        self.failures += [f"{run}: {failure}" for failure in failures]

    def finish(self) -> int:
        """Prints the summary and returns the exit status."""
        for failure in self.failures:
            print(f"FAILED {failure}")
        print(f"{self.passed} passed, {len(self.failures)} failed", flush=True)
        return 1 if self.failures else 0
