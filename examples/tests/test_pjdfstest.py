# SPDX-License-Identifier: Apache-2.0
"""What the kernel takes over must not change what pjdfstest sees."""

import re

import pytest

from tools import apt, external_suites

pytestmark = pytest.mark.full


def outputs_of(run_in_guest, *names):
    arguments = [external_suites.pjdfstest(), *names]
    result = run_in_guest("pjdfstest.py", *arguments, options=["--cpus=1", "--timeout=3600"])
    for config, output in result.items():
        print(f"\n{config}:", re.sub(r"(?m)^(.* ok)?\n", "", output))
    return result


@pytest.fixture(scope="module")
def outputs(run_in_guest):
    return outputs_of(run_in_guest, "base", "mdopt", "allopt")


def verdicts(output):
    found = dict(re.findall(r"^(\w+::\S+) +(\w+)$", output, re.MULTILINE))
    assert f" {len(found)} total" in output
    return found


def test_base_passes(outputs):
    others = {name: v for name, v in verdicts(outputs["base"]).items() if v != "ok"}
    # The C library knows no LINK_MAX for FUSE.
    assert others == {"link::link_count_max": "skipped"}


@pytest.mark.parametrize("config", ["mdopt", "allopt"])
def test_results_are_those_of_base(outputs, config):
    assert verdicts(outputs[config]) == verdicts(outputs["base"])


@pytest.mark.parametrize("tool", ["bindfs", "mergerfs"])
def test_ours_passes_what_debians_passes(run_in_guest, tool):
    apt.install([tool])
    theirs, ours = map(verdicts, outputs_of(run_in_guest, tool, f"extfuse-{tool}").values())
    assert "ok" in theirs.values()
    assert [name for name in theirs if theirs[name] == "ok" and ours[name] != "ok"] == []
