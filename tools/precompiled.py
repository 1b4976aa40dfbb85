# SPDX-License-Identifier: Apache-2.0
"""Precompiled system headers, which halve the time of a C++ file.

They are in the cache and not CMake's own, whose paths would keep checkouts from sharing ccache.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import cache, paths
from tools.process import run

_PACKAGES = (
    *("android-libbase-dev", "android-liblog-dev", "clang-19", "libc6-dev", "libfmt-dev"),
    *("libgtest-dev", "libstdc++-*-dev", "linux-libc-dev"),
)
_COMPILE = (
    *("clang++-19", "-xc++-header", "-std=gnu++20", "-D_FILE_OFFSET_BITS=64"),
    *("-isystem/usr/include/android", "-fpch-instantiate-templates"),
    # The cache can outlive an installation of the same packages.
    *("-Xclang", "-fno-pch-timestamp"),
)
_KINDS = {"programs": ["-O2"], "tests": ["-O0", "-DPRECOMPILE_FOR_TESTS"]}


def headers(flags: Sequence[str] = ()) -> Path:
    """A directory with programs.pch and tests.pch, for native code compiled with `flags`."""
    text = (paths.ROOT / "cmake/precompiled.h").read_text()

    def produce(directory: Path) -> None:
        source = directory / "precompiled.h"
        source.write_text(text)

        def compile_one(kind: str) -> None:
            run([*_COMPILE, *flags, *_KINDS[kind], source, "-o", directory / f"{kind}.pch"])

        with ThreadPoolExecutor() as pool:
            list(pool.map(compile_one, _KINDS))

    versions = run(["dpkg-query", "--show", *_PACKAGES])
    inputs = (text, _COMPILE, _KINDS, list(flags), versions)
    return cache.step("precompiled", "precompiling headers", produce, inputs)
