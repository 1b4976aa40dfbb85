# SPDX-License-Identifier: Apache-2.0
"""The daemon's tests, with the daemon and sdcardctl under ASan and UBSan, and under TSan.

The lower tiers run on the host, which takes root, /dev/fuse, loop devices and Linux 6.9.
"""

import shutil

import pytest

from tools import native, paths, sanitizers
from tools.process import capture
from tools.results import Results, gtest_failures

pytestmark = pytest.mark.full

SUITE = "vts_sdcardfs_ext_test"
UNIT_TESTS = "sdcardfs_ext_unit_test"
OPTIONS = {
    # The daemon's seccomp filter lets it start no symbolizer.
    "ASAN_OPTIONS": "symbolize=0",
    "UBSAN_OPTIONS": "symbolize=0:print_stacktrace=1",
    # TSan's own thread is in the supervisor when that forks.
    "TSAN_OPTIONS": "symbolize=0:halt_on_error=1:die_after_fork=0",
}
# These need the guest's kernel, its project ids or casefolding, or count the machine's pages.
NOT_ON_THE_HOST = (
    "CoversTest.*:DiskTest.Quota*:LayoutTest.*:MemoryTest.*:PageCacheTest.*"
    ":PropertyTest.*_casefolded"
)
# What the daemon does only beside the programs, and its covers and accounts.
IN_THE_GUEST = (
    "FileIoTest*:NamesTest*:RacesTest*:RestartTest*:SpellingsTest*:AuditTest*"
    ":CoversTest*:LayoutTest*"
)


@pytest.fixture(scope="module", params=sanitizers.SANITIZERS)
def programs(request):
    directory = sanitizers.build(request.param, ["sdcardfs-ext", "sdcardctl", UNIT_TESTS])
    # The suite runs the programs that are beside it.
    for name in (SUITE, "obb-launch", "fs-workload", "mediaprovider-model"):
        shutil.copy(paths.bin_dir() / name, directory)
    return directory


def check(command):
    run = capture(command, env=OPTIONS)
    results = Results()
    results.add_gtest("", run.stdout, run.returncode)
    assert not results.failures, gtest_failures(run.stdout)
    # From a daemon whose end no test was waiting for.
    assert "Sanitizer:" not in run.stdout, run.stdout
    print(f"{results.passed} passed")


def test_units(programs):
    check([programs / UNIT_TESTS])


def test_lower_tiers(programs, tmp_path):
    tests = f"--gtest_filter=*/passthrough_*:*/none_*-{NOT_ON_THE_HOST}"
    check(["timeout", "-sKILL", "1800", *native.command([programs / SUITE, tests], tmp_path)])


def test_bpf_tier(programs):
    tests = IN_THE_GUEST.replace("*", ".*/bpf_*")
    vm = [paths.ROOT / "dev", "vm", "--no-build", "--timeout=1800", "--"]
    settings = [f"{name}={value}" for name, value in OPTIONS.items()]
    check([*vm, "env", *settings, programs / SUITE, f"--gtest_filter={tests}"])
