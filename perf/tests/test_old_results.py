# SPDX-License-Identifier: Apache-2.0
"""results_format_1.json was saved by the code of commit 5d60c71. Users keep such files."""

import json
from dataclasses import asdict
from pathlib import Path

from sdcardfs_perf import results


def kept(old, new):
    """Whether `new` has all that `old` has. Fields may have been added."""
    if isinstance(old, dict):
        return all(name in new and kept(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(kept, old, new))
    return old == new


def test_format_1_opens_whole():
    path = Path(__file__).with_name("results_format_1.json")
    old = json.loads(path.read_text())
    assert old.pop("format") == 1
    assert old["samples"]
    assert kept(old, asdict(results.load(path)))
