# SPDX-License-Identifier: Apache-2.0
"""clang-tidy, skipping the files that passed in any checkout and have not changed since."""

import functools
import hashlib
import json
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import build, cache, paths
from tools.process import JOBS, capture, run, say

# The headers in kernel/ and bpf_progs/ are kernel C, which checkpatch covers.
_OUR_HEADERS = "(libextfuse|examples|sdcardfs-ext|platform|vts-tests|perf)/"
_PROGRAM = "clang-tidy-19"

# An entry of compile_commands.json.
Unit = dict[str, str]


def check(files: Sequence[str]) -> str:
    """Returns the findings in these files, given from the checkout's root, and their headers."""
    units = _units(files) if files else []
    if not units:
        return ""
    # The build tells us each file's headers.
    build.build([object_of(unit) for unit in units])
    pending = _pending(units)
    headers = f"^{re.escape(str(paths.ROOT))}/{_OUR_HEADERS}"

    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(JOBS) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(units))

        def check_file(stamp: Path) -> str:
            source = pending[stamp]
            say(f"clang-tidy {Path(source).relative_to(paths.ROOT)}")
            result = capture(
                [_PROGRAM, "--quiet", f"-p={database}", f"--header-filter={headers}", source]
            )
            if result.returncode == 0:
                stamp.touch()
                return ""
            return result.stdout or f"{source}: clang-tidy ended with {result.returncode}\n"

        return "".join(pool.map(check_file, pending))


def _units(files: Sequence[str]) -> list[Unit]:
    build.build(["build.ninja"])
    units: list[Unit] = json.loads((paths.cmake_dir() / "compile_commands.json").read_text())
    wanted = {paths.ROOT / file for file in files}
    # With the precompiled headers it would have more to read, and miss an absent #include.
    return [
        unit | {"command": re.sub(r" -include-pch \S+", "", unit["command"])}
        for unit in units
        if Path(unit["file"]) in wanted
    ]


def object_of(unit: Unit) -> str:
    return unit["command"].partition(" -o ")[2].split()[0]


def _pending(units: Sequence[Unit]) -> dict[Path, str]:
    """The sources to check, by the stamp that says that they passed."""
    settings = (_OUR_HEADERS, (paths.ROOT / ".clang-tidy").read_text(), _version())
    dependencies = parse_dependencies(run(["ninja", "-t", "deps"], cwd=paths.cmake_dir()))
    passed = paths.cache_dir() / "clang-tidy"
    passed.mkdir(parents=True, exist_ok=True)

    @functools.cache
    def fingerprint(file: str) -> str:
        return hashlib.sha256((paths.cmake_dir() / file).read_bytes()).hexdigest()

    # One run of clang-tidy covers every way in which a file is compiled.
    variants: dict[str, list[Unit]] = {}
    for unit in units:
        variants.setdefault(unit["file"], []).append(unit)
    pending = {}
    for source, ways in variants.items():
        inputs = sorted({fingerprint(f) for way in ways for f in dependencies[object_of(way)]})
        commands = [way["command"] for way in ways]
        stamp = passed / cache.digest(_without_checkout((settings, commands)), inputs)
        if not stamp.exists():
            pending[stamp] = source
    return pending


def _version() -> list[str]:
    """Without the line that names the host's processor."""
    return [line for line in run([_PROGRAM, "--version"]).splitlines() if "version" in line]


def _without_checkout(value: object) -> str:
    """So that a fresh clone, as CI makes, finds what passed in the last one."""
    return repr(value).replace(str(paths.out_dir()), "OUT").replace(str(paths.ROOT), "ROOT")


def parse_dependencies(listing: str) -> dict[str, list[str]]:
    """From `ninja -t deps`, each object with all that its compilation reads."""
    blocks = [block.splitlines() for block in listing.split("\n\n") if block.strip()]
    return {head.partition(": #deps")[0]: [f.strip() for f in files] for head, *files in blocks}
