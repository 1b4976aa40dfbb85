# SPDX-License-Identifier: Apache-2.0
"""The suite's tests of restarts, limits and memory pressure, at the sizes that take minutes."""

import subprocess

import pytest

from tools import native, paths
from tools.results import Results

pytestmark = pytest.mark.full

TESTS = (
    "RestartTest.RandomKillsUnderLoad",
    "LimitsTest.AWalkNeedsNoDescriptorsAndItsMemoryComesBack",
    "LimitsTest.MountCyclesLeakNothing",
    "MemoryTest.PressureLosesNothing",
    "DepthTest.BeyondTheLimitIsRefused",
)


def check_at_full_size(runner, test, tier):
    command = ["env", "SDCARDFS_EXT_TEST_FULL_SIZE=1", paths.bin_dir() / "vts_sdcardfs_ext_test"]
    command.append(f"--gtest_filter={test}/{tier}_*")
    run = subprocess.run(runner(command), stdout=subprocess.PIPE, text=True, check=False)
    print(run.stdout)
    results = Results()
    results.add_gtest(test, run.stdout, run.returncode)
    assert results == Results(passed=1)


@pytest.mark.parametrize("tier", ["bpf", "passthrough", "none"])
@pytest.mark.parametrize("test", TESTS)
def test_at_full_size(test, tier):
    vm = [paths.ROOT / "dev", "vm", "--no-build", "--timeout=1800", "--"]
    check_at_full_size(lambda command: [*vm, *command], test, tier)


def test_one_uid_cannot_take_every_name(tmp_path):
    """On the host, since the guest has too little memory to keep them all."""

    def on_host(command):
        return ["timeout", "-sKILL", "1800", *native.command(command, tmp_path)]

    check_at_full_size(on_host, "NameLimitsTest.OneUidCannotTakeEveryName", "passthrough")
