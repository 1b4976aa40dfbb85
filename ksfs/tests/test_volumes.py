# SPDX-License-Identifier: Apache-2.0
"""The exFAT and NTFS drivers, on images that mkfs made. Needs ./dev build."""

import json
import re
from collections import Counter

import pytest

from ksfs.tests import guests
from ksfs.tests.cases import CASES
from tools import external_suites, ksfs_drivers


@pytest.fixture(scope="module")
def failures():
    lines = guests.run(guests.python("cases")).splitlines()
    return {(driver, name): failure for driver, name, failure in map(json.loads, lines)}


@pytest.mark.parametrize(
    ("driver", "name"), [(driver, case.__name__) for driver in CASES for case in CASES[driver]]
)
def test_case(failures, driver, name):
    assert not failures[driver, name], failures[driver, name]


@pytest.mark.full
@pytest.mark.parametrize(
    ("driver", "cluster_size"),
    [("exfat", 512), ("exfat", 32768), ("ntfs", 512), ("ntfs", 4096), ("ntfs", 65536)],
)
def test_fsx_and_a_large_tree(driver, cluster_size):
    arguments = (external_suites.fsx(), ksfs_drivers.source("ntfs"), driver, cluster_size, 10000)
    output = guests.run(guests.python("at_length", "fsx", *arguments), timeout=3600)
    print(output)
    assert output.count("All operations completed A-OK!") == 2


@pytest.mark.full
def test_ntfs_passes_what_ntfs_3g_passes_of_pjdfstest():
    command = guests.python("at_length", "pjdfstest", external_suites.pjdfstest())
    _, *outputs = re.split(r"^driver: .*$", guests.run(command, timeout=3600), flags=re.MULTILINE)
    theirs, ours = (
        dict(re.findall(r"^(\S+) +(ok|FAILED|skipped)$", output, re.MULTILINE))
        for output in outputs
    )
    print("ntfs-3g", dict(Counter(theirs.values())), "kSFS", dict(Counter(ours.values())))
    assert all(f" {len(ours)} total" in output for output in outputs)
    assert "ok" in theirs.values()
    assert [name for name in theirs if theirs[name] == "ok" != ours[name]] == [], outputs[1]
