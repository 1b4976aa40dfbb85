# SPDX-License-Identifier: Apache-2.0
"""The suite's tests of restarts, limits and memory pressure, at the sizes that take minutes."""

import subprocess

import pytest

from tools import paths
from tools.results import Results

pytestmark = pytest.mark.full

TESTS = (
    "RestartTest.RandomKillsUnderLoad",
    "LimitsTest.AWalkNeedsNoDescriptorsAndItsMemoryComesBack",
    "LimitsTest.MountCyclesLeakNothing",
    "MemoryTest.PressureLosesNothing",
    "DepthTest.BeyondTheLimitIsRefused",
)


@pytest.mark.parametrize("tier", ["bpf", "passthrough", "none"])
@pytest.mark.parametrize("test", TESTS)
def test_at_full_size(test, tier):
    command = [paths.ROOT / "dev", "vm", "--no-build", "--timeout=1800", "--"]
    command += ["env", "SDCARDFS_EXT_TEST_FULL_SIZE=1", "vts_sdcardfs_ext_test"]
    command.append(f"--gtest_filter={test}/{tier}_*")
    guest = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    print(guest.stdout)
    results = Results()
    results.add_gtest(test, guest.stdout, guest.returncode)
    assert results == Results(passed=1)
