# SPDX-License-Identifier: Apache-2.0
"""The paper's real workload, on a small tree: the kernel's tools/lib/bpf and what it includes."""

from collections import Counter

import pytest

from tools import linux
from tools.process import run

pytestmark = pytest.mark.full

REQUESTS = ("lookup", "getattr", "getxattr", "read", "write")


@pytest.fixture(scope="module")
def measured(run_in_guest, tmp_path_factory):
    archive = tmp_path_factory.mktemp("tree") / "tree.tar"
    run(["tar", "-cf", archive, "--sort=name", "tools", "scripts"], cwd=linux.source())
    result = run_in_guest("source_tree.py", archive, options=["--cpus=1", "--timeout=3600"])

    print(f"\n{'':16}", *(f"{name:>9}" for name in (*REQUESTS, "all")))
    for step in ("unpack", "build"):
        for config, steps in result.items():
            row = [steps[step].get(name, 0) for name in REQUESTS] + [sum(steps[step].values())]
            print(f"{step:8}{config:8}", *(f"{count:9}" for count in row))
    return result


def total(measured, config):
    return Counter(measured[config]["unpack"]) + Counter(measured[config]["build"])


def test_each_configuration_builds_the_same_library(measured):
    assert len({steps["library"] for steps in measured.values()}) == 1


@pytest.mark.parametrize(
    ("name", "percent"),
    [("lookup", 75), ("getattr", 99), ("getxattr", 100), ("read", 100), ("write", 100)],
)
def test_allopt_sends_fewer_requests_than_opt(measured, name, percent):
    opt, allopt = total(measured, "opt")[name], total(measured, "allopt")[name]
    assert opt > 0
    assert 100 * (opt - allopt) >= percent * opt


@pytest.mark.parametrize(("name", "percent"), [("getattr", 99), ("getxattr", 100)])
def test_mdopt_sends_fewer_requests_than_opt(measured, name, percent):
    opt, mdopt = total(measured, "opt")[name], total(measured, "mdopt")[name]
    assert 100 * (opt - mdopt) >= percent * opt
