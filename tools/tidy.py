# SPDX-License-Identifier: Apache-2.0
"""clang-tidy over the last build, skipping the files that passed and have not changed since."""

import functools
import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import cache, paths
from tools.process import JOBS, capture, run, say

# The headers in kernel/ and bpf_progs/ are kernel C, which checkpatch covers.
_OUR_HEADERS = "(sdcardfs-ext|stackfs|platform|vts-tests|perf)/"


def _without_checkout(value: object) -> str:
    """So that a fresh clone, as CI makes, finds what passed in the last one."""
    return repr(value).replace(str(paths.out_dir()), "OUT").replace(str(paths.ROOT), "ROOT")


def check() -> str:
    """Returns the findings."""
    database = paths.cmake_dir() / "compile_commands.json"
    if not database.exists():
        return ""
    headers = f"^{re.escape(str(paths.ROOT))}/{_OUR_HEADERS}"
    tidy = ["clang-tidy-19", "--quiet", f"-p={database.parent}", f"--header-filter={headers}"]
    settings = (_OUR_HEADERS, run([tidy[0], "--version"]), (paths.ROOT / ".clang-tidy").read_text())
    listing = run(["ninja", "-t", "deps"], cwd=paths.cmake_dir())
    # Under ccache the compiler sees, and reports, relative paths.
    dependencies: dict[Path, list[str]] = {}
    for source, files in parse_dependencies(listing).items():
        dependencies.setdefault((paths.cmake_dir() / source).resolve(), []).extend(files)
    passed = paths.cache_dir() / "clang-tidy"
    passed.mkdir(parents=True, exist_ok=True)

    @functools.cache
    def fingerprint(file: str) -> str:
        path = paths.cmake_dir() / file
        # Ninja also remembers objects that the build no longer has, and their deleted headers.
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else ""

    # One run of clang-tidy covers every way in which a file is compiled.
    commands: dict[str, list[str]] = {}
    for unit in json.loads(database.read_text()):
        commands.setdefault(unit["file"], []).append(unit["command"])
    pending = {}
    for source, variants in commands.items():
        inputs = sorted(set(map(fingerprint, dependencies[Path(source).resolve()])))
        stamp = passed / cache.digest(_without_checkout((settings, variants)), inputs)
        if not stamp.exists():
            pending[stamp] = source

    def check_file(stamp: Path) -> str:
        say(f"clang-tidy {Path(pending[stamp]).relative_to(paths.ROOT)}")
        result = capture([*tidy, pending[stamp]])
        if result.returncode == 0:
            stamp.touch()
            return ""
        return result.stdout or f"{pending[stamp]}: clang-tidy ended with {result.returncode}\n"

    with ThreadPoolExecutor(JOBS) as pool:
        return "".join(pool.map(check_file, pending))


def parse_dependencies(listing: str) -> dict[str, list[str]]:
    """From `ninja -t deps`, each source file with all that it reads, itself included."""
    sources: dict[str, list[str]] = {}
    for block in listing.split("\n\n"):
        if files := [line.strip() for line in block.splitlines() if line.startswith(" ")]:
            sources.setdefault(files[0], []).extend(files)
    return sources
