# SPDX-License-Identifier: Apache-2.0
"""A seeded run of each fuzzer, from its corpus."""

import re
from pathlib import Path

import pytest

from tools import sanitizers
from tools.process import capture

HERE = Path(__file__).parent
FUZZERS = sorted(source.stem for source in HERE.glob("*_fuzzer.cpp"))


@pytest.fixture(scope="module")
def programs():
    return sanitizers.build("address", FUZZERS)


@pytest.mark.parametrize("runs", [10_000, pytest.param(200_000, marks=pytest.mark.full)])
@pytest.mark.parametrize("fuzzer", FUZZERS)
def test_finds_nothing(programs, fuzzer, runs, tmp_path):
    corpus = HERE / "corpus" / fuzzer.removesuffix("_fuzzer")
    options = ["-seed=1", f"-runs={runs}", "-max_len=1024", "-timeout=60", "-use_value_profile=1"]
    # New inputs go to the first directory, and one that fails to the working directory.
    result = capture([programs / fuzzer, *options, tmp_path, corpus], cwd=tmp_path)
    assert result.returncode == 0, result.stdout[-5000:]
    assert f"Done {runs} runs" in result.stdout
    # Without instrumentation it would pass too.
    first, *_, last = map(int, re.findall(r" cov: (\d+)", result.stdout))
    assert last > first
