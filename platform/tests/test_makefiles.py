# SPDX-License-Identifier: Apache-2.0
"""The product's makefile and the build task, under GNU make. Needs ./dev build."""

import subprocess

import pytest

from tools import apt, paths

MAKEFILE = f"""
LOCAL_PATH := {paths.ROOT}/platform
include $(LOCAL_PATH)/sdcardfs_ext.mk
LOCAL_PATH := elsewhere
PRODUCT_OUT := out
HOST_OUT_EXECUTABLES := {paths.bin_dir()}
include {paths.ROOT}/build/tasks/sdcardfs_ext.mk
droidcore:
\t@echo $(PRODUCT_SYSTEM_EXT_PROPERTIES) $(notdir $(SYSTEM_EXT_PRIVATE_SEPOLICY_DIRS))
"""


@pytest.fixture
def make(tmp_path):
    apt.install(["make"])
    (tmp_path / "Makefile").write_text(MAKEFILE)

    def run(**variables):
        command = ["make", "-s", "droidcore"]
        command += [f"SDCARDFS_EXT_{name}={value}" for name, value in variables.items()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    return run


def test_a_product_declares_its_tier_and_its_default(make):
    assert make().stdout.split() == ["ro.sdcardfs_ext.expected_accel=bpf", "private", "btf"]
    assert make(ACCEL="off", EXPECTED_ACCEL="none").stdout.split()[:2] == [
        "ro.sdcardfs_ext.expected_accel=none",
        "ro.sdcardfs_ext.accel=off",
    ]
    assert "SDCARDFS_EXT_ACCEL must be" in make(ACCEL="false").stderr


def test_the_platforms_label_for_btf_is_left_alone(make, tmp_path):
    contexts = tmp_path / "system/sepolicy/private/genfs_contexts"
    contexts.parent.mkdir(parents=True)
    contexts.write_text("genfscon sysfs /kernel/btf u:object_r:sysfs_btf:s0\n")
    assert make().stdout.split()[1:] == ["private"]


@pytest.mark.parametrize(
    ("variable", "text", "complaint"),
    [
        ("COVERS", 'Roms\n"Games"\n', "mine: line 2: '\"Games\"': write it without quotes"),
        ("COVERS_REMOVABLE", "DCIM\n", "mine: line 1: 'DCIM' would take DCIM out"),
        ("GRANTS", "com.a write Gmaes\n", "mine: line 1: no cover is on or in 'Gmaes'"),
        ("GRANTS", "com.a rw\n", "mine: line 1: 'rw' is not one of"),
    ],
)
def test_a_mistake_stops_the_build(make, tmp_path, variable, text, complaint):
    (tmp_path / "mine").write_text(text)
    result = make(**{variable: "mine"})
    assert result.returncode != 0
    assert complaint in result.stderr
