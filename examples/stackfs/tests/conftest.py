# SPDX-License-Identifier: Apache-2.0

import json
import subprocess
from pathlib import Path

import pytest

from tools import build, paths


@pytest.fixture(scope="session")
def stackfs():
    build.build([build.KERNEL_TARGET, "stackfs"])
    return paths.bin_dir() / "stackfs"


@pytest.fixture(scope="session")
def run_in_guest(stackfs):
    """Runs a script of this folder, and gives the JSON that it prints."""

    def run(script, *arguments, options=()):
        vm = [paths.ROOT / "dev", "vm", "--no-build", "--no-loader", *options]
        command = [*vm, "--", "python3", "-BS", Path(__file__).with_name(script), *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout)

    return run
