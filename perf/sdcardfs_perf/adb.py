# SPDX-License-Identifier: Apache-2.0
"""A device as the machine under test."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePath

from sdcardfs_perf.process import (
    Command,
    CommandError,
    PerfError,
    Shell,
    capture,
    quote,
    wait_until,
)

_BOOT_SECONDS = 600
_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_REMEDIES = {
    "unauthorized": "accept the debugging prompt on its screen",
    "offline": "reconnect it",
    "no permissions": "give your user access to its USB node, by a udev rule",
}


class DisconnectedError(PerfError):
    pass


class AdbShell(Shell):
    def __init__(self, serial: str) -> None:
        self.serial = serial
        self._adb = ["adb", "-s", serial]

    def run(self, command: Command) -> str:
        # adb joins its arguments without quoting them.
        status, stdout, stderr = capture([*self._adb, "shell", quote(command)])
        if status == 0:
            return stdout
        if capture([*self._adb, "get-state"])[1].strip() != "device":
            raise DisconnectedError(f"the device {self.serial} was disconnected")
        raise CommandError(command, status, stderr, stdout)

    def read(self, path: str | PurePath) -> str:
        try:
            return self.run(["cat", path])
        except CommandError:
            return ""

    def write(self, path: str | PurePath, text: str) -> None:
        self.run(["sh", "-c", 'printf %s "$1" >"$2"', "sh", text, path])

    def push(self, source: Path, target: PurePath) -> None:
        Shell().run([*self._adb, "push", source.resolve(), target])

    def has(self, program: str) -> bool:
        return self.succeeds(["command", "-v", program])

    def is_root(self) -> bool:
        return self.run(["id", "-u"]).strip() == "0"

    def property(self, name: str) -> str:
        return self.run(["getprop", name]).strip()

    def reboot(self) -> None:
        """Returns once Android has booted and adbd is root again."""
        old_boot = self.read(_BOOT_ID)
        # The connection may be gone before the exit status is sent.
        with suppress(PerfError):
            self.run(["reboot"])

        def is_back() -> bool:
            with suppress(PerfError):
                if self.read(_BOOT_ID) in ("", old_boot):
                    return False
                if self.is_root():
                    return self.property("sys.boot_completed") == "1"
                capture([*self._adb, "root"])
            return False

        late = f"the device {self.serial} was not back {_BOOT_SECONDS} s after a reboot"
        wait_until(is_back, _BOOT_SECONDS, late)


def connect(serial: str | None) -> AdbShell:
    """The device of that serial number, or the only one."""
    serial = serial or os.environ.get("ANDROID_SERIAL")
    listing = Shell().run(["adb", "devices"])
    states = dict(re.findall(r"^(\S+)\t(no permissions|\S+)", listing, re.MULTILINE))
    if not states:
        raise PerfError("adb sees no device: connect one, with USB debugging on")
    if not serial and len(states) > 1:
        raise PerfError(f"adb sees several devices: give --serial one of {', '.join(states)}")
    serial = serial or next(iter(states))
    if serial not in states:
        raise PerfError(f"adb sees no device {serial}, only {', '.join(states)}")
    if (state := states[serial]) != "device":
        remedy = _REMEDIES.get(state, "boot it into Android")
        raise PerfError(f"adb lists {serial} as '{state}': {remedy}")
    shell = AdbShell(serial)
    if not shell.is_root():
        raise PerfError(f"adbd on {serial} is not root: run 'adb root', on a userdebug build")
    return shell
