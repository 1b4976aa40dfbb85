# SPDX-License-Identifier: Apache-2.0
"""Reading SELinux denials from the guest's kernel log."""

import os
import re
from contextlib import suppress
from pathlib import Path

from sepolicy.tests.domains import OTHER_APP

_DENIAL = re.compile(
    r"avc: +denied +(\{ .* \}) for (.*)scontext=\w+:\w+:(\w+)\S* tcontext=\w+:\w+:(\w+)\S* "
    r"tclass=(\w+)"
)
_MARKER = "untrusted_app fuse_device:chr_file { getattr }"


class Denials:
    def __init__(self) -> None:
        Path("/proc/sys/kernel/printk_ratelimit").write_text("0")
        self._log = os.open("/dev/kmsg", os.O_RDONLY)
        os.lseek(self._log, 0, os.SEEK_END)

    def take(self) -> list[str]:
        """Those since the last call, each as "SOURCE TARGET:CLASS { PERMISSIONS } DETAILS"."""
        # A kernel thread writes the log, in order. A denial of our own marks the end, and
        # shows that denials do get there.
        with suppress(PermissionError):
            OTHER_APP.call(lambda: os.stat("/dev/fuse"))
        found: list[str] = []
        while True:
            record = os.read(self._log, 8192).decode(errors="replace")
            if match := _DENIAL.search(record):
                permissions, details, source, target, tclass = match.groups()
                denial = f"{source} {target}:{tclass} {permissions}"
                if denial == _MARKER:
                    return found
                found.append(f"{denial} {details.strip()}")
