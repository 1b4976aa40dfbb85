# SPDX-License-Identifier: Apache-2.0
"""The stages of ./dev test that run the GoogleTest suites in a guest, on each kind of kernel."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tools import apt, build, linux, paths, stages
from tools.arch import ARM64, ARMHF, X86_64
from tools.guest import qemu
from tools.guest.config import Guest
from tools.guest.kernel_choice import KernelChoice
from tools.process import DevError
from tools.results import Results, gtest_failures
from tools.stages import WORKERS, Stage

_TIMEOUT = 1800
_ARM_TIMEOUT = 3600
_DEBUG_TIMEOUT = 7200
_STRESS_SECONDS = 1200
# Multiplies the length of the property and race tests.
_FULL_SCALE = 3
# It is the FUSE server, which is 64-bit; its Android.bp says the same.
_NOT_FOR_ARMHF = "vts_extfuse_kernel_test"

_STOCK_TESTS = "*StockKernel*"
_NONE_TIER = "*/none_*"
# What every run checks on the versions besides the default: launches, isolation, restarts, the
# ExtFUSE interface, and files over Android's older passthrough.
_CORE_TESTS = (
    *("*AndroidKernel*", "FileIoTest.*/passthrough_casefolded"),
    *(f"{suite}Test.*/bpf_casefolded" for suite in ("KernelLaunch", "FileIo", "Restart")),
    *(f"{suite}Test.*/bpf_casefolded" for suite in ("KernelGrant", "Matrix", "WaysIn")),
    *(f"{suite}Test.*" for suite in ("Backing", "Bind", "Gate", "Lifetime", "Load", "Notify")),
)

# Runs every program, whatever became of those before it.
_RUN_ALL = 'filter=$1; shift; s=0; for t; do "$t" --gtest_filter="$filter" || s=$?; done; exit $s'


def of(choice: KernelChoice, *, full: bool) -> list[Stage]:
    """All the suites on one kernel, and with `full` on its other builds too."""
    plain = Guest([], choice.arch, choice=choice, timeout=_TIMEOUT, cwd=paths.ROOT)
    if choice.image:
        timeout = _TIMEOUT if plain.arch is X86_64 else _ARM_TIMEOUT
        return _shards("own kernel", replace(plain, timeout=timeout), full=full)

    prefix = "" if choice.is_default else f"{choice.version} "
    found = _other_builds(prefix, plain) if full else []
    found += _shards(f"{prefix}patched guest", plain, full=full)
    return [*found, _stage(f"{prefix}stock guest", replace(plain, flavour="stock"), [_STOCK_TESTS])]


def of_other_versions(*, full: bool) -> list[Stage]:
    found = []
    for version in linux.VERSIONS:
        choice = KernelChoice(version)
        if choice.is_default:
            continue
        guest = Guest([], choice=choice, timeout=_TIMEOUT, cwd=paths.ROOT)
        found += of(choice, full=True) if full else [_stage(f"{version} guest", guest, _CORE_TESTS)]
    return found


def _shards(name: str, guest: Guest, *, full: bool) -> list[Stage]:
    """A test keeps to one CPU unless it is about races, so each guest needs one core."""
    scale = _FULL_SCALE if full else 1
    found = []
    for shard in range(WORKERS):
        command = ["env", f"SDCARDFS_EXT_TEST_SCALE={scale}"]
        command += [f"GTEST_TOTAL_SHARDS={WORKERS}", f"GTEST_SHARD_INDEX={shard}"]
        part = replace(guest, command=command, timeout=scale * guest.timeout)
        found.append(_stage(f"{name} {shard + 1} of {WORKERS}", part))
    return found


def _other_builds(prefix: str, plain: Guest) -> list[Stage]:
    found = [
        _stage(f"{prefix}{arch.name} guest", replace(plain, arch=arch, timeout=_ARM_TIMEOUT))
        for arch in (ARM64, ARMHF)
    ]
    # Lockdep has one class for the inodes of all FUSE mounts. FUSE's splice takes the pipe's lock
    # before the inode's, and passthrough after, so one boot must not see both.
    debug = replace(plain, flavour="debug", timeout=_DEBUG_TIMEOUT)
    found += [
        _stage(f"{prefix}debug guest: suites with passthrough", debug, without=[_NONE_TIER]),
        _stage(f"{prefix}debug guest: suites without passthrough", debug, [_NONE_TIER]),
        stages.check(f"{prefix}debug guest: stress-ng", functools.partial(_stress, debug)),
    ]
    if plain.has_debians_kernel:
        found.append(_stage(f"{prefix}phone guest", replace(plain, flavour="phone")))
    return found


def _stress(guest: Guest) -> None:
    apt.install(["stress-ng"])
    build.build_for(guest)
    command = ["vts-tests/kernel/stress.sh", str(_STRESS_SECONDS)]
    guest = replace(guest, command=command, timeout=2 * _STRESS_SECONDS)
    output = bytearray()
    if qemu.run(guest, stdout=output.extend, stderr=output.extend) != 0:
        raise DevError("stress-ng failed", output.decode(errors="replace"))


def _unsuited(guest: Guest) -> list[str]:
    """The tests that need something which this guest's kernel is known to lack."""
    tests = [_STOCK_TESTS] if guest.patched else []
    if guest.has_debians_kernel:
        tests.append("*AndroidKernel*")
    elif guest.built_kernel and guest.built_kernel.flavour != "phone":
        # They have no memory cgroups.
        tests.append("MemoryTest.*")
    return tests


def _stage(
    name: str, guest: Guest, tests: Sequence[str] = ("*",), *, without: Sequence[str] = ()
) -> Stage:
    """`guest.command` goes before the test programs' command line."""

    def run(results: Results, log: Path) -> str:
        if guest.built_kernel or guest.arch is not X86_64:
            build.build_for(guest)
        programs = build.test_programs("guest")
        if guest.arch is ARMHF:
            programs.remove(_NOT_FOR_ARMHF)
        chosen = f"{':'.join(tests)}-{':'.join([*_unsuited(guest), *without])}"
        command = [*guest.command, "sh", "-c", _RUN_ALL, "sh", chosen, *programs]
        return _run(name, replace(guest, command=command), results, log)

    return Stage(name, run)


def _run(name: str, guest: Guest, results: Results, log: Path) -> str:
    console = ""
    with log.open("wb", buffering=0) as file:

        def write(data: bytes) -> None:
            file.write(data)

        try:
            status = qemu.run(guest, stdout=write, stderr=write)
        except DevError as error:
            console = error.output
            results.failures.append(f"{name}: {error}")
            status = 0  # Counted just above.
    output = log.read_text(errors="replace")
    if output or not results.failures:
        results.add_gtest(name, output, status)
    return gtest_failures(output) + console
