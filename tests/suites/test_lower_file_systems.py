# SPDX-License-Identifier: Apache-2.0
"""Sources on other file systems than ext4."""

import re

import pytest

TIERS = ("bpf", "passthrough", "none")
CARDS = ("vfat", "exfat")

# The VTS tests make their lower trees in /data/local/tmp.
VTS_ON_F2FS = """
format f2fs 1G; chmod 1777 $lower; mount --bind $lower /data/local/tmp
vts_sdcardfs_ext_test --gtest_filter='{}'
"""
QUICK = "NamesTest.Rename*/*_casefolded:ModelTest.*/bpf_casefolded"
SEMANTICS = (
    "Attributes Cts CtsViews DerivedOwners FileIo Layout Listing Locks LowerChanges Model Names "
    "Spellings Views"
)


def passed(output):
    assert "SKIPPED" not in output
    return set(re.findall(r"^\[ +OK \] \S+/([a-z]+)_", output, re.MULTILINE))


@pytest.fixture(scope="module")
def output(guest, load_file_systems):
    cards = "; ".join(f"card {kind} {tier}" for kind in CARDS for tier in TIERS)
    return guest(f"{load_file_systems}; . ./card.sh; {cards}; {VTS_ON_F2FS.format(QUICK)}")


@pytest.mark.parametrize("kind", CARDS)
def test_card(output, kind, tier):
    assert dict(re.findall(rf"^{kind} {tier} (\w+): (.*)$", output, re.MULTILINE)) == {
        "attributes": "12 1600000000",
        "link": "Operation not permitted",
        "held": "Main.obb",
        "owner": "assets",
        "stranger": "No such file or directory",
        "view": "10057:9997 750",
        "refused": "Permission denied",
        "stored": "/data/source/Android/data/com.example.game/Main.obb:more",
    }


def test_f2fs(output):
    assert passed(output) == set(TIERS)


@pytest.mark.full
def test_all_semantics_on_f2fs(guest, load_file_systems):
    tests = ":".join(f"{suite}Test.*" for suite in SEMANTICS.split())
    assert passed(guest(f"{load_file_systems}; {VTS_ON_F2FS.format(tests)}")) == set(TIERS)
