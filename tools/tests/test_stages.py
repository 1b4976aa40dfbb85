# SPDX-License-Identifier: Apache-2.0
import json
import threading

import pytest

from tools import paths, stages
from tools.process import DevError
from tools.results import Results


@pytest.fixture(autouse=True)
def _private(private_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("SDCARDFS_EXT_OUT", str(tmp_path / "out"))


def test_stages_run_at_the_same_time():
    both = threading.Barrier(2, timeout=60)
    results = Results()
    stages.run_all([stages.check(name, both.wait) for name in "ab"], results, workers=2)
    assert results == Results(2, [])


def test_early_then_new_then_longest():
    paths.cache_dir().mkdir()
    (paths.cache_dir() / "stage-seconds.json").write_text(json.dumps({"s": 1, "l": 9, "e": 0}))
    order = []
    given = [stages.check(n, lambda n=n: order.append(n), early=n == "e") for n in "slne"]
    stages.run_all(given, Results(), workers=1)
    assert order == list("enls")


def test_a_stage_that_fails_or_crashes_is_counted_and_stops_no_other(capsys):
    def fail():
        raise DevError("why", "the findings")

    given = [stages.check("a", fail), stages.check("b", lambda: 1 / 0), stages.check("c", list)]
    results = Results()
    stages.run_all(given, results, workers=1)
    assert results == Results(1, ["a: why", "b: ZeroDivisionError('division by zero')"])
    assert "the findings\ndev: [1/3] a: 0 passed, 1 FAILED" in capsys.readouterr().err
