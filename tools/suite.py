# SPDX-License-Identifier: Apache-2.0
"""./dev test: the build, the linters, and the tests on the host and in the guest."""

import functools
import subprocess
import tempfile
from pathlib import Path

from tools import build, fuse_module, lint, paths, series, venv
from tools.arch import ARM64, ARMHF, X86_64, Arch
from tools.guest import qemu
from tools.guest.config import Guest
from tools.process import DevError, report, say
from tools.results import Results

_HOST_TIMEOUT = 300
_GUEST_TIMEOUT = 1800
_ARM_GUEST_TIMEOUT = 3600
# Multiplies the length of the property and race tests.
_FULL_SCALE = 3
# It is the FUSE server, which is 64-bit; its Android.bp says the same.
_NOT_FOR_ARMHF = "vts_extfuse_kernel_test"
_GUEST_FILTERS = {True: "-*StockKernel*", False: "*StockKernel*"}

# Runs every program, whatever became of those before it.
_RUN_ALL = 'filter=$1; shift; s=0; for t; do "$t" --gtest_filter="$filter" || s=$?; done; exit $s'


def test(*, full: bool) -> int:
    results = Results()
    if not results.check("build", build.build):
        return results.finish()
    for name, check in lint.checks().items():
        results.check(name, check)
    results.check("git am", lambda: series.check(series.pristine_tree()))
    if full:
        results.check("FUSE without ExtFUSE", _build_without_extfuse)
    _pytest(results, full=full)
    for program in _programs("host"):
        _host_gtest(results, program)
    for patched in (True, False):
        _guest_gtests(results, X86_64, patched=patched, scale=_FULL_SCALE if full else 1)
    for arch in (ARM64, ARMHF) if full else ():
        if results.check(f"{arch.name} build", functools.partial(build.build_for_arm, arch)):
            _guest_gtests(results, arch, patched=True)
    return results.finish()


def _build_without_extfuse() -> None:
    with build.output_lock():
        fuse_module.build(extfuse=False)


def _programs(place: str) -> list[str]:
    return (paths.cmake_dir() / f"{place}_tests.txt").read_text().split()


def _pytest(results: Results, *, full: bool) -> None:
    say("running the Python tests")
    files = [file for file in lint.source_files() if lint.is_python_test(file)]
    with tempfile.TemporaryDirectory() as directory:
        xml = Path(directory, "report.xml")
        pytest = [str(venv.program("pytest")), "-q", "-p", "no:cacheprovider", f"--junitxml={xml}"]
        pytest += ["-m", "full or not full"] if full else []
        status = subprocess.call([*pytest, *files], cwd=paths.ROOT, stdin=subprocess.DEVNULL)
        results.add_junit("pytest", xml.read_text() if xml.exists() else "<none/>", status)


def _host_gtest(results: Results, program: str) -> None:
    say(f"running {program}")
    result = subprocess.run(
        ["timeout", "--foreground", "-vsKILL", str(_HOST_TIMEOUT), paths.bin_dir() / program],
        cwd=paths.ROOT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        check=False,
    )
    qemu.write_stdout(result.stdout)
    results.add_gtest(program, result.stdout.decode(errors="replace"), result.returncode)


def _guest_gtests(results: Results, arch: Arch, *, patched: bool, scale: int = 1) -> None:
    programs = [p for p in _programs("guest") if (arch, p) != (ARMHF, _NOT_FOR_ARMHF)]
    command = ["env", f"SDCARDFS_EXT_TEST_SCALE={scale}"]
    command += ["sh", "-c", _RUN_ALL, "sh", _GUEST_FILTERS[patched], *programs]
    timeout = scale * _GUEST_TIMEOUT if arch is X86_64 else _ARM_GUEST_TIMEOUT
    guest = Guest(command, arch=arch, patched=patched, timeout=timeout, cwd=paths.ROOT)
    name = f"{guest.kernel} kernel, {arch.name}"
    say(f"running the guest tests: {name}")
    output = bytearray()

    def tee(data: bytes) -> None:
        output.extend(data)
        qemu.write_stdout(data)

    try:
        status = qemu.run(guest, stdout=tee)
    except DevError as error:
        report(error)
        results.failures.append(f"{name}: {error}")
        if not output:
            return
        status = 0  # Counted just above.
    results.add_gtest(name, output.decode(errors="replace"), status)
