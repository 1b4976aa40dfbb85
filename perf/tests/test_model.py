# SPDX-License-Identifier: Apache-2.0
"""mediaprovider-model gives the verdicts that MediaProvider's source does. Needs ./dev build."""

import json
import subprocess
from pathlib import Path

import pytest

from tools import paths

ALL = "rom saves"
# The columns are model_calls.CALLERS: scoped, all-files, legacy-write, legacy-read, legacy-none,
# installer, unknown and shell.
VERDICTS = {
    "stat": "ok ok ok ok ok ok ok ok",
    "read": "EACCES ok ok ok EACCES EACCES EFAULT ok",
    "R_OK": "EACCES ok ok ok EACCES EACCES EFAULT ok",
    "touch": "EACCES ok ok EACCES EACCES EACCES EFAULT ok",
    "W_OK Games": "EACCES ok ok EACCES EACCES EACCES EFAULT ok",
    "W_OK deeper": "ok ok ok EACCES EACCES ok EFAULT ok",
    "W_OK Download": "ok ok ok EACCES EACCES ok EFAULT ok",
    "create": "EPERM ok ok EPERM EPERM EPERM EFAULT ok",
    "create Download": "ok ok ok EPERM EPERM ok EFAULT ok",
    "create a:b": "EPERM EPERM EPERM EPERM EPERM EPERM EFAULT EPERM",
    "rename own": "ok ok ok ENOENT ENOENT ok ENOENT ok",
    "unlink own": "ok ok ok ENOENT ENOENT ok ENOENT ok",
    "rename": "EPERM ok ok EACCES EACCES EPERM EFAULT ok",
    "unlink": "ENOENT ok ok EPERM EPERM ENOENT EFAULT ok",
    "mkdir": "EACCES ok ok EACCES EACCES EACCES EFAULT ok",
    "rmdir": "EACCES ok ok EACCES EACCES EACCES EFAULT ok",
    "obb": "ok ENOENT ENOENT ENOENT ENOENT ok EFAULT ok",
    ".nomedia": "ENOENT ENOENT ENOENT ENOENT ENOENT ok EFAULT ok",
}
LISTINGS = ["saves", ALL, ALL, ALL, "EACCES", "saves", "EFAULT", ALL]


@pytest.mark.parametrize("options", ["", "--no-passthrough --removable"])
def test_verdicts(options):
    calls = Path(__file__).with_name("model_calls.py")
    script = f"mkdir /data/m && chattr +F /data/m && python3 {calls} /data/m {options}"
    vm = [paths.ROOT / "dev", "vm", "--no-build", "--cpus=1", "--timeout=200", "--"]
    output = subprocess.run([*vm, "sh", "-c", script], stdout=subprocess.PIPE, check=True).stdout
    report = json.loads(output)
    ends = report["calls"].values()
    assert {call: " ".join(end[call] for end in ends) for call in VERDICTS} == VERDICTS
    assert [end["list"] for end in ends] == LISTINGS
    assert (report["owner"], report["status"]) == (10200, 0)
