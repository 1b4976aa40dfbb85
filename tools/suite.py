# SPDX-License-Identifier: Apache-2.0
"""./dev test: the build, the linters, and the tests on the host and in the guest."""

import functools
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tools import apt, build, fuse_module, lint, paths, series, stages, venv, whole_kernel
from tools.arch import ARM64, ARMHF, X86_64, Arch
from tools.guest import qemu
from tools.guest.config import Guest
from tools.process import JOBS, Command, DevError, say
from tools.results import Results, gtest_failures
from tools.stages import Stage

_HOST_TIMEOUT = 300
_GUEST_TIMEOUT = 1800
_ARM_GUEST_TIMEOUT = 3600
_DEBUG_GUEST_TIMEOUT = 7200
_STRESS_SECONDS = 1200
# Each may run a guest, of 2 GiB.
_WORKERS = min(JOBS, 4)
# Multiplies the length of the property and race tests.
_FULL_SCALE = 3
# It is the FUSE server, which is 64-bit; its Android.bp says the same.
_NOT_FOR_ARMHF = "vts_extfuse_kernel_test"
_GUEST_FILTERS = {True: "-*StockKernel*", False: "*StockKernel*"}
# The kernels that we build whole have no memory cgroups.
_WHOLE_KERNEL_FILTER = "-*StockKernel*:MemoryTest.*"
# Lockdep has one class for the inodes of all FUSE mounts. Upstream's splice takes the pipe's lock
# before the inode's, and its passthrough after, so one boot must not see both.
_DEBUG_FILTERS = {
    "with passthrough": f"{_WHOLE_KERNEL_FILTER}:*/none_*",
    "without passthrough": f"*/none_*{_WHOLE_KERNEL_FILTER}",
}
_PYTEST_RAN_NOTHING = 5

# Runs every program, whatever became of those before it.
_RUN_ALL = 'filter=$1; shift; s=0; for t; do "$t" --gtest_filter="$filter" || s=$?; done; exit $s'


def test(*, full: bool, only: Sequence[str] = ()) -> int:
    """Runs the stages that have one of `only` in their names, or all."""
    results = Results()
    if not results.check("build", build.build):
        return results.finish()
    known = _stages(full=full)
    for word in only:
        if not any(word in stage.name for stage in known):
            names = "\n".join(stage.name for stage in known)
            raise DevError(f"none of the stages above has '{word}' in its name", names)
    chosen = [stage for stage in known if not only or any(word in stage.name for word in only)]
    say(f"running {len(chosen)} stages, {_WORKERS} at a time; logs go to {paths.out_dir()}/logs")
    stages.run_all(chosen, results, _WORKERS)
    return results.finish()


def _stages(*, full: bool) -> list[Stage]:
    """The long ones first, which is the order of a first run."""
    found = [stages.check(f"lint: {n}", check, early=True) for n, check in lint.checks().items()]
    found.append(stages.check("git am", lambda: series.check(series.pristine_tree()), early=True))
    if full:
        found += [_arm_stage(ARM64), _arm_stage(ARMHF)]
        for name, tests in _DEBUG_FILTERS.items():
            run = functools.partial(_debug_gtests, tests=tests)
            found.append(Stage(f"debug guest: suites {name}", run))
        found.append(stages.check("debug guest: stress-ng", _debug_stress))
        found.append(stages.check("FUSE without ExtFUSE", _build_without_extfuse))
    # A test keeps to one of its guest's CPUs unless it is about races, so a guest needs one core.
    for shard in range(_WORKERS):
        run = functools.partial(
            _guest_gtests, scale=_FULL_SCALE if full else 1, shard=shard, shards=_WORKERS
        )
        found.append(Stage(f"patched guest {shard + 1} of {_WORKERS}", run))
    found.append(Stage("stock guest", functools.partial(_guest_gtests, patched=False)))
    for file in filter(lint.is_python_test, lint.source_files()):
        found.append(Stage(file, functools.partial(_pytest, file=file, full=full)))
    for program in _programs("host"):
        found.append(Stage(program, functools.partial(_host_gtest, program=program)))
    return found


