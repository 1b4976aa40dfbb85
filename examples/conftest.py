# SPDX-License-Identifier: Apache-2.0

import json
import subprocess
from pathlib import Path

import pytest

from tools import build, paths

_SHARED = Path(__file__).with_name("tests")


@pytest.fixture(scope="session")
def programs():
    """The folder that has the examples."""
    build.build([build.KERNEL_TARGET, "examples"])
    return paths.bin_dir()


@pytest.fixture(scope="module")
def run_in_guest(programs, request):
    """Runs a script of the test's folder, and gives the JSON that it prints."""

    def run(script, *arguments, options=()):
        vm = [paths.ROOT / "dev", "vm", "--no-build", "--no-loader", *options]
        python = ["env", f"PYTHONPATH={_SHARED}", "python3", "-BS"]
        command = [*vm, "--", *python, request.path.with_name(script), *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout)

    return run
