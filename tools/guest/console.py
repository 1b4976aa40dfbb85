# SPDX-License-Identifier: Apache-2.0
"""Finding the kernel's complaints in a console log."""

import re

_REPORT = re.compile(
    r"^\[ *\d+\.\d+\] (BUG:|kernel BUG at|WARNING:|Oops|Kernel panic|general protection fault"
    r"|UBSAN:|INFO: task .* blocked for more than|watchdog: BUG:|rcu: INFO: .* stall"
    r"|VFS: Busy inodes|CFI failure|Internal error:|Unable to handle kernel"
    r"|INFO: trying to register non-static key|Leaked \w+ lock"
    r"|kmemleak: (\d+ new suspected memory leaks|Kernel memory leak detector disabled))"
)
_LINES_BEFORE = 8
_LINES_AFTER = 70


def kernel_report(log: str) -> str:
    """The lines around the first bug, warning, oops, panic, hang or leak, if there is one."""
    lines = log.splitlines()
    for number, line in enumerate(lines):
        if _REPORT.match(line):
            return "\n".join(lines[max(number - _LINES_BEFORE, 0) : number + _LINES_AFTER])
    return ""


def tail(log: str) -> str:
    return "\n".join(log.splitlines()[-_LINES_BEFORE:])
