# SPDX-License-Identifier: Apache-2.0
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools import cache

pytestmark = pytest.mark.usefixtures("private_cache")


def test_step_runs_once_for_each_set_of_inputs():
    calls = []

    def produce(directory):
        calls.append(directory)

    first, again, other = (cache.step("s", "working", produce, n) for n in (1, 1, 2))
    assert first == again != other
    assert calls == [first, other]


def test_interrupted_step_starts_again_from_an_empty_directory():
    found = []

    def produce(directory):
        found.append(list(directory.iterdir()))
        (directory / "half").touch()
        if len(found) == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.step("s", "working", produce)
    cache.step("s", "working", produce)
    assert found == [[], []]


def test_second_run_waits_for_the_first_and_uses_its_result(monkeypatch):
    waiting = threading.Event()
    monkeypatch.setattr(cache, "say", lambda _: waiting.set())
    calls = []

    def produce(directory):
        calls.append(directory)
        assert waiting.wait(30)

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: cache.step("s", "working", produce), range(2)))
    assert results == calls * 2


def test_going_back_to_an_old_key_after_a_failure_runs_again(tmp_path):
    calls = []
    for _ in range(2):
        cache.if_changed(tmp_path / "stamp", "old", lambda: calls.append("first"))
    with pytest.raises(ZeroDivisionError):
        cache.if_changed(tmp_path / "stamp", "new", lambda: 1 / 0)
    cache.if_changed(tmp_path / "stamp", "old", lambda: calls.append("second"))
    assert calls == ["first", "second"]
