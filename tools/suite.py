# SPDX-License-Identifier: Apache-2.0
"""./dev test: the build, the linters, and the tests on the host and in the guest."""

import functools
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tools import build, fuse_module, guest_suites, lint, linux, paths, series, stages, venv
from tools.arch import X86_64
from tools.guest import kernel_choice
from tools.guest.config import Guest
from tools.process import Command, DevError, say
from tools.results import Results, gtest_failures
from tools.stages import WORKERS, Stage

_HOST_TIMEOUT = 300
_PYTEST_RAN_NOTHING = 5
# Where the pytests are that suit any x86-64 guest.
_GUEST_PYTESTS = ("examples/", "tests/suites/", "tests/test_")


def test(*, full: bool, only: Sequence[str] = ()) -> int:
    """Runs the stages that have one of `only` in their names, or all."""
    results = Results()
    choice = kernel_choice.current()
    guest = Guest([], choice.arch)
    if not results.check("build", lambda: build.build_for(guest)):
        return results.finish()
    known = _all_stages(full=full) if choice.is_default else _kernel_stages(guest, full=full)
    for word in only:
        if not any(word in stage.name for stage in known):
            names = "\n".join(stage.name for stage in known)
            raise DevError(f"none of the stages above has '{word}' in its name", names)
    chosen = [stage for stage in known if not only or any(word in stage.name for word in only)]
    say(f"running {len(chosen)} stages, {WORKERS} at a time; logs go to {paths.out_dir()}/logs")
    stages.run_all(chosen, results, WORKERS)
    return results.finish()


def _all_stages(*, full: bool) -> list[Stage]:
    """The long ones first, which is the order of a first run."""
    found = [stages.check(f"lint: {n}", check, early=True) for n, check in lint.checks().items()]
    for version in linux.VERSIONS:
        check = functools.partial(_check_series, version)
        found.append(stages.check(f"git am on {version}", check, early=True))
    found += guest_suites.of_other_versions(full=full)
    found += guest_suites.of(kernel_choice.current(), full=full)
    if full:
        found.append(stages.check("FUSE without ExtFUSE", _build_without_extfuse))
    found += _pytest_stages(("",), full=full)
    for program in build.test_programs("host"):
        found.append(Stage(program, functools.partial(_host_gtest, program=program)))
    return found


def _kernel_stages(guest: Guest, *, full: bool) -> list[Stage]:
    """Only those that say something about the kernel that was asked for."""
    found = guest_suites.of(guest.choice, full=full)
    return found + _pytest_stages(_GUEST_PYTESTS if guest.arch is X86_64 else (), full=full)


def _pytest_stages(folders: tuple[str, ...], *, full: bool) -> list[Stage]:
    files = [f for f in lint.source_files() if lint.is_python_test(f) and f.startswith(folders)]
    return [Stage(file, functools.partial(_pytest, file=file, full=full)) for file in files]


def _check_series(version: str) -> None:
    series.check(series.pristine_tree(version), version)


def _build_without_extfuse() -> None:
    with build.output_lock():
        fuse_module.build(extfuse=False)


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