def _arm_stage(arch: Arch) -> Stage:
    def run(results: Results, log: Path) -> str:
        build.build_for_arm(arch)
        return _guest_gtests(results, log, tests=_WHOLE_KERNEL_FILTER, arch=arch)

    return Stage(f"{arch.name} guest", run)


def _debug_gtests(results: Results, log: Path, *, tests: str) -> str:
    whole_kernel.DEBUG.build()
    return _guest_gtests(results, log, tests=tests, debug=True)


def _debug_stress() -> None:
    apt.install(["stress-ng"])
    whole_kernel.DEBUG.build()
    command = ["vts-tests/kernel/stress.sh", str(_STRESS_SECONDS)]
    guest = Guest(command, debug=True, timeout=2 * _STRESS_SECONDS, cwd=paths.ROOT)
    output = bytearray()
    if qemu.run(guest, stdout=output.extend, stderr=output.extend) != 0:
        raise DevError("stress-ng failed", output.decode(errors="replace"))


def _build_without_extfuse() -> None:
    with build.output_lock():
        fuse_module.build(extfuse=False)


def _programs(place: str) -> list[str]:
    return (paths.cmake_dir() / f"{place}_tests.txt").read_text().split()


def _logged(command: Command, log: Path) -> tuple[int, str]:
    """Returns the exit status and the output."""
    with log.open("wb") as output:
        status = subprocess.call(
            ["setpriv", "--pdeathsig", "INT", *command],
            cwd=paths.ROOT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    return status, log.read_text(errors="replace")


def _pytest(results: Results, log: Path, *, file: str, full: bool) -> str:
    xml = log.with_suffix(".xml")
    xml.unlink(missing_ok=True)
    pytest = [str(venv.program("pytest")), "-q", "-p", "no:cacheprovider", f"--junitxml={xml}"]
    # -rP logs the figures that the long tests print.
    pytest += ["-m", "full or not full", "-rP"] if full else []
    status, output = _logged([*pytest, file], log)
    # A file may have only tests for --full.
    if status != _PYTEST_RAN_NOTHING or " deselected" not in output:
        results.add_junit("pytest", xml.read_text() if xml.exists() else "<none/>", status)
    return output


def _host_gtest(results: Results, log: Path, *, program: str) -> str:
    limit = ["timeout", "--foreground", "-vsKILL", str(_HOST_TIMEOUT)]
    status, output = _logged([*limit, paths.bin_dir() / program], log)
    results.add_gtest(program, output, status)
    return gtest_failures(output)


def _guest_gtests(
    results: Results,
    log: Path,
    *,
    tests: str | None = None,
    arch: Arch = X86_64,
    patched: bool = True,
    debug: bool = False,
    scale: int = 1,
    shard: int = 0,
    shards: int = 1,
) -> str:
    programs = [p for p in _programs("guest") if (arch, p) != (ARMHF, _NOT_FOR_ARMHF)]
    command = ["env", f"SDCARDFS_EXT_TEST_SCALE={scale}"]
    command += [f"GTEST_TOTAL_SHARDS={shards}", f"GTEST_SHARD_INDEX={shard}"]
    command += ["sh", "-c", _RUN_ALL, "sh", tests or _GUEST_FILTERS[patched], *programs]
    timeout = scale * _GUEST_TIMEOUT if arch is X86_64 else _ARM_GUEST_TIMEOUT
    timeout = _DEBUG_GUEST_TIMEOUT if debug else timeout
    guest = Guest(command, arch, patched=patched, debug=debug, timeout=timeout, cwd=paths.ROOT)
    name = f"{'debug' if debug else guest.kernel} kernel, {arch.name}"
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
